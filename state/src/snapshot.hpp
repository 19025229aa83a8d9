#pragma once

#include "database.hpp"
#include "tine/detail/snapshots.hpp"
#include "tine/detail/stored_files.hpp"

// A snapshot is a folder that never changes:
//   db/       RocksDB's files, with no write-ahead log, but for those that an earlier one has
//   SNAPSHOT  the format version (1 byte), a SnapshotIndex, and the XXH3 of both (8 bytes)
namespace tine::detail {

struct SnapshotIndex {
  Catalog catalog;
  Placement placement;
  TxId txid = 0;
  /// A table file's identity is RocksDB's id for it.
  std::vector<StoredFile> files;

  BOOST_DESCRIBE_CLASS(SnapshotIndex, (), (catalog, placement, txid, files), (), ())
};

/// The tables are at `txid`, and no checkpoint may be under way.
std::unique_ptr<Capture> capture_tables(std::shared_ptr<const Database> database, TxId txid);

/// A snapshot, for reading. Every failure names it.
class StoredSnapshot {
 public:
  explicit StoredSnapshot(const Location& folder);

  const SnapshotIndex& index() const { return index_; }
  const FileReader& files() const { return files_; }

  void for_each_file(const std::function<void(const StoredFile&)>& visit) const;
  /// Checks each file as it copies it into `folder`, synced.
  void copy_files(const std::filesystem::path& folder) const;

  [[noreturn]] void refuse(std::string_view why) const;

 private:
  [[noreturn]] void throw_damaged(std::string_view what) const;

  FileReader files_;
  SnapshotIndex index_;
};

/// Nothing if it is missing or cannot be used.
std::optional<StoredSnapshot> usable_snapshot(const Location& folder);

inline const std::string kSnapshotIndexFile = "SNAPSHOT";
inline const std::string kSnapshotTables = "db/";

}  // namespace tine::detail
