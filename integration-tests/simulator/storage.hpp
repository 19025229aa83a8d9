#pragma once

#include "tine/detail/slot_log.hpp"
#include "world.hpp"

// The delta log and the snapshot directory.
namespace tine::simulator {

/// The real SlotLog, over frames that suffer the weather.
SlotLog open_log(World& world, WorkerId slot);
/// From the logs of the layout's origin, and then from the slot's own.
void replay(World& world, const ClusterRecord& record, WorkerId slot, TxId after, TxId through,
            const std::function<void(Delta)>& visit);

/// Throws Error if a snapshot is gone.
Balances restore(const World& world, const RestorePoint& point, const Placement& placement);

/// Carries out a Member::Trim that came with this layout.
void clean_up(World& world, const Layout& layout, WorkerId slot, TxId through);

/// Requires that each restore point of each slot, with the log, gives the committed state.
void check_recovery(World& world);

}  // namespace tine::simulator
