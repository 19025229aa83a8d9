#include "tine/detail/cluster_record.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tine::detail {

std::optional<WorkerId> ClusterRecord::slot_of(MemberId member) const {
  const auto seat = std::ranges::find(seats, member, &Seat::member);
  if (seat == seats.end()) return std::nullopt;
  return static_cast<WorkerId>(seat - seats.begin());
}

bool ClusterRecord::ends(MemberId member) const {
  return ending && std::ranges::count(ending->members, member) > 0;
}

bool can_reuse(const ClusterRecord& record, WorkerId slot, const std::optional<DiskState>& disk) {
  if (!disk) return false;
  if (disk->txid > record.entry.txid || disk->placement.layout > record.layout.number) {
    throw Error(fmt::format(
        "the data directory is at txid {} of layout {}, ahead of the ledger at txid {} of layout "
        "{}, "
        "so ZooKeeper has lost writes or was restored from an old copy. Restore its current data",
        disk->txid, disk->placement.layout, record.entry.txid, record.layout.number));
  }
  return disk->placement == record.layout.placement(slot) &&
         disk->txid >= record.layout.logged_after(slot);
}

std::vector<RestorePoint> restore_points(const Layout& layout, WorkerId slot) {
  const std::vector<Snapshot>& own = layout.snapshots[slot];
  std::vector<RestorePoint> points;
  for (auto snapshot = own.rbegin(); snapshot != own.rend(); ++snapshot) {
    points.push_back({snapshot->txid, {*snapshot}});
  }
  if (points.size() < 2) points.push_back({layout.since, layout.origin});
  return points;
}

bool is_obsolete(const Layout& layout, const Snapshot& snapshot) {
  if (snapshot.layout > layout.number) return false;
  if (snapshot.layout < layout.number) return std::ranges::count(layout.origin, snapshot) == 0;
  if (snapshot.slot >= layout.workers()) return false;
  // Only a snapshot that is newer than its slot's newest can still be registered.
  const std::vector<Snapshot>& own = layout.snapshots[snapshot.slot];
  return !own.empty() && snapshot.txid <= own.back().txid && std::ranges::count(own, snapshot) == 0;
}

}  // namespace tine::detail
