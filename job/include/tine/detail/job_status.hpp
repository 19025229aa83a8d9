#pragma once

#include <memory>

#include "tine/detail/committed.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/query.hpp"

namespace tine::detail {

class Meters;

/// For EngineOptions::meters.
std::shared_ptr<Meters> make_meters();

/// QueryService::status of an embedded job. `meters` may be null.
QueryReply embedded_status(const Plan& plan, const Committed& latest, const Meters* meters);

}  // namespace tine::detail
