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

 private:
  std::jthread thread_;
};

}  // namespace tine::detail
