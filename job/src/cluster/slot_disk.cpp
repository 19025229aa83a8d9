#include "slot_disk.hpp"

#include <fmt/core.h>

#include "tine/detail/changes.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {

std::optional<TxId> usable_txid(const WorkerDirectory& directory, const Catalog& catalog,
                                const ClusterRecord& record, WorkerId slot) {
  const std::optional<WorkerDisk> held = directory.held();
  if (!held || !held->is_of(catalog) ||
      !can_reuse(record, slot, DiskState{held->placement, held->checkpointed})) {
    return std::nullopt;
  }
  return held->checkpointed;
}

bool restore_slot(WorkerDirectory& directory, const SnapshotShelf& shelf, const Catalog& catalog,
                  const Layout& layout, WorkerId slot, std::string_view doing,
                  const Cancelled& cancelled) {
  const std::vector<RestorePoint> points = restore_points(layout, slot);
  for (auto point = points.begin();; ++point) {
    std::vector<Location> places;
    for (const Snapshot& snapshot : point->snapshots) places.push_back(shelf.path(snapshot));
    if (!places.empty())
      log_info(fmt::format("{} slot {} from the snapshot of txid {}", doing, slot, point->txid));
    try {
      directory.restore(catalog, layout.placement(slot), point->txid, places, cancelled);
      return point == points.begin();
    } catch (const Error& error) {
      if (point + 1 == points.end()) throw;
      log_warning(fmt::format("{}; trying the one before", error.what()));
    }
  }
}

SlotReplay::SlotReplay(const Membership& membership, WorkerId slot, const Cancelled& cancelled)
    : slot_(slot),
      open_([&log = membership.log(), cancelled](WorkerId one) {
        return SlotLog(one, log.open(one, cancelled));
      }),
      shards_(membership.catalog().shards),
      own_(open_(slot)) {}

void SlotReplay::replay(const ClusterRecord& record, TxId after, TxId through,
                        const std::function<void(Delta)>& visit) {
  if (after < record.layout.since) {
    if (!origin_) origin_.emplace(shards_, open_, select_changes);
    after = origin_->replay(record, slot_, after, visit);
  }
  if (after < through) origin_.reset();
  own_.follow(record.history);
  own_.replay(after, through, visit);
}

}  // namespace tine::detail
