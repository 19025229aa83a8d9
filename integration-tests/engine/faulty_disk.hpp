#pragma once

#include <cstdint>
#include <memory>

namespace rocksdb {
class Env;
}

namespace tine::test {

/// The real file system, as RocksDB sees it, with faults on demand. Safe on any thread.
class FaultyDisk {
 public:
  enum class Fault {
    none,
    /// Nothing is written.
    write_fails,
    /// The bytes are written all the same.
    sync_fails,
    /// The same, only for the file in which RocksDB lists its tables.
    manifest_sync_fails,
    /// Nothing is written to the table files that RocksDB itself makes.
    compaction_fails,
    /// Half of each write lands.
    full,
  };

  FaultyDisk();
  ~FaultyDisk();

  rocksdb::Env* env() const { return env_.get(); }

  void set(Fault fault);

  /// Cuts each file back to its last sync, and ends the process. Names of files are not forgotten.
  [[noreturn]] void lose_power(int exit_code);

  /// Appends and syncs so far.
  std::uint64_t operations() const;

 private:
  class Files;
  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace tine::test
