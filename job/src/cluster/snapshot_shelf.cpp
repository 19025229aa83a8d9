#include "snapshot_shelf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "tine/detail/shard.hpp"
#include "tine/detail/snapshots.hpp"

namespace tine::detail {

Location SnapshotShelf::home(const Location& shared, const std::string& job,
                             const std::string& cluster) {
  std::string name = job.substr(0, 64);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return shared / fmt::format("{}-{:016x}", name, stable_hash(cluster));
}

void SnapshotShelf::create() const { (root_ / "JOB").put("the snapshots of a Tine cluster\n"); }

Location SnapshotShelf::path(const Snapshot& snapshot) const {
  return root_ / fmt::format("layout-{}/epoch-{}/slot-{}-txid-{}", snapshot.layout, snapshot.epoch,
                             snapshot.slot, snapshot.txid);
}

void SnapshotShelf::sweep(const Layout& layout, WorkerId slot, const Cancelled& cancelled) const {
  const Location root = root_.until(cancelled);
  std::set<std::string> obsolete;
  for (const auto& [name, size] : root.objects()) {
    // This also matches what a writer that was killed left of one.
    Snapshot found;
    std::uint64_t epoch = 0;
    int length = 0;
    if (std::sscanf(name.c_str(),
                    "layout-%" SCNu32 "/epoch-%" SCNu64 "/slot-%" SCNu32 "-txid-%" SCNu64 "%n",
                    &found.layout, &epoch, &found.slot, &found.txid, &length) != 4) {
      continue;
    }
    found.epoch = Epoch(epoch);
    if ((found.layout != layout.number || found.slot == slot) && is_obsolete(layout, found))
      obsolete.insert(name.substr(0, name.find('/', static_cast<std::size_t>(length))));
  }
  if (obsolete.empty()) return;
  // A later snapshot shares only files that the newest of these names, or that are later too.
  std::vector<Location> kept;
  for (const auto& some :
       {layout.origin, layout.next.value_or(NextLayout{}).origin, layout.snapshots[slot]}) {
    for (const Snapshot& snapshot : some) kept.push_back(path(snapshot).until(cancelled));
  }
  delete_snapshots(root, obsolete, kept);
}

}  // namespace tine::detail
