#pragma once

#include "tine/detail/query.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {

/// This process's, with no name, address or role. `meters` may be null.
ProcessReport own_report(const Meters* meters);

/// The reply to QueryService::status. Each report's worker has its name and role filled in.
QueryReply status_reply(const Plan& plan, TxId txid, const Progress& progress,
                        std::vector<ProcessReport> reports, std::optional<std::string> problem);

}  // namespace tine::detail
