#pragma once

#include <string>

#include "tine/detail/plan.hpp"
#include "tine/run.hpp"

namespace tine::detail {

/// What --help prints for a job that was started as `program`.
std::string job_help(const std::string& program, const Plan& plan, const Connectors& own);

}  // namespace tine::detail
