#pragma once

#include <rocksdb/db.h>

#include <memory>

// Two changes to how RocksDB deletes table files.
//
// When an ingestion fails, RocksDB 7 deletes the new file. But if it was the sync of the manifest
// that failed, the manifest may name that file, and the database would never open again. So the
// file is kept, and the next open deletes it if nothing names it.
//
// Closing a database deletes what its compactions had begun, and a takeover waits for that. Freeing
// a file takes longer the larger it is, so only its name goes at once.
namespace tine::detail {

/// `base`, with those changes.
std::unique_ptr<rocksdb::Env> env_for_table_files(const rocksdb::Env& base);

/// Moves a sorted file into `family`.
rocksdb::Status ingest(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family,
                       const std::string& path);

}  // namespace tine::detail
