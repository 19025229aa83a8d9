#include "table_files.hpp"

#include <fcntl.h>
#include <rocksdb/file_system.h>
#include <unistd.h>

#include "tine/detail/task_queue.hpp"

namespace tine::detail {
namespace {

/// The file that this thread is ingesting, if any.
thread_local const std::string* ingesting = nullptr;

void close_later(int descriptor) {
  // It is never destroyed, since a database may be closed as the process exits.
  static auto* const closer = new TaskThread("tine-unlink");
  closer->post([descriptor] { ::close(descriptor); });
}

class TableFiles final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "TableFiles"; }

  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    if (!path.ends_with(".sst")) return target()->DeleteFile(path, options, debug);
    if (ingesting != nullptr && path != *ingesting) return {};
    const int held = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    rocksdb::IOStatus status = target()->DeleteFile(path, options, debug);
    if (held >= 0) close_later(held);
    return status;
  }
};

}  // namespace

std::unique_ptr<rocksdb::Env> env_for_table_files(const rocksdb::Env& base) {
  return rocksdb::NewCompositeEnv(std::make_shared<TableFiles>(base.GetFileSystem()));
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
