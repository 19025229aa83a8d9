#pragma once

#include <string>

#include "tine/detail/plan.hpp"

// What `JOB plan` prints.
namespace tine::detail {

std::string plan_text(const Plan& plan);

/// For Graphviz.
std::string plan_dot(const Plan& plan);

}  // namespace tine::detail
