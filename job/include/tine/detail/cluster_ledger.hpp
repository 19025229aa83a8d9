#pragma once

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/ledger.hpp"

namespace tine::detail {

/// What a cluster has decided, for one who is not its member. Throws Error if it has no ledger, or
/// one in a newer format.
LedgerEntry last_decided(Registry& registry);

}  // namespace tine::detail
