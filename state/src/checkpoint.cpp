#include "checkpoint.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#if __has_include(<rocksdb/advanced_cache.h>)
#include <rocksdb/advanced_cache.h>
#endif

#include <algorithm>
#include <thread>

#include "ingestion.hpp"

namespace tine::detail {
namespace {

/// Every read looks into each file of level 0, and ingestion is not throttled by RocksDB. From the
/// first count a checkpoint pauses, so that commits go on through a long compaction. At the second,
/// just below where RocksDB slows other writes, it waits for that.
constexpr int kManyLevelZeroFiles = 10;
constexpr int kMostLevelZeroFiles = 19;
constexpr std::chrono::milliseconds kPause{500};
constexpr std::size_t kRowsAhead = 8;

/// Nearly every read probes the filter of every checkpoint that awaits compaction. A whole filter
/// takes a fraction of the time of a partitioned one, but stays in the block cache, so it is used
/// only while half of that is free.
rocksdb::Options checkpoint_options(const Database& database) {
  rocksdb::Options options = database.db().GetOptions(database.tables());
  auto blocks = *options.table_factory->GetOptions<rocksdb::BlockBasedTableOptions>();
  if (2 * blocks.block_cache->GetPinnedUsage() > blocks.block_cache->GetCapacity()) return options;
  blocks.index_type = rocksdb::BlockBasedTableOptions::kBinarySearch;
  blocks.partition_filters = false;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  return options;
}

class CheckpointFile {
 public:
  CheckpointFile(const Database& database, const std::string& path)
      : database_(database),
        options_(checkpoint_options(database)),
        writer_({}, options_, database.tables(), false) {
    database_.check(writer_.Open(path));
  }

  void add_rows(StateId state, Shard shard, const SortedChanges& changes) {
    const std::string prefix = row_prefix(state, shard);
    for (std::size_t at = 0; at < changes.size(); ++at) {
      const NetChange& net = changes[at];
      const NetChange& ahead = changes[std::min(at + kRowsAhead, changes.size() - 1)];
      __builtin_prefetch(ahead.oldest);
      __builtin_prefetch(ahead.newest);
      const Change before = change_at(net.oldest);
      const Change after = net.newest == net.oldest ? before : change_at(net.newest);
      char* const room = row_key_.room(prefix.size() + after.row.key.size());
      const std::string_view key(room, write_bytes(write_bytes(room, prefix), after.row.key));
      if (!after.erased) {
        value_.clear();
        put_table_value(value_, after.row, after.version);
        database_.check(writer_.Put(key, value_.view()));
      } else if (before.existed) {
        database_.check(writer_.Delete(key));
      }
      if (before.was_due == after.row.due) continue;
      if (before.was_due != kNotDue) dues_.push_back({state, before.was_due, after.row.key, true});
      if (after.row.due != kNotDue) dues_.push_back({state, after.row.due, after.row.key, false});
    }
  }

  void free_rows(StateId state, Shard shard) {
    for (const std::string& prefix : {row_prefix(state, shard), due_prefix(state, shard)}) {
      database_.check(writer_.DeleteRange(prefix, prefix_end(prefix)));
    }
  }

  /// A shard's due times follow the rows of all its states.
  void end_shard(Shard shard) {
    std::sort(dues_.begin(), dues_.end());
    for (const Due& due : dues_) {
      key_ = due_prefix(due.state, shard);
      put_ordered_signed(key_, due.time.time_since_epoch().count());
      key_.append(due.key);
      database_.check(due.erased ? writer_.Delete(key_) : writer_.Put(key_, {}));
    }
    dues_.clear();
  }

  void finish(const Checkpoint& checkpoint) {
    database_.check(writer_.Put(kCheckpointKey, Database::versioned(checkpoint)));
    database_.check(writer_.Finish());
  }

 private:
  struct Due {
    StateId state;
    Time time;
    std::string_view key;
    bool erased;
    auto operator<=>(const Due&) const = default;
  };

  const Database& database_;
  rocksdb::Options options_;
  rocksdb::SstFileWriter writer_;
  std::string key_;
  Buffer row_key_;
  Buffer value_;
  std::vector<Due> dues_;
};

int level_zero_files(const Database& database) {
  database.check_background();
  std::string files;
  database.db().GetProperty(database.tables(), "rocksdb.num-files-at-level0", &files);
  return std::stoi(files);
}

}  // namespace

bool write_checkpoint(const Database& database, Checkpoint from, const Generation& generation,
                      const std::stop_token& stop) {
  const Catalog& catalog = database.catalog();
  const std::string path = database.directory() / "checkpoint.sst";
  // A crash may have left this name as a second link to a live table file.
  database.db().GetEnv()->DeleteFile(path).PermitUncheckedError();
  const auto abandon = [&] {
    database.db().GetEnv()->DeleteFile(path).PermitUncheckedError();
    return false;
  };

  CheckpointFile file(database, path);
  for (std::uint32_t number = 0; number < catalog.shards; ++number) {
    if (stop.stop_requested()) return abandon();
    const auto shard = static_cast<Shard>(number);
    for (std::size_t id = 0; id < catalog.states.size(); ++id) {
      const auto state = static_cast<StateId>(id);
      if (generation.frees(state) && from.filled.contains(state)) file.free_rows(state, shard);
      if (generation.frees(state) || !generation.touches(state)) continue;
      from.filled.insert(state);
      file.add_rows(state, shard,
                    *generation.changes(state, shard).sorted(generation.last(), false));
    }
    file.end_shard(shard);
  }
  std::erase_if(from.filled, [&](StateId state) { return generation.frees(state); });
  from.txid = generation.last();
  file.finish(from);

  using Clock = std::chrono::steady_clock;
  const Clock::time_point pause_ends = Clock::now() + kPause;
  while (level_zero_files(database) >=
         (Clock::now() < pause_ends ? kManyLevelZeroFiles : kMostLevelZeroFiles)) {
    if (stop.stop_requested()) return abandon();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  database.check(ingest(database.db(), database.tables(), path));
  return true;
}

}  // namespace tine::detail
