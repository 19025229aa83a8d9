#pragma once

#include "tine/detail/console.hpp"
#include "tine/detail/status.hpp"

namespace tine::detail {

/// Prometheus's text format. A job that did not answer has no status.
std::string prometheus_text(const std::vector<ConsoleJob>& jobs,
                            const std::map<std::string, std::optional<Status>>& statuses);

}  // namespace tine::detail
