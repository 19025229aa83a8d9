#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tine/detail/changes.hpp"

namespace tine::detail {

/// Where a change begins in a delta that has been read through once.
using ChangeRef = const char*;

std::string_view key_at(ChangeRef change);
Change change_at(ChangeRef change);

/// What a run of deltas did to one key.
struct NetChange {
  ChangeRef oldest;
  ChangeRef newest;
};

/// In key order.
using SortedChanges = std::vector<NetChange>;

/// The revealed changes to one state in one shard, in commit order. They are indexed or sorted only
/// when someone reads them, so a job that nobody queries pays nothing. Safe on any thread.
class ShardChanges {
 public:
  /// `rows` must outlive this object.
  void add(TxId txid, std::string_view rows);

  /// The newest change to `key` through `txid`, or null.
  ChangeRef find(TxId txid, std::string_view key) const;

  /// With `keep`, the result speeds up later calls.
  std::shared_ptr<const SortedChanges> sorted(TxId txid, bool keep) const;

 private:
  struct Section {
    TxId txid;
    std::string_view rows;
  };

  /// The sections with txids in (after, through].
  std::vector<Section> sections(TxId after, TxId through) const;
  void index(ChangeRef change) const;

  mutable std::mutex mutex_;
  std::vector<Section> sections_;
  mutable std::shared_ptr<const SortedChanges> sorted_;
  mutable TxId sorted_through_ = 0;

  // Building the index is slow, so it has a mutex that `add` does not need.
  mutable std::mutex index_mutex_;
  mutable std::vector<ChangeRef> index_;
  mutable std::size_t indexed_ = 0;
  mutable TxId indexed_through_ = 0;
};

}  // namespace tine::detail
