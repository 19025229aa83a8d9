#pragma once

#include "tine/detail/status.hpp"

namespace tine::detail {

/// Prometheus's text format. A job that did not answer has no status.
std::string prometheus_text(const std::map<std::string, std::optional<Status>>& jobs);

}  // namespace tine::detail
