#pragma once

#include "membership.hpp"

// Bringing a directory to where the delta log can take it on.
namespace tine::detail {

/// The txid that the directory has the slot at, if the log goes on from there.
std::optional<TxId> usable_txid(const WorkerDirectory& directory, const ClusterRecord& record,
                                WorkerId slot);

/// From the newest of the slot's snapshots that is sound. Returns false if it passed over any.
bool restore_slot(WorkerDirectory& directory, const Membership& membership, const Layout& layout,
                  WorkerId slot, const Cancelled& cancelled);

}  // namespace tine::detail
