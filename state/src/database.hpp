#pragma once

#include <rocksdb/db.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "directory.hpp"
#include "shard_range.hpp"
#include "table_files.hpp"
#include "tine/detail/catalog.hpp"
#include "tine/detail/placement.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {

/// The version of everything in a data directory but what `kFormatOf` names and the log's frames.
inline constexpr std::uint8_t kFormatVersion = 1;

struct SnapshotIndex;

template <class T>
inline constexpr std::uint8_t kFormatOf =
    std::same_as<T, Catalog> || std::same_as<T, SnapshotIndex> ? 2 : kFormatVersion;

/// At so many sorted runs, of which each checkpoint is one, some are compacted.
inline constexpr int kCompactedCheckpoints = 12;

inline constexpr std::string_view kCatalogKey = "catalog";

/// Of the `meta` value that holds the last txid known to have reached the sink.
inline std::string delivered_key(const std::string& sink) { return "delivered/" + sink; }

/// A data directory, which is locked while this lives, and its RocksDB instance. That has two
/// column families: small named `meta` values, and the state `tables`.
class Database {
 public:
  enum class Access { read, write, create };

  /// For an embedded job.
  Database(std::filesystem::path directory, const Catalog& wanted, const StoreOptions& options);
  /// For reading only. With no lock, a job that is running may make a read fail.
  Database(std::filesystem::path directory, std::shared_ptr<const DirectoryLock> lock);
  /// For a worker or a restore, which holds the lock. A new one has no catalog until it is given
  /// one.
  Database(std::filesystem::path directory, std::shared_ptr<const DirectoryLock> lock,
           Access access, const StoreOptions& options);
  /// For reading a snapshot, which takes no lock.
  struct OfSnapshot {};
  Database(OfSnapshot, std::filesystem::path directory);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  rocksdb::DB& db() const { return *db_; }
  rocksdb::ColumnFamilyHandle* meta() const { return families_[0]; }
  rocksdb::Env& env() const { return *env_; }
  TableFiles& files() const { return *files_; }
  rocksdb::ColumnFamilyHandle* tables() const { return families_[1]; }
  const Catalog& catalog() const { return catalog_; }
  const std::filesystem::path& directory() const { return directory_; }

  /// Nothing for an embedded job.
  const std::optional<Placement>& placement() const { return placement_; }
  /// Those that the tables hold.
  ShardRange shards() const {
    return shards_of(placement_.value_or(Placement{}), catalog().shards);
  }

  /// Stores what the tables hold.
  void assign(const Catalog& catalog, std::optional<Placement> placement);
  void mark_complete() const;

  /// Throws a failure, with its cause and the way on.
  void check(const rocksdb::Status& status) const;
  /// The same for a compaction that has failed.
  void check_background() const;
  [[noreturn]] void throw_damaged(std::string_view what) const;

  /// A stored value is the format version and the value's encoding.
  template <class T>
  static std::string versioned(const T& value) {
    return static_cast<char>(kFormatOf<T>) + encoded(value);
  }
  /// What follows the format version.
  std::string_view unversioned(std::string_view stored, std::uint8_t latest = kFormatVersion) const;

  template <class T>
  std::optional<T> read(rocksdb::ColumnFamilyHandle* family, std::string_view key) const {
    std::string stored;
    const rocksdb::Status status = db_->Get({}, family, key, &stored);
    if (status.IsNotFound()) return std::nullopt;
    check(status);
    const std::string_view bytes = unversioned(stored, kFormatOf<T>);
    return decoded<T>(bytes, static_cast<std::uint8_t>(stored.front()));
  }

  void write(rocksdb::WriteBatch& batch, bool sync) const;
  void sync_directory(const std::string& path) const;

  template <class T>
  void write_meta(std::string_view key, const T& value, bool sync) const {
    rocksdb::WriteBatch batch;
    check(batch.Put(meta(), key, versioned(value)));
    write(batch, sync);
  }

 private:
  class Failures;
  enum class Kind { embedded, worker, snapshot };

  bool is_complete() const;
  std::string refusal(std::string_view why) const;
  void open_existing(const StoreOptions& options, bool read_only);
  void open(const StoreOptions& options, bool read_only, bool create);
  void close() noexcept;

  std::filesystem::path directory_;
  rocksdb::Env* env_;
  std::shared_ptr<TableFiles> files_ = std::make_shared<TableFiles>(env_->GetFileSystem());
  std::unique_ptr<rocksdb::Env> db_env_ = rocksdb::NewCompositeEnv(files_);
  std::shared_ptr<const DirectoryLock> lock_;
  Kind kind_ = Kind::embedded;
  /// Of a worker's.
  Access access_ = Access::read;
  std::shared_ptr<Failures> failures_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  Catalog catalog_;
  std::optional<Placement> placement_;
};

}  // namespace tine::detail
