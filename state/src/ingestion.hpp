#pragma once

#include <rocksdb/db.h>

#include <memory>

// When an ingestion fails, RocksDB 7 deletes the new table file. But if it was the sync of the
// manifest that failed, the manifest may name that file, and the database would never open again.
// So the file is kept, and the next open deletes it if nothing names it.
namespace tine::detail {

/// `base`, with what `ingest` needs.
std::unique_ptr<rocksdb::Env> env_for_ingestion(const rocksdb::Env& base);

/// Moves a sorted file into `family`.
rocksdb::Status ingest(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family,
                       const std::string& path);

}  // namespace tine::detail
