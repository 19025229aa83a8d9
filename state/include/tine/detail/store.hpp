#pragma once

#include <exception>
#include <filesystem>
#include <functional>
#include <memory>

#include "tine/detail/ledger.hpp"
#include "tine/detail/snapshots.hpp"
#include "tine/detail/view.hpp"

namespace rocksdb {
class Env;
}

namespace tine::detail {

class Database;

struct StoreOptions {
  std::size_t block_cache_bytes = std::size_t{32} << 20;
  /// The bytes of changes that set off a checkpoint. Twice as many may be in memory.
  std::size_t checkpoint_bytes = std::size_t{32} << 20;
  /// So do this many bytes of log, which has the output too.
  std::size_t log_bytes = checkpoint_bytes;
  rocksdb::Env* env = nullptr;
  // Both are called on the store's own thread.
  std::function<void(TxId)> on_checkpoint = [](TxId) {};
  std::function<void(std::exception_ptr)> on_failure = [](const std::exception_ptr&) {};
};

/// A data directory. Revealed deltas are read from memory until a checkpoint, in the background,
/// writes them to RocksDB's tables. After any failed write, the store must be opened anew.
class Store {
 public:
  /// Creates the directory, or checks `wanted` against what it holds before anything is written.
  /// The state is that of the last checkpoint: reveal the log's later deltas to bring it up to
  /// date.
  Store(const std::filesystem::path& directory, const Catalog& wanted, StoreOptions options);
  ~Store();

  const Catalog& catalog() const;

  // A worker's store has none of these three.
  Ledger& ledger();
  DeltaLog& log();
  /// The txid through which the log has been trimmed.
  TxId trimmed() const;

  /// The txid that RocksDB's tables are at.
  TxId checkpointed() const;

  /// About how much of the tables a state takes.
  std::uint64_t stored_bytes(StateId state) const;

  /// Takes each decided delta once, in order.
  void reveal(const Delta& delta);
  /// As of the last delta revealed.
  std::shared_ptr<const View> view() const;
  /// False while checkpoints are behind.
  bool has_room() const;

  /// Checkpoints all that is revealed, in the background, then calls `on_checkpoint`, even if
  /// there was nothing new.
  void checkpoint_now();
  /// Only from `on_checkpoint` of a worker's store.
  std::unique_ptr<Capture> capture() const;

  /// The last txid known to have reached the sink. After a crash it may be too low.
  TxId delivered(const std::string& sink) const;
  void note_delivered(const std::string& sink, TxId txid);

 private:
  friend class WorkerDirectory;
  class Impl;

  Store(std::shared_ptr<const Database> database, StoreOptions options);

  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
