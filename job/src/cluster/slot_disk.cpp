#include "slot_disk.hpp"

#include <fmt/core.h>

#include "tine/detail/log.hpp"

namespace tine::detail {

std::optional<TxId> usable_txid(const WorkerDirectory& directory, const ClusterRecord& record,
                                WorkerId slot) {
  const std::optional<WorkerDisk> held = directory.held();
  if (!held || !can_reuse(record, slot, DiskState{held->placement, held->checkpointed}))
    return std::nullopt;
  return held->checkpointed;
}

bool restore_slot(WorkerDirectory& directory, const Membership& membership, const Layout& layout,
                  WorkerId slot, const Cancelled& cancelled) {
  const std::vector<RestorePoint> points = restore_points(layout, slot);
  for (auto point = points.begin();; ++point) {
    std::vector<Location> places;
    for (const Snapshot& snapshot : point->snapshots)
      places.push_back(membership.shelf().path(snapshot));
    if (!places.empty())
      log_info(fmt::format("restoring slot {} from the snapshot of txid {}", slot, point->txid));
    try {
      directory.restore(membership.catalog(), layout.placement(slot), point->txid, places,
                        cancelled);
      return point == points.begin();
    } catch (const Error& error) {
      if (point + 1 == points.end()) throw;
      log_warning(fmt::format("{}; trying the one before", error.what()));
    }
  }
}

}  // namespace tine::detail
