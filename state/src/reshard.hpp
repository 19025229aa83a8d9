#pragma once

#include "snapshot.hpp"

namespace tine::detail {

/// A range of shards, and the snapshot that holds it.
struct SnapshotPart {
  const StoredSnapshot* snapshot;
  ShardRange shards;
  /// Where its files have been copied to, as db/.
  std::filesystem::path copy;
};

/// Fills the empty tables of `database` with the parts, which are in order of shard, and marks them
/// as a checkpoint at `txid`.
void rewrite_shards(const Database& database, TxId txid, const std::vector<SnapshotPart>& parts,
                    const Cancelled& cancelled);

}  // namespace tine::detail
