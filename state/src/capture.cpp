// Writing a snapshot.
#include <fmt/core.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/unique_id.h>
#include <rocksdb/version.h>

#include <deque>

#include "snapshot.hpp"
#include "tine/detail/checksummed.hpp"

namespace tine::detail {
namespace {

/// Snapshots share files within their layout: EPOCH/SNAPSHOT.
constexpr int kSharingDepth = 2;

/// Keeps compactions from deleting the files that they replace.
class KeptFiles {
 public:
  explicit KeptFiles(const Database& database) : db_(database.db()) {
    database.check(db_.DisableFileDeletions());
  }
  KeptFiles(const KeptFiles&) = delete;
  KeptFiles& operator=(const KeptFiles&) = delete;
  ~KeptFiles() {
#if ROCKSDB_MAJOR >= 9
    db_.EnableFileDeletions().PermitUncheckedError();
#else
    db_.EnableFileDeletions(/*force=*/false).PermitUncheckedError();
#endif
  }

 private:
  rocksdb::DB& db_;
};

/// A file that stays even after a compaction has replaced it.
class HeldFile {
 public:
  HeldFile(TableFiles& files, rocksdb::LiveFileStorageInfo file)
      : live(std::move(file)), files_(files) {
    files_.pin(live.relative_filename);
  }
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;
  ~HeldFile() { files_.release(live.relative_filename); }

  std::filesystem::path path() const { return live.directory + "/" + live.relative_filename; }

  const rocksdb::LiveFileStorageInfo live;

 private:
  TableFiles& files_;
};

class CapturedTables final : public Capture {
 public:
  CapturedTables(std::shared_ptr<const Database> database, TxId txid)
      : database_(std::move(database)), txid_(txid) {
    const KeptFiles kept(*database_);
    // This flushes, so the write-ahead log holds nothing that a snapshot needs.
    std::vector<rocksdb::LiveFileStorageInfo> files;
    database_->check(database_->db().GetLiveFilesStorageInfo({}, &files));
    for (auto& live : files) {
      if (live.file_type != rocksdb::kWalFile && live.file_type != rocksdb::kOptionsFile)
        files_.emplace_back(database_->files(), std::move(live));
    }
  }

  TxId txid() const override { return txid_; }

  std::exception_ptr write(const Location& to, const Location& previous) const override try {
    FileWriter writer(to, kSnapshotTables, kSharingDepth);
    if (const auto earlier = usable_snapshot(previous))
      writer.may_share(earlier->files(), earlier->index().files);
    SnapshotIndex index{database_->catalog(), database_->placement().value(), txid_};
    for (const HeldFile& file : files_) index.files.push_back(add(file, writer, to));
    writer.finish(kSnapshotIndexFile, with_checksum(Database::versioned(index)));
    return nullptr;
  } catch (const Damaged&) {
    return std::current_exception();
  } catch (const Error& failure) {
    throw StorageFailure(
        fmt::format("cannot write the snapshot {}: {}", to.string(), failure.what()));
  }

 private:
  StoredFile add(const HeldFile& file, FileWriter& writer, const Location& to) const {
    const rocksdb::LiveFileStorageInfo& live = file.live;
    std::string identity;
    if (live.file_type == rocksdb::kTableFile) {
      rocksdb::SstFileReader table{rocksdb::Options()};
      database_->check(table.Open(file.path()));
      database_->check(
          rocksdb::GetUniqueIdFromTableProperties(*table.GetTableProperties(), &identity));
      if (const auto same = writer.shared(identity); same && same->name == live.relative_filename)
        return *same;
      // Damage must not spread to the copy that would mend it.
      database_->check(table.VerifyChecksum());
    }
    return writer.add(live.relative_filename, identity, [&](const TakeBytes& take) {
      if (!live.replacement_contents.empty()) return take(live.replacement_contents);
      // RocksDB's own manifest goes on growing.
      std::uint64_t left = live.size;
      Location(file.path()).until(to.cancelled()).read([&](std::string_view bytes) {
        bytes = bytes.substr(0, left);
        left -= bytes.size();
        take(bytes);
      });
      if (left > 0) database_->throw_damaged(live.relative_filename + " ends early");
    });
  }

  std::shared_ptr<const Database> database_;
  TxId txid_;
  std::deque<HeldFile> files_;
};

}  // namespace

std::unique_ptr<Capture> capture_tables(std::shared_ptr<const Database> database, TxId txid) {
  return std::make_unique<CapturedTables>(std::move(database), txid);
}

}  // namespace tine::detail
