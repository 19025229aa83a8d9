#pragma once

#include "tine/detail/cluster_record.hpp"

namespace tine::detail {

/// What a cluster has decided, for one who is not its member. Throws Error if it has no ledger, or
/// one in a newer format.
ClusterRecord read_record(Registry& registry);

}  // namespace tine::detail
