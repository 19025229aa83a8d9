#pragma once

#include "tine/detail/cluster_record.hpp"
#include "tine/detail/object_store.hpp"

namespace tine::detail {

/// A job's part of --snapshots: CLUSTER/UUID/layout-L/epoch-E/slot-S-txid-T. Calls throw as a
/// Location's do.
class SnapshotShelf {
 public:
  /// Where the jobs that have had this ZooKeeper path keep theirs. One can be there at a time.
  static Location home(const Location& shared, const std::string& job, const std::string& cluster);

  explicit SnapshotShelf(Location root) : root_(std::move(root)) {}

  /// Makes it show among the folders of its home.
  void create() const;
  Location path(const Snapshot& snapshot) const;
  /// Deletes the slot's obsolete snapshots, and those of earlier layouts.
  void sweep(const Layout& layout, WorkerId slot, const Cancelled& cancelled) const;

 private:
  Location root_;
};

}  // namespace tine::detail
