#include "snapshot_shelf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "tine/detail/shard.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> children(const fs::path& directory) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator at(directory, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    found.push_back(at->path());
  }
  return found;
}

}  // namespace

fs::path SnapshotShelf::home(const fs::path& shared, const std::string& job,
                             const std::string& cluster) {
  std::string name = job.substr(0, 64);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
  return shared / fmt::format("{}-{:016x}", name, stable_hash(cluster));
}

fs::path SnapshotShelf::path(const Snapshot& snapshot) const {
  return root_ / fmt::format("layout-{}/epoch-{}/slot-{}-txid-{}", snapshot.layout, snapshot.epoch,
                             snapshot.slot, snapshot.txid);
}

void SnapshotShelf::sweep(const Layout& layout, WorkerId slot) const {
  std::error_code ignored;
  for (const fs::path& of_layout : children(root_)) {
    for (const fs::path& of_epoch : children(of_layout)) {
      bool removed = false;
      for (const fs::path& folder : children(of_epoch)) {
        // This also matches what a writer that was killed left of one.
        Snapshot found;
        std::uint64_t epoch = 0;
        if (std::sscanf(folder.lexically_relative(root_).c_str(),
                        "layout-%" SCNu32 "/epoch-%" SCNu64 "/slot-%" SCNu32 "-txid-%" SCNu64,
                        &found.layout, &epoch, &found.slot, &found.txid) != 4) {
          continue;
        }
        found.epoch = Epoch(epoch);
        if ((found.layout == layout.number && found.slot != slot) || !is_obsolete(layout, found))
          continue;
        fs::remove_all(folder, ignored);
        removed = true;
      }
      // Each goes only if it is empty.
      if (removed && fs::remove(of_epoch, ignored)) fs::remove(of_layout, ignored);
    }
  }
}

}  // namespace tine::detail
