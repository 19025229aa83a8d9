#pragma once

#include <functional>

#include "database.hpp"

// A snapshot is a directory that never changes:
//   db/        RocksDB's files, with no write-ahead log
//   SNAPSHOT   the format version (1 byte), a SnapshotIndex, and the XXH3 of both (8 bytes)
namespace tine::detail {

struct SnapshotFile {
  std::string name;
  std::uint64_t size = 0;
  /// XXH3.
  std::uint64_t checksum = 0;
  /// Of a table file: RocksDB's id for it, which unlike its name no other file anywhere has.
  std::string identity;

  BOOST_DESCRIBE_CLASS(SnapshotFile, (), (name, size, checksum, identity), (), ())
};

struct SnapshotIndex {
  Catalog catalog;
  Placement placement;
  TxId txid = 0;
  std::vector<SnapshotFile> files;

  BOOST_DESCRIBE_CLASS(SnapshotIndex, (), (catalog, placement, txid, files), (), ())
};

struct ShardRange {
  std::uint32_t first = 0;
  std::uint32_t end = 0;
};

/// Those for which `owner_of` is the placement's slot.
inline ShardRange shards_of(Placement placement, std::uint32_t shards) {
  const auto first_of = [&](std::uint32_t slot) {
    return (slot * shards + placement.workers - 1) / placement.workers;
  };
  return {first_of(placement.slot), first_of(placement.slot + 1)};
}

using Cancelled = std::function<bool()>;

/// See Store::snapshot. The tables are at `txid`, and no checkpoint may be under way.
void write_snapshot(const Database& database, TxId txid, const std::filesystem::path& to,
                    const std::filesystem::path& previous, const Cancelled& cancelled);

/// A snapshot, for reading. Every failure names it.
class StoredSnapshot {
 public:
  explicit StoredSnapshot(std::filesystem::path directory);

  const std::filesystem::path& directory() const { return directory_; }
  const SnapshotIndex& index() const { return index_; }

  /// Checks all but the contents of table files, whose blocks RocksDB checks as it reads them.
  void check_files(const Cancelled& cancelled) const;
  /// Reads and checks every byte.
  void check_contents(const Cancelled& cancelled) const;
  /// Checks each file as it copies it into `folder`, synced.
  void copy_files(const std::filesystem::path& folder, const Cancelled& cancelled) const;

  [[noreturn]] void refuse(std::string_view why) const;

 private:
  std::filesystem::path checked_path(const SnapshotFile& file) const;
  void read_file(const SnapshotFile& file, const std::filesystem::path& copy,
                 const Cancelled& cancelled) const;
  [[noreturn]] void throw_damaged(std::string_view what) const;

  std::filesystem::path directory_;
  SnapshotIndex index_;
};

}  // namespace tine::detail
