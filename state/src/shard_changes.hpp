#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "change_index.hpp"

namespace tine::detail {

/// What a run of deltas did to one key.
struct NetChange {
  ChangeRef oldest;
  ChangeRef newest;
};

/// In key order.
using SortedChanges = std::vector<NetChange>;

/// The first whose key is not below `key`. It is quickest if that is near `begin`.
SortedChanges::const_iterator first_from(SortedChanges::const_iterator begin,
                                         SortedChanges::const_iterator end, std::string_view key);

/// A row's due time and key.
using DueKey = std::pair<Time, std::string_view>;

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

  /// Appends in order the first `most` due times from `from` on that changes through `txid`, or
  /// perhaps later ones, have given to rows.
  void due_keys(TxId txid, const DueKey& from, std::size_t most, std::vector<DueKey>& found) const;

 private:
  struct Section {
    TxId txid;
    std::string_view rows;
  };

  /// The sections with txids in (after, through].
  std::vector<Section> sections(TxId after, TxId through) const;
  void index_through(TxId txid) const;

  mutable std::mutex mutex_;
  std::vector<Section> sections_;
  mutable std::shared_ptr<const SortedChanges> sorted_;
  mutable TxId sorted_through_ = 0;

  // Building the index is slow, so it has a mutex that `add` does not need.
  mutable std::mutex index_mutex_;
  mutable ChangeIndex index_;
  mutable TxId indexed_through_ = 0;
  mutable std::vector<std::pair<Time, ChangeRef>> by_due_;
  mutable TxId by_due_through_ = 0;
};

}  // namespace tine::detail
