#pragma once

#include "flags.hpp"
#include "tine/run.hpp"

namespace tine::detail {

/// `flags.engine`, with a factory for each address. Throws if an address is wrong; it neither
/// connects nor writes.
EngineOptions bind_addresses(const Flags& flags, const Connectors& own);

}  // namespace tine::detail
