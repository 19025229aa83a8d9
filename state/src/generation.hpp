#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "shard_changes.hpp"
#include "tine/detail/ledger.hpp"

namespace tine::detail {

/// The deltas revealed between two checkpoints. One thread adds, and any may read.
class Generation {
 public:
  explicit Generation(const Catalog& catalog)
      : shards_(catalog.shards),
        changes_(catalog.states.size() * catalog.shards),
        touched_(catalog.states.size()),
        freed_(catalog.states.size()) {}

  /// `entry_bytes` is the size of the ledger entry that is logged with the delta.
  void add(const Delta& delta, std::size_t entry_bytes = 0) {
    // What a delta and a section cost in bookkeeping, so that tiny ones add up too.
    constexpr std::size_t kDeltaOverhead = 256;
    constexpr std::size_t kSectionOverhead = 32;
    bytes_ += delta.changes->size() + entry_bytes + kDeltaOverhead;
    output_bytes_ += delta.outbox->size();
    last_ = delta.txid;
    if (delta.changes->empty()) return;
    deltas_.push_back(delta.changes);
    for_each_section(*delta.changes, [&](StateId state, Shard shard, std::string_view rows) {
      if (state >= touched_.size() || shard >= shards_) throw_damaged("a delta names no state");
      if (rows.empty()) {
        freed_[state] = true;
        return;
      }
      changes_[state * shards_ + shard].add(delta.txid, rows);
      touched_[state] = true;
      bytes_ += kSectionOverhead;
    });
  }

  const ShardChanges& changes(StateId state, Shard shard) const {
    return changes_[state * shards_ + shard];
  }
  bool touches(StateId state) const { return touched_[state]; }

  // Only for the thread that adds, or once nothing more is added.
  std::size_t bytes() const { return bytes_; }
  /// With its output, which it does not keep.
  std::size_t logged_bytes() const { return bytes_ + output_bytes_; }
  TxId last() const { return last_; }
  /// The state is retired for good, so its rows can go.
  bool frees(StateId state) const { return freed_[state]; }

 private:
  std::size_t shards_;
  std::vector<ShardChanges> changes_;
  std::vector<std::atomic<bool>> touched_;
  std::vector<bool> freed_;
  std::vector<std::shared_ptr<const std::string>> deltas_;
  std::size_t bytes_ = 0;
  std::size_t output_bytes_ = 0;
  TxId last_ = 0;
};

}  // namespace tine::detail
