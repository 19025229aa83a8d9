#include "table_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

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

}  // namespace

rocksdb::IOStatus TableFiles::DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                                         rocksdb::IODebugContext* debug) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = pinned_.find(std::filesystem::path(path).filename());
        found != pinned_.end()) {
      found->second.obsolete = path;
      return {};
    }
  }
  if (ingesting != nullptr && path != *ingesting && path.ends_with(".sst")) return {};
  const int held = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  rocksdb::IOStatus status = target()->DeleteFile(path, options, debug);
  if (held >= 0) close_later(held);
  return status;
}

void TableFiles::pin(const std::string& name) {
  const std::lock_guard lock(mutex_);
  ++pinned_[name].pins;
}

void TableFiles::release(const std::string& name) {
  std::unique_lock lock(mutex_);
  if (--pinned_.at(name).pins > 0) return;
  const std::string obsolete = pinned_.extract(name).mapped().obsolete;
  lock.unlock();
  // If this fails, the next open deletes it.
  if (!obsolete.empty()) DeleteFile(obsolete, {}, nullptr).PermitUncheckedError();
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
