#pragma once

#include <thread>

#include "tine/detail/driver.hpp"
#include "tine/detail/engine_options.hpp"
#include "tine/detail/plan.hpp"

namespace tine::detail {

/// Takes the savepoints that --savepoints asks for, while this process coordinates the job. To
/// destroy it at once, first cancel the job's queries.
class SavepointSchedule {
 public:
  SavepointSchedule(Driver& job, const Plan& plan, const EngineOptions& options);

  /// Takes a last one, of an embedded job that has caught up and ended.
  void finish();

 private:
  Driver& job_;
  const Plan& plan_;
  const EngineOptions options_;
  std::jthread thread_;
};

}  // namespace tine::detail
