#include "checkpoint.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>

#if __has_include(<rocksdb/advanced_cache.h>)
#include <rocksdb/advanced_cache.h>
#endif

#include <algorithm>
#include <deque>
#include <thread>

#include "long_keys.hpp"
#include "table_files.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Every read looks into each file of level 0, and ingestion is not throttled by RocksDB. From the
/// first count a checkpoint takes at least kPace, so that commits go on through a long compaction.
/// At the second it waits for that.
constexpr int kManyLevelZeroFiles = kCompactedCheckpoints + 4;
constexpr int kMostLevelZeroFiles = 3 * kCompactedCheckpoints;
constexpr std::chrono::milliseconds kPace{600};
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
  CheckpointFile(const TablesSnapshot& tables, const std::string& path)
      : tables_(tables),
        database_(tables.database()),
        mark_(tables.checkpoint()),
        options_(checkpoint_options(database_)),
        writer_(rocksdb::EnvOptions(options_), options_, database_.tables(), false) {
    database_.check(writer_.Open(path));
  }

  void add_rows(StateId state, Shard shard, const SortedChanges& changes) {
    mark_.filled.insert(state);
    const std::string prefix = row_prefix(state, shard);
    for (std::size_t at = 0; at < changes.size(); ++at) {
      const NetChange& net = changes[at];
      const NetChange& ahead = changes[std::min(at + kRowsAhead, changes.size() - 1)];
      __builtin_prefetch(ahead.oldest);
      __builtin_prefetch(ahead.newest);
      const Change before = change_at(net.oldest);
      const Change after = net.newest == net.oldest ? before : change_at(net.newest);
      if (!after.erased) {
        value_.release();
        put_table_value(value_, after.row, after.version);
        write(state, prefix, after.row.key, value_.view());
      } else if (before.existed) {
        write(state, prefix, after.row.key, std::nullopt);
      }
      if (before.was_due == after.row.due) continue;
      if (before.was_due != kNotDue) dues_.push_back({state, before.was_due, after.row.key, true});
      if (after.row.due != kNotDue) dues_.push_back({state, after.row.due, after.row.key, false});
    }
  }

  void free_rows(StateId state, Shard shard) {
    if (!tables_.checkpoint().filled.contains(state)) return;
    for (const std::string& prefix : {row_prefix(state, shard), due_prefix(state, shard)}) {
      database_.check(writer_.DeleteRange(prefix, prefix_end(prefix)));
      if (!tables_.checkpoint().with_long_keys.contains(state)) continue;
      database_.check(writer_.DeleteRange(tree_prefix(prefix), prefix_end(tree_prefix(prefix))));
    }
    mark_.filled.erase(state);
    mark_.with_long_keys.erase(state);
  }

  /// A shard's due times follow the rows of all its states, and then come its long keys.
  void end_shard(Shard shard) {
    // A state's were added in key order.
    const auto time_of = [](const Due& due) { return std::pair(due.state, due.time); };
    if (!std::ranges::is_sorted(dues_, {}, time_of)) std::ranges::stable_sort(dues_, {}, time_of);
    std::deque<std::string> kept;
    std::string prefix;
    std::string time;
    for (const Due* before = nullptr; const Due& due : dues_) {
      if (before == nullptr || time_of(*before) != time_of(due)) {
        prefix = due_prefix(due.state, shard);
        time.clear();
        put_ordered_signed(time, due.time.time_since_epoch().count());
      }
      before = &due;
      char* const room = due_key_.room(time.size() + due.key.size());
      const std::string_view key(room, write_bytes(write_bytes(room, time), due.key));
      write(due.state, prefix, is_long(key) ? kept.emplace_back(key) : key,
            due.erased ? std::nullopt : std::optional<std::string_view>(""));
    }
    dues_.clear();
    long_keys_.write(writer_);
  }

  void finish(TxId txid) {
    mark_.txid = txid;
    database_.check(writer_.Put(kCheckpointKey, Database::versioned(mark_)));
    database_.check(writer_.Finish());
  }

 private:
  struct Due {
    StateId state;
    Time time;
    std::string_view key;
    bool erased;
  };

  /// No value erases. A long key must last until the shard ends.
  void write(StateId state, std::string_view prefix, std::string_view key,
             std::optional<std::string_view> value) {
    if (is_long(key)) [[unlikely]] {
      mark_.with_long_keys.insert(state);
      value ? long_keys_.put(prefix, key, *value) : long_keys_.erase(prefix, key);
      if (!may_be_whole(tables_, prefix, key)) return;
      value.reset();
    }
    char* const room = table_key_.room(prefix.size() + key.size());
    const std::string_view whole(room, write_bytes(write_bytes(room, prefix), key));
    database_.check(value ? writer_.Put(whole, *value) : writer_.Delete(whole));
  }

  const TablesSnapshot& tables_;
  const Database& database_;
  Checkpoint mark_;
  rocksdb::Options options_;
  rocksdb::SstFileWriter writer_;
  LongKeyEdits long_keys_{tables_};
  Buffer due_key_;
  Buffer table_key_;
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

bool write_checkpoint(const TablesSnapshot& from, const Generation& generation,
                      const std::stop_token& stop, const std::function<void(double)>& on_progress) {
  const Database& database = from.database();
  const Catalog& catalog = database.catalog();
  const std::string path = database.directory() / "checkpoint.sst";
  // A crash may have left this name as a second link to a live table file.
  database.db().GetEnv()->DeleteFile(path).PermitUncheckedError();
  const auto abandon = [&] {
    database.db().GetEnv()->DeleteFile(path).PermitUncheckedError();
    return false;
  };

  const Clock::time_point pause_ends = Clock::now() + kPace;
  const auto [first, end] = database.shards();
  CheckpointFile file(from, path);
  for (std::uint32_t number = 0; number < catalog.shards; ++number) {
    if (stop.stop_requested()) return abandon();
    const auto shard = static_cast<Shard>(number);
    for (std::size_t id = 0; id < catalog.states.size(); ++id) {
      const auto state = static_cast<StateId>(id);
      if (generation.frees(state)) file.free_rows(state, shard);
      if (generation.frees(state) || !generation.touches(state)) continue;
      file.add_rows(state, shard,
                    *generation.changes(state, shard).sorted(generation.last(), false));
    }
    file.end_shard(shard);
    if (number >= first && number < end) on_progress((number + 1.0 - first) / (end - first));
  }
  file.finish(generation.last());

  while (level_zero_files(database) >=
         (Clock::now() < pause_ends ? kManyLevelZeroFiles : kMostLevelZeroFiles)) {
    if (stop.stop_requested()) return abandon();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  database.check(ingest(database.db(), database.tables(), path));
  return true;
}

}  // namespace tine::detail
