#include "faulty_disk.hpp"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <unistd.h>

#include <atomic>
#include <deque>
#include <filesystem>
#include <mutex>

namespace tine::test {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using FilePointer = std::unique_ptr<rocksdb::FSWritableFile>;

class FaultyDisk::Files final : public rocksdb::FileSystemWrapper {
 public:
  /// The descriptor follows the file through renames and links.
  struct Durable {
    int descriptor;
    off_t size;
  };

  Files() : FileSystemWrapper(FileSystem::Default()) {}
  ~Files() override {
    for (const Durable& file : durable) close(file.descriptor);
  }

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           FilePointer* file, IODebugContext* debug) override {
    return track(target()->NewWritableFile(path, options, file, debug), path, *file);
  }
  IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                              FilePointer* file, IODebugContext* debug) override {
    return track(target()->ReopenWritableFile(path, options, file, debug), path, *file);
  }

  std::atomic<Fault> fault = Fault::none;
  std::atomic<std::uint64_t> operations = 0;
  std::mutex mutex;
  std::deque<Durable> durable;

 private:
  class File final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    File(FilePointer file, Files& disk, Durable& synced, const std::filesystem::path& path)
        : FSWritableFileOwnerWrapper(std::move(file)),
          disk_(disk),
          synced_(synced),
          is_manifest_(path.filename().string().starts_with("MANIFEST-")),
          is_table_(path.extension() == ".sst" && path.parent_path().filename() == "db") {}

    IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
      const std::lock_guard lock(disk_.mutex);
      ++disk_.operations;
      const Fault now = disk_.fault;
      if (now == Fault::write_fails || (now == Fault::compaction_fails && is_table_)) {
        return IOStatus::IOError("injected");
      }
      if (now != Fault::full) return target()->Append(data, options, debug);
      target()->Append({data.data(), data.size() / 2}, options, debug).PermitUncheckedError();
      // As RocksDB reports ENOSPC.
      IOStatus no_space = IOStatus::NoSpace("injected");
      no_space.SetRetryable(true);
      return no_space;
    }
    IOStatus Append(const Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo& /*checksum*/,
                    IODebugContext* debug) override {
      return Append(data, options, debug);
    }

    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      const std::lock_guard lock(disk_.mutex);
      ++disk_.operations;
      synced_.size = lseek(synced_.descriptor, 0, SEEK_END);
      const Fault now = disk_.fault;
      const bool fails =
          now == Fault::sync_fails || (now == Fault::manifest_sync_fails && is_manifest_);
      return fails ? IOStatus::IOError("injected") : IOStatus::OK();
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
      return Sync(options, debug);
    }

   private:
    Files& disk_;
    Durable& synced_;
    bool is_manifest_;
    bool is_table_;
  };

  IOStatus track(IOStatus opened, const std::string& path, FilePointer& file) {
    if (!opened.ok()) return opened;
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return IOStatus::IOError("the test cannot open " + path);
    const std::lock_guard lock(mutex);
    durable.push_back({descriptor, lseek(descriptor, 0, SEEK_END)});
    file = std::make_unique<File>(std::move(file), *this, durable.back(), path);
    return opened;
  }
};

FaultyDisk::FaultyDisk()
    : files_(std::make_shared<Files>()), env_(rocksdb::NewCompositeEnv(files_)) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::set(Fault fault) { files_->fault = fault; }

void FaultyDisk::lose_power(int exit_code) {
  files_->mutex.lock();
  for (const Files::Durable& file : files_->durable) {
    if (ftruncate(file.descriptor, file.size) != 0) std::abort();
  }
  _exit(exit_code);
}

std::uint64_t FaultyDisk::operations() const { return files_->operations; }

}  // namespace tine::test
