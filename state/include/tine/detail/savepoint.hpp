#pragma once

#include "tine/detail/committed.hpp"
#include "tine/detail/ledger.hpp"
#include "tine/detail/stored_files.hpp"

// A savepoint is a folder that never changes, and holds nothing of RocksDB's or of a layout:
//   SAVEPOINT  the format version (1 byte), a SavepointIndex, and the XXH3 of both (8 bytes)
//   rows-N     zstd frames, which together have blocks in order of shard, state and key. Each block
//   is its size
//              (8 bytes), its shard and state as varints, and then each row's key and stored value,
//              both sized.
//   output-N   a list of SavedOutput, for each slot that had any
namespace tine::detail {

/// One batch's rows that a sink was not known to have, in the bytes of Delta::outbox as sink 0.
struct SavedOutput {
  std::string sink;
  TxId txid = 0;
  std::uint64_t rows = 0;
  std::string outbox;

  BOOST_DESCRIBE_CLASS(SavedOutput, (), (sink, txid, rows, outbox), (), ())
};

struct SavedFile {
  std::uint64_t size = 0;
  /// XXH3.
  std::uint64_t checksum = 0;

  BOOST_DESCRIBE_CLASS(SavedFile, (), (size, checksum), (), ())
};

struct SavepointIndex {
  Catalog catalog;
  TxId txid = 0;
  Progress progress;
  /// The slots for which the job's sinks had cursors.
  std::uint32_t workers = 0;
  std::uint64_t rows = 0;
  /// By sink, the rows of output that it holds.
  std::map<std::string, std::uint64_t> undelivered;
  std::map<std::string, SavedFile> files;
  /// The files of rows, in order. The identity of each is the 128-bit XXH3 of its blocks.
  std::vector<StoredFile> pieces;

  static constexpr std::size_t kMembersInFormat1 = 7;
  BOOST_DESCRIBE_CLASS(SavepointIndex, (),
                       (catalog, txid, progress, workers, rows, undelivered, files, pieces), (), ())
};

/// Of all the files that it names.
std::uint64_t bytes_of(const SavepointIndex& index);

class Savepoint;

struct SavepointTarget {
  /// New or empty.
  Location folder;
  /// One beside it, whose pieces it names where its rows are the same.
  const Savepoint* previous = nullptr;
  /// These write nothing until `release_sinks`, and have had no txid above `least_txid`. The
  /// savepoint holds all the output that they lack.
  std::set<std::string> held_sinks;
  TxId least_txid = 0;
  std::function<void()> release_sinks;
};

/// `output` gives each slot's, in txid order for each sink. `check_time` may throw.
SavepointIndex write_savepoint(const SavepointTarget& target, const Committed& committed,
                               std::uint32_t workers,
                               const std::function<std::vector<SavedOutput>(std::uint32_t)>& output,
                               const std::function<void()>& check_time);

/// A savepoint, for reading. Every failure names it.
class Savepoint {
 public:
  /// Reads only the index.
  explicit Savepoint(const Location& folder);
  Savepoint(const Location& folder, std::string_view manifest);

  const Location& folder() const { return files_.folder(); }
  const FileReader& files() const { return files_; }
  const SavepointIndex& index() const { return index_; }

  /// Checks every byte. Call it before `output` or a restore.
  void verify() const;
  std::vector<SavedOutput> output(std::uint32_t slot) const;

  /// The catalog of a job that starts from it, with that UUID or a random one.
  Catalog new_catalog(const std::string& uuid) const;
  /// Whether that is such a job's.
  bool is_origin_of(const Catalog& catalog) const;

  /// Makes an embedded job's data directory, which is of no use to a job until `before_complete`
  /// has returned. `catalog` comes of `new_catalog`. A restore that was cut short is made again,
  /// with the same UUID. If it `replaces` a job that is there, that one is deleted.
  void restore_directory(const std::filesystem::path& data, Catalog catalog,
                         const LedgerEntry& entry, bool replaces,
                         const std::function<void(const Catalog&)>& before_complete) const;
  /// Makes a snapshot that has every shard, as slot 0 of 1 in layout 0. It replaces the
  /// local folder `scratch` meanwhile. Throws Retry if `cancelled`.
  void restore_snapshot(const Catalog& catalog, const Location& to,
                        const std::filesystem::path& scratch, const Cancelled& cancelled) const;
  void for_each_block(const std::function<void(std::string_view)>& visit) const;

  [[noreturn]] void refuse(std::string_view why) const;

 private:
  [[noreturn]] void throw_damaged(std::string_view what) const;

  void read(const StoredFile& file, const TakeBytes& take) const;

  FileReader files_;
  SavepointIndex index_;
};

}  // namespace tine::detail
