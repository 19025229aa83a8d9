#pragma once

#include "tine/detail/plan.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {

/// Whether the job keeps up, and what may be wrong with its output. The worst comes first.
std::vector<Finding> findings_of(const Status& status, const Outcomes& outcomes, Rest rest,
                                 const Plan& plan, const Progress& progress);

}  // namespace tine::detail
