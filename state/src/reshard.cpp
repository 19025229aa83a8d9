#include "reshard.hpp"

#include "table_loader.hpp"
#include "tables.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kReadAheadBytes = std::size_t{1} << 20;
constexpr std::size_t kRowsBetweenChecks = 1024;

/// A shard's rows, due times and long keys are next to each other.
void copy_shards(const Database& from, ShardRange shards, TableLoader& to,
                 const Cancelled& cancelled) {
  const std::string end = row_prefix(0, static_cast<Shard>(shards.end));
  const rocksdb::Slice bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  options.fill_cache = false;
  options.readahead_size = kReadAheadBytes;
  const std::unique_ptr<rocksdb::Iterator> rows(from.db().NewIterator(options, from.tables()));
  std::size_t count = 0;
  for (rows->Seek(row_prefix(0, static_cast<Shard>(shards.first))); rows->Valid(); rows->Next()) {
    if (count++ % kRowsBetweenChecks == 0 && cancelled()) {
      throw Retry("the job no longer waits for a restore");
    }
    to.put(rows->key(), rows->value());
  }
  from.check(rows->status());
}

}  // namespace

void rewrite_shards(const Database& database, TxId txid, const std::vector<SnapshotPart>& parts,
                    const Cancelled& cancelled) {
  TableLoader loader(database);
  Checkpoint merged{.txid = txid};
  for (const auto& [snapshot, shards, copy] : parts) {
    const Database source(Database::OfSnapshot{}, copy);
    auto mark = source.read<Checkpoint>(source.tables(), kCheckpointKey);
    if (!mark || mark->txid != snapshot->index().txid)
      source.throw_damaged("its tables are at another txid");
    merged.filled.merge(mark->filled);
    merged.with_long_keys.merge(mark->with_long_keys);
    copy_shards(source, shards, loader, cancelled);
  }
  loader.put(kCheckpointKey, Database::versioned(merged));
  loader.end_file();
}

}  // namespace tine::detail
