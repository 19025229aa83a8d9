#include "snapshot.hpp"

#include <fmt/core.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/unique_id.h>
#include <rocksdb/version.h>

#include <algorithm>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "files.hpp"
#include "index_checks.hpp"
#include "tine/detail/checksummed.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexFile = "SNAPSHOT";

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

/// Fills a new directory with a snapshot.
class SnapshotWriter {
 public:
  SnapshotWriter(const Database& database, const fs::path& directory, const fs::path& previous,
                 const Cancelled& cancelled)
      : database_(database), directory_(directory), previous_(previous), cancelled_(cancelled) {
    try {
      if (!previous.empty()) reusable_ = StoredSnapshot(previous).index().files;
    } catch (const Error&) {
      reusable_.clear();  // It would only have saved some copying.
    }
    sample_reusable();
  }

  void write(TxId txid) const {
    SnapshotIndex index{database_.catalog(), database_.placement().value(), txid};
    create_synced_folders(directory_ / "db");
    const KeptFiles kept(database_);
    // This flushes, so the write-ahead log holds nothing that a snapshot needs.
    std::vector<rocksdb::LiveFileStorageInfo> files;
    database_.check(database_.db().GetLiveFilesStorageInfo({}, &files));
    for (const auto& live : files) {
      if (live.file_type == rocksdb::kWalFile || live.file_type == rocksdb::kOptionsFile) continue;
      index.files.push_back(add(live));
    }
    sync_folder(directory_ / "db");
    write_synced_file(directory_ / kIndexFile, with_checksum(Database::versioned(index)));
    sync_folder(directory_);
  }

 private:
  /// Damage in a file that is linked to would pass from each snapshot to the next. Reading them all
  /// each time would hold up checkpoints, so one is read, and all are copied anew if it is unsound.
  void sample_reusable() {
    std::erase_if(reusable_, [](const SnapshotFile& file) { return file.identity.empty(); });
    if (reusable_.empty()) return;
    const SnapshotFile file = reusable_[stable_hash(previous_.string()) % reusable_.size()];
    const fs::path path = previous_ / "db" / file.name;
    try {
      if (checksum_file(path, file.size, {}, cancelled_) == file.checksum) return;
    } catch (const StorageFailure&) {
      // That is damage too.
    }
    log_warning(fmt::format(
        "{} is missing or damaged, so the next snapshot copies every file; check that storage",
        path.string()));
    reusable_.clear();
  }

  SnapshotFile add(const rocksdb::LiveFileStorageInfo& live) const {
    SnapshotFile file{.name = live.relative_filename, .size = live.size};
    const fs::path from = fs::path(live.directory) / file.name;
    const fs::path to = directory_ / "db" / file.name;
    if (!live.replacement_contents.empty()) {
      write_synced_file(to, live.replacement_contents);
      file.checksum = stable_hash(live.replacement_contents);
      return file;
    }
    if (live.file_type == rocksdb::kTableFile) {
      rocksdb::SstFileReader table{rocksdb::Options()};
      database_.check(table.Open(from));
      database_.check(
          rocksdb::GetUniqueIdFromTableProperties(*table.GetTableProperties(), &file.identity));
      if (link(file, to)) return file;
      // Damage must not spread to the copy that would mend it.
      database_.check(table.VerifyChecksum());
    }
    file.checksum = checksum_file(from, file.size, to, cancelled_);
    return file;
  }

  bool link(SnapshotFile& file, const fs::path& to) const {
    const auto same = std::ranges::find(reusable_, file.identity, &SnapshotFile::identity);
    if (same == reusable_.end()) return false;
    const fs::path from = previous_ / "db" / same->name;
    std::error_code error;
    if (fs::file_size(from, error) != file.size) return false;
    fs::create_hard_link(from, to, error);
    file.checksum = same->checksum;
    return !error;
  }

  const Database& database_;
  const fs::path& directory_;
  const fs::path& previous_;
  const Cancelled& cancelled_;
  std::vector<SnapshotFile> reusable_;
};

}  // namespace

