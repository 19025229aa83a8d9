#pragma once

#include "node.hpp"

namespace tine::detail {

/// The request to Peer::read that `encoded_report` answers. No ViewRead begins like it.
inline constexpr std::string_view kReportRequest = "report";

std::string encoded_report(const Node& node);

/// QueryService::status. It asks every process, and says which did not answer.
QueryReply cluster_status(const Node& node);

}  // namespace tine::detail
