#pragma once

#include <string>
#include <vector>

#include "tine/time.hpp"

namespace tine::detail {

struct LoggedProblem {
  Time at;
  bool is_error = false;
  std::string message;
};

/// This process's latest warnings and errors, the oldest first.
std::vector<LoggedProblem> recent_problems();

}  // namespace tine::detail
