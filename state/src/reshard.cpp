#include "reshard.hpp"

#include <rocksdb/sst_file_writer.h>

#include "tables.hpp"

namespace tine::detail {
namespace {

constexpr std::uint64_t kFileBytes = std::uint64_t{64} << 20;
constexpr std::size_t kReadAheadBytes = std::size_t{1} << 20;
constexpr std::size_t kRowsBetweenChecks = 1024;

/// Takes keys in order. Its files do not overlap, so none needs compacting.
class TableLoader {
 public:
  explicit TableLoader(const Database& database)
      : database_(database),
        path_(database.directory() / "checkpoint.sst"),
        options_(database.db().GetOptions(database.tables())) {}

  void put(const rocksdb::Slice& key, const rocksdb::Slice& value) {
    if (writer_ && writer_->FileSize() >= kFileBytes) end_file();
    if (!writer_) {
      writer_.emplace(rocksdb::EnvOptions(), options_, database_.tables(), false);
      database_.check(writer_->Open(path_));
    }
    database_.check(writer_->Put(key, value));
  }

  void end_file() {
    database_.check(writer_->Finish());
    writer_.reset();
    database_.check(ingest(database_.db(), database_.tables(), path_));
  }

 private:
  const Database& database_;
  std::string path_;
  rocksdb::Options options_;
  std::optional<rocksdb::SstFileWriter> writer_;
};

/// A shard's rows and due times are next to each other.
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
  for (const auto& [snapshot, shards] : parts) {
    snapshot->check_files(cancelled);
    const Database source(Database::OfSnapshot{}, snapshot->directory());
    auto mark = source.read<Checkpoint>(source.tables(), kCheckpointKey);
    if (!mark || mark->txid != txid) source.throw_damaged("its tables are at another txid");
    merged.filled.merge(mark->filled);
    copy_shards(source, shards, loader, cancelled);
  }
  loader.put(kCheckpointKey, Database::versioned(merged));
  loader.end_file();
}

}  // namespace tine::detail
