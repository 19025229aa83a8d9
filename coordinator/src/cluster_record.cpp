#include "tine/detail/cluster_record.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tine::detail {

std::optional<WorkerId> NextLayout::slot_of(MemberId member) const {
  const auto owner = std::ranges::find(owners, member);
  if (owner == owners.end()) return std::nullopt;
  return static_cast<WorkerId>(owner - owners.begin());
}

TxId Layout::logged_after(WorkerId slot) const {
  if (snapshots[slot].size() == 2) return snapshots[slot].front().txid;
  return origin.empty() ? since : std::ranges::max(origin, {}, &Snapshot::txid).txid;
}

bool Layout::goes_on_from(WorkerId slot, const DiskState& disk) const {
  return disk.placement == placement(slot) && disk.txid >= logged_after(slot);
}

TxId Layout::unneeded_through(WorkerId slot) const {
  TxId through = snapshots[slot].size() == 2 ? snapshots[slot].front().txid : since;
  if (slot < origin.size()) through = std::min(through, origin[slot].txid);
  if (next && !next->origin.empty()) through = std::min(through, next->origin[slot].txid);
  return through;
}

TxId Layout::delivered(WorkerId slot) const {
  return std::max(drained, snapshots[slot].empty() ? since : snapshots[slot].back().txid);
}

bool Layout::has_snapshot(WorkerId slot, TxId from) const {
  return !snapshots[slot].empty() && snapshots[slot].back().txid >= from;
}

bool Layout::starts_from(const Snapshot& snapshot) const {
  return std::ranges::count(origin, snapshot) > 0 ||
         (next && std::ranges::count(next->origin, snapshot) > 0);
}

std::optional<WorkerId> ClusterRecord::slot_of(MemberId member) const {
  const auto seat = std::ranges::find(seats, member, &Seat::member);
  if (seat == seats.end()) return std::nullopt;
  return static_cast<WorkerId>(seat - seats.begin());
}

bool ClusterRecord::ends(MemberId member) const {
  return ending && std::ranges::count(ending->members, member) > 0;
}

Layout rescaled(const ClusterRecord& record) {
  const NextLayout& next = record.layout.next.value();
  Layout layout{
      .number = record.layout.number + 1, .since = record.entry.txid, .origin = next.origin};
  layout.snapshots.resize(next.workers);
  return layout;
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
  return record.layout.goes_on_from(slot, *disk);
}

std::vector<RestorePoint> restore_points(const Layout& layout, WorkerId slot) {
  const std::vector<Snapshot>& own = layout.snapshots[slot];
  std::vector<RestorePoint> points;
  for (auto snapshot = own.rbegin(); snapshot != own.rend(); ++snapshot) {
    points.push_back({snapshot->txid, {*snapshot}});
  }
  if (points.size() == 2) return points;
  points.push_back({layout.since, layout.origin});
  for (const Snapshot& snapshot : layout.origin)
    points.back().txid = std::min(points.back().txid, snapshot.txid);
  return points;
}

bool is_obsolete(const Layout& layout, const Snapshot& snapshot) {
  if (snapshot.layout > layout.number || layout.starts_from(snapshot)) return false;
  if (snapshot.layout < layout.number) return true;
  if (snapshot.slot >= layout.workers()) return false;
  // Only a snapshot that is newer than its slot's newest can still be registered.
  return layout.has_snapshot(snapshot.slot, snapshot.txid) &&
         std::ranges::count(layout.snapshots[snapshot.slot], snapshot) == 0;
}

}  // namespace tine::detail
