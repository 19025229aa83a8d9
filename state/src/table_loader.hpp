#pragma once

#include <rocksdb/sst_file_writer.h>

#include "database.hpp"

namespace tine::detail {

/// Takes the keys of each file in order. Files that do not overlap need no compacting.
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
    if (!writer_) return;
    database_.check(writer_->Finish());
    writer_.reset();
    database_.check(ingest(database_.db(), database_.tables(), path_));
  }

 private:
  static constexpr std::uint64_t kFileBytes = std::uint64_t{64} << 20;

  const Database& database_;
  std::string path_;
  rocksdb::Options options_;
  std::optional<rocksdb::SstFileWriter> writer_;
};

}  // namespace tine::detail
