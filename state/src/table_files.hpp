#pragma once

#include <rocksdb/db.h>
#include <rocksdb/file_system.h>

#include <map>
#include <memory>
#include <mutex>

// Three changes to how RocksDB deletes its files.
//
// When an ingestion fails, RocksDB 7 deletes the new file. But if it was the sync of the manifest
// that failed, the manifest may name that file, and the database would never open again. So the
// file is kept, and the next open deletes it if nothing names it.
//
// A takeover waits while a closing database deletes what its compactions had begun, and commits
// wait while the log is trimmed. Freeing a file takes longer the larger it is, so only its name
// goes at once.
//
// A file that a snapshot is reading keeps its name until then. If it were only held open, a process
// that is killed would free it before its port closed, and the takeover would wait for that.
namespace tine::detail {

class TableFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "TableFiles"; }
  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;

  /// Puts off the deletion of the file of that name until each pin of it is released.
  void pin(const std::string& name);
  void release(const std::string& name);

 private:
  struct Pinned {
    int pins = 0;
    /// Its path, once RocksDB has deleted it.
    std::string obsolete;
  };

  std::mutex mutex_;
  std::map<std::string, Pinned> pinned_;
};

/// Moves a sorted file into `family`.
rocksdb::Status ingest(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family,
                       const std::string& path);

}  // namespace tine::detail
