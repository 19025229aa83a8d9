#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tine/detail/plan.hpp"
#include "tine/detail/view.hpp"

namespace tine::detail {

struct CallLimits {
  std::chrono::steady_clock::time_point deadline;
  /// The most rows that any step of the function may give.
  std::size_t rows = 0;
};

/// Runs a DRPC function over one view, on this thread. Each row is a JSON text.
std::vector<std::string> call_function(const Plan& plan, const std::string& function,
                                       const std::string& arguments,
                                       std::shared_ptr<const View> view, const CallLimits& limits);

}  // namespace tine::detail
