#pragma once

#include <filesystem>

#include "tine/detail/cluster_record.hpp"

namespace tine::detail {

/// A job's part of the shared directory: CLUSTER/UUID/layout-L/epoch-E/slot-S-txid-T.
class SnapshotShelf {
 public:
  /// Where the jobs that have had this ZooKeeper path keep theirs. One can be there at a time.
  static std::filesystem::path home(const std::filesystem::path& shared, const std::string& job,
                                    const std::string& cluster);

  explicit SnapshotShelf(std::filesystem::path root) : root_(std::move(root)) {}

  std::filesystem::path path(const Snapshot& snapshot) const;
  /// Deletes the slot's obsolete snapshots, and those of earlier layouts. What it cannot delete
  /// waits for the next time.
  void sweep(const Layout& layout, WorkerId slot) const;

 private:
  std::filesystem::path root_;
};

}  // namespace tine::detail
