#pragma once

#include "tine/detail/object_store.hpp"
#include "tine/txid.hpp"

// What a cluster does with snapshots, apart from restoring them. Each function throws Error, naming
// the snapshot, if it is missing or damaged, and Retry as a Location does.
namespace tine::detail {

/// A worker's tables as they were at one checkpoint. Their files are not deleted while it
/// lives, so that the store can go on meanwhile.
class Capture {
 public:
  virtual ~Capture() = default;

  virtual TxId txid() const = 0;
  /// Writes a snapshot. It names the files that `previous` has too, and that
  /// may be empty or gone. Returns the failure of the worker's own disk, if that is at fault.
  [[nodiscard]] virtual std::exception_ptr write(const Location& to,
                                                 const Location& previous) const = 0;
};

bool has_manifest(const Location& snapshot);
void check_snapshot_contents(const Location& snapshot);

/// Deletes these folders below `root`, but for the files that the snapshots in `kept` name.
void delete_snapshots(const Location& root, const std::set<std::string>& folders,
                      const std::vector<Location>& kept);

}  // namespace tine::detail
