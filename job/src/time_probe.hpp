#pragma once

#include "tine/detail/plan.hpp"

namespace tine::detail {

/// Runs copies of the operators from a source to its event_time, which it must have. `plan` must
/// outlast the probe.
TimeProbe make_time_probe(const Plan& plan, const PlanSource& source);

}  // namespace tine::detail