void write_snapshot(const Database& database, TxId txid, const fs::path& to,
                    const fs::path& previous, const Cancelled& cancelled) {
  // A former owner of the slot may be writing the same snapshot.
  const fs::path partial =
      to.string() + ".partial-" + to_string(boost::uuids::random_generator()());
  std::error_code ignored;
  try {
    if (!fs::exists(to, ignored)) {
      SnapshotWriter(database, partial, previous, cancelled).write(txid);
      std::error_code error;
      fs::rename(partial, to, error);
      if (error && !fs::exists(to, ignored)) throw StorageFailure(error.message());
      fs::remove_all(partial, ignored);
    }
    sync_folder(fs::absolute(to).parent_path());
  } catch (const Error& failure) {
    fs::remove_all(partial, ignored);
    throw StorageFailure(
        fmt::format("cannot write the snapshot {}: {}", to.string(), failure.what()));
  } catch (...) {
    fs::remove_all(partial, ignored);
    throw;
  }
}

StoredSnapshot::StoredSnapshot(fs::path directory) : directory_(std::move(directory)) {
  std::error_code error;
  if (!fs::exists(directory_, error) && !error) {
    refuse(
        "it is missing; check that --snapshots names the same shared directory for every process");
  }
  std::string bytes;
  if (const auto status =
          rocksdb::ReadFileToString(rocksdb::Env::Default(), directory_ / kIndexFile, &bytes);
      !status.ok()) {
    refuse(status.ToString());
  }
  const std::string_view body = without_checksum(bytes).value_or("");
  if (body.empty()) throw_damaged("its SNAPSHOT file fails its checksum");
  const auto format = static_cast<std::uint8_t>(body.front());
  if (format == 0 || format > kFormatOf<SnapshotIndex>) {
    refuse(fmt::format("it has format {}, and this program reads {}; run the Tine that wrote it",
                       format, kFormatOf<SnapshotIndex>));
  }
  try {
    index_ = decoded<SnapshotIndex>(body.substr(1), format);
    check_index(index_);
  } catch (const StorageFailure& failure) {
    refuse(fmt::format("its SNAPSHOT file is not one that Tine wrote ({})", failure.what()));
  }
}

void StoredSnapshot::check_files(const Cancelled& cancelled) const {
  for (const SnapshotFile& file : index_.files) {
    checked_path(file);
    if (file.identity.empty()) read_file(file, {}, cancelled);
  }
}

void StoredSnapshot::check_contents(const Cancelled& cancelled) const {
  for (const SnapshotFile& file : index_.files) read_file(file, {}, cancelled);
}

void StoredSnapshot::copy_files(const fs::path& folder, const Cancelled& cancelled) const {
  create_synced_folders(folder);
  for (const SnapshotFile& file : index_.files) read_file(file, folder / file.name, cancelled);
  sync_folder(folder);
}

fs::path StoredSnapshot::checked_path(const SnapshotFile& file) const {
  fs::path path = directory_ / "db" / file.name;
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) throw_damaged(fmt::format("db/{}: {}", file.name, error.message()));
  if (size != file.size) {
    throw_damaged(fmt::format("db/{} has {} bytes, not {}", file.name, size, file.size));
  }
  return path;
}

void StoredSnapshot::read_file(const SnapshotFile& file, const fs::path& copy,
                               const Cancelled& cancelled) const {
  const fs::path path = checked_path(file);
  std::uint64_t checksum = 0;
  try {
    checksum = checksum_file(path, file.size, copy, cancelled);
  } catch (const StorageFailure& failure) {
    throw StorageFailure(
        fmt::format("cannot load the snapshot {}: {}", directory_.string(), failure.what()));
  }
  if (checksum != file.checksum) throw_damaged(fmt::format("db/{} fails its checksum", file.name));
}

void StoredSnapshot::refuse(std::string_view why) const {
  throw StorageFailure(fmt::format("cannot use the snapshot {}: {}", directory_.string(), why));
}

void StoredSnapshot::throw_damaged(std::string_view what) const {
  refuse(fmt::format("it is damaged ({}); restore it from a backup", what));
}

}  // namespace tine::detail
