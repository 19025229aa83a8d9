#pragma once

#include <optional>
#include <vector>

#include "tine/detail/placement.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {

class DirectoryLock;

/// What a worker's directory holds.
struct WorkerDisk {
  std::string uuid;
  Placement placement;
  TxId checkpointed = 0;
  std::uint64_t birth = 0;

  bool is_of(const Catalog& job) const { return uuid == job.uuid && birth == job.birth; }
};

/// The data directory of a worker in a cluster: its shards at their last checkpoint, with no ledger
/// or log. For one thread at a time, and only while no Store or View of it is left.
class WorkerDirectory {
 public:
  /// Creates the directory, and locks it while this or a Store of it lives. Refuses, untouched, an
  /// embedded job's directory or a folder of other files.
  explicit WorkerDirectory(std::filesystem::path directory);

  /// Nothing if it is new, if a restore was cut short, or, with a warning, if it is damaged.
  std::optional<WorkerDisk> held() const;

  /// Replaces the contents with the placement's shards, from snapshots that cover them, the
  /// earliest of which is at txid `at`. With no snapshot the state is empty. A crash leaves the old
  /// contents, the new or none. Throws Retry if `cancelled`. Throws Error for a missing or damaged
  /// snapshot, naming it, and then keeps the old contents.
  void restore(const Catalog& catalog, Placement placement, TxId at,
               const std::vector<Location>& snapshots, const Cancelled& cancelled);
  /// Replaces the contents with those of a directory on the same disk, which is left with the old
  /// files to delete.
  void adopt(WorkerDirectory& other);

  /// `catalog` is the cluster's. It may have gained states or sinks.
  std::unique_ptr<Store> open(const Catalog& catalog, StoreOptions options);

 private:
  std::filesystem::path directory_;
  std::shared_ptr<const DirectoryLock> lock_;
};

}  // namespace tine::detail
