#pragma once

#include <functional>
#include <span>

#include "tine/detail/state_spec.hpp"

namespace tine::detail {

struct Plan;

/// What a one-off SQL query is given: a job's states at one commit, within the query's time.
struct StateReader {
  std::span<const StateSpec> specs;
  /// Visits the rows whose encoded keys begin with `prefix`, each as a scan gives it.
  std::function<void(const std::string& state, std::string_view prefix,
                     const std::function<void(std::string_view)>& visit)>
      scan;
  /// Runs one batch of a plan that has no sources or sinks. Its states start empty, and are
  /// dropped.
  std::function<void(const Plan& plan)> run;
};

}  // namespace tine::detail
