#include "ingestion.hpp"

#include <rocksdb/file_system.h>

namespace tine::detail {
namespace {

/// The file that this thread is ingesting, if any.
thread_local const std::string* ingesting = nullptr;

class KeepingFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "KeepingFiles"; }

  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    if (ingesting != nullptr && path != *ingesting && path.ends_with(".sst")) return {};
    return target()->DeleteFile(path, options, debug);
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> env_for_ingestion(const rocksdb::Env& base) {
  return rocksdb::NewCompositeEnv(std::make_shared<KeepingFiles>(base.GetFileSystem()));
}

rocksdb::Status ingest(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family,
                       const std::string& path) {
  rocksdb::IngestExternalFileOptions options;
  options.move_files = true;
  options.write_global_seqno = false;
  // Only the first file overlaps no other, and no view of empty tables reads them. With a sequence
  // number, it would be rewritten at once.
  options.snapshot_consistency = false;
  ingesting = &path;
  rocksdb::Status status = db.IngestExternalFile(family, {path}, options);
  ingesting = nullptr;
  return status;
}

}  // namespace tine::detail
