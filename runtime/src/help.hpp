#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tine/run.hpp"

namespace tine::detail {

/// What --help prints for the job `name` that was started with `command`, whose --param flags can
/// change the job's shape.
std::string job_help(const std::string& name, const std::function<void(Topology&)>& build,
                     const std::vector<std::string>& command, const Connectors& own,
                     const std::vector<std::string>& operands = {});

}  // namespace tine::detail
