#include "database.hpp"

#include <fmt/core.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <cerrno>
#include <charconv>
#include <fstream>
#include <mutex>
#include <system_error>

#include "embedded_log.hpp"
#include "files.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

constexpr std::string_view kFormatPrefix = "tine data directory, format ";
constexpr std::string_view kPlacementKey = "placement";

std::string too_new(unsigned format, unsigned latest = kFormatVersion) {
  return fmt::format(
      "it has format {}, newer than this program's {}; run it with the newer Tine that wrote it",
      format, latest);
}

/// RocksDB's own log file aborts the process when the disk fills, in builds with assertions. What
/// matters in it also comes back as a status.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::FATAL_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions database_options(rocksdb::Env* env, bool create) {
  rocksdb::DBOptions options;
  options.env = env;
  options.create_if_missing = options.create_missing_column_families = create;
  // A power cut can leave zeros in the write-ahead log's last records, which stricter modes refuse.
  // This one takes any damage there for its end, and EmbeddedLog checks what that may have lost.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.max_bgerror_resume_count = 0;
  options.allow_fallocate = false;
  options.bytes_per_sync = kWriteBackBytes;
  options.info_log = std::make_shared<NoLog>();
  options.max_manifest_file_size = std::size_t{4} << 20;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  // A second compaction takes the newest files while one of the whole state goes on.
  options.max_background_jobs = 3;
  options.max_open_files = 512;
  options.max_file_opening_threads = 1;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> family_options(const StoreOptions& store,
                                                            bool is_loaded) {
  rocksdb::BlockBasedTableOptions blocks;
  blocks.block_cache = rocksdb::NewLRUCache(store.block_cache_bytes, 2, false, 0.8);
  blocks.cache_index_and_filter_blocks = true;
  blocks.checksum = rocksdb::kXXH3;
  // A newer RocksDB would write tables that a build on Debian 12 cannot read.
  blocks.format_version = 5;

  rocksdb::ColumnFamilyOptions meta;
  meta.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  meta.write_buffer_size = std::size_t{1} << 20;
  meta.compression = rocksdb::kNoCompression;

  // It is written only by ingesting sorted files.
  rocksdb::ColumnFamilyOptions tables = meta;
  blocks.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  blocks.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  blocks.partition_filters = true;
  // Only checkpoints have whole filters and indexes, which must never be read again for each key.
  blocks.metadata_cache_options.unpartitioned_pinning = rocksdb::PinningTier::kAll;
  tables.table_factory.reset(rocksdb::NewBlockBasedTableFactory(blocks));
  // Each checkpoint spans all keys, so levels would rewrite the old rows for every few of them.
  // But only levels keep a restore's files, which do not overlap, as one sorted run.
  if (!is_loaded) tables.compaction_style = rocksdb::kCompactionStyleUniversal;
  // The default from RocksDB 8.4 on would rewrite a restored snapshot's files as they are opened.
  tables.level_compaction_dynamic_level_bytes = false;
  tables.compaction_options_universal.min_merge_width = 4;
  tables.level0_file_num_compaction_trigger = kCompactedCheckpoints;
  // Checkpoints pace themselves, and these would hold up only the small writes of `meta`.
  tables.level0_slowdown_writes_trigger = tables.level0_stop_writes_trigger = 1000;
  tables.soft_pending_compaction_bytes_limit = tables.hard_pending_compaction_bytes_limit = 0;

  return {{rocksdb::kDefaultColumnFamilyName, meta}, {"tables", tables}};
}

}  // namespace

/// A failed write may have landed, so only reopening may go on from it.
class Database::Failures final : public rocksdb::EventListener {
 public:
  rocksdb::Status first() const {
    const std::lock_guard lock(mutex_);
    return first_;
  }
  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* error) override {
    const std::lock_guard lock(mutex_);
    if (first_.ok()) first_ = *error;
  }

  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* resume) override {
    *resume = false;
  }

 private:
  mutable std::mutex mutex_;
  rocksdb::Status first_;
};

Database::Database(std::filesystem::path directory, const Catalog& wanted,
                   const StoreOptions& options)
    : directory_(std::move(directory)),
      env_(options.env != nullptr ? options.env : rocksdb::Env::Default()),
      lock_(std::make_shared<DirectoryLock>(directory_, false)) {
  check_fit_for_embedded(directory_, false);
  const bool complete = is_complete();
  try {
    open(options, false, !complete);
    const auto stored = read<Catalog>(meta(), kCatalogKey);
    if (!stored && complete) throw_damaged("its catalog is missing");
    const Progress progress = complete ? EmbeddedLog(*this, 0).decided().progress : Progress();
    std::vector<std::string> notes;
    try {
      catalog_ = reconciled(stored ? *stored : first_catalog(wanted), wanted, progress, &notes);
    } catch (const Error& misfit) {
      refuse_directory(directory_, misfit.what());
    }
    for (const std::string& note : notes) log_info(note);
    if (!stored || encoded(*stored) != encoded(catalog_)) write_meta(kCatalogKey, catalog_, true);
    if (!complete) mark_complete();
  } catch (...) {
    close();
    throw;
  }
}

Database::Database(std::filesystem::path directory, std::shared_ptr<const DirectoryLock> lock)
    : directory_(std::move(directory)),
      env_(rocksdb::Env::Default()),
      lock_(std::move(lock)),
      kind_(is_worker_directory(directory_) ? Kind::worker : Kind::embedded) {
  if (!is_complete()) {
    if (kind_ == Kind::embedded) check_fit_for_embedded(directory_, true);
    refuse_directory(directory_, "no job has run in it; check --data");
  }
  open_existing({}, true);
}

Database::Database(std::filesystem::path directory, std::shared_ptr<const DirectoryLock> lock,
                   Access access, const StoreOptions& options)
    : directory_(std::move(directory)),
      env_(options.env != nullptr ? options.env : rocksdb::Env::Default()),
      lock_(std::move(lock)),
      kind_(Kind::worker),
      access_(access) {
  if (access == Access::create) {
    open(options, false, true);
    return;
  }
  if (!is_complete()) refuse_directory(directory_, "no state has been restored into it");
  open_existing(options, access == Access::read);
}

Database::Database(OfSnapshot /*unused*/, std::filesystem::path directory)
    : directory_(std::move(directory)), env_(rocksdb::Env::Default()), kind_(Kind::snapshot) {
  open_existing({}, true);
}

void Database::open_existing(const StoreOptions& options, bool read_only) try {
  open(options, read_only, false);
  const auto stored = read<Catalog>(meta(), kCatalogKey);
  if (!stored) throw_damaged("its catalog is missing");
  catalog_ = *stored;
  if (kind_ == Kind::embedded && catalog_.before) {
    catalog_ = in_force(*stored, EmbeddedLog(*this, 0).decided().progress);
  }
  placement_ = read<Placement>(meta(), kPlacementKey);
  if (kind_ != Kind::embedded && !placement_) throw_damaged("its placement is missing");
} catch (...) {
  close();
  throw;
}

void Database::assign(const Catalog& catalog, std::optional<Placement> placement) {
  if (placement_ == placement && encoded(catalog) == encoded(catalog_)) return;
  rocksdb::WriteBatch batch;
  check(batch.Put(meta(), kCatalogKey, versioned(catalog)));
  if (placement) check(batch.Put(meta(), kPlacementKey, versioned(*placement)));
  write(batch, true);
  catalog_ = catalog;
  placement_ = placement;
}

Database::~Database() { close(); }

void Database::close() noexcept {
  if (!db_) return;
  for (auto* family : families_) db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  db_.reset();
}

/// The format file is written last, so a first run that was killed can be made again, while a
/// directory that has lost its database is never taken for a new one.
bool Database::is_complete() const {
  const std::string path = directory_ / kFormatFile;
  if (env_->FileExists(path).IsNotFound()) return false;
  std::string text;
  check(rocksdb::ReadFileToString(env_, path, &text));
  unsigned format = 0;
  if (text.starts_with(kFormatPrefix)) {
    std::from_chars(text.data() + kFormatPrefix.size(), text.data() + text.size(), format);
  }
  if (format == 0) throw_damaged("its FORMAT file names no format");
  if (format > kFormatVersion) throw StorageFailure(refusal(too_new(format)));
  return true;
}

void Database::mark_complete() const {
  const std::string path = directory_ / kFormatFile;
  check(rocksdb::WriteStringToFile(env_, fmt::format("{}{}\n", kFormatPrefix, kFormatVersion),
                                   path + ".new", true));
  check(env_->RenameFile(path + ".new", path));
  sync_directory(directory_);
}

void Database::sync_directory(const std::string& path) const {
  std::unique_ptr<rocksdb::Directory> folder;
  check(env_->NewDirectory(path, &folder));
  check(folder->Fsync());
}

void Database::open(const StoreOptions& options, bool read_only, bool create) {
  const std::string path = directory_ / "db";
  if (!create && env_->FileExists(path + "/CURRENT").IsNotFound()) {
    throw_damaged("db/CURRENT is missing");
  }
  rocksdb::DBOptions settings = database_options(db_env_.get(), create);
  failures_ = std::make_shared<Failures>();
  settings.listeners.push_back(failures_);
  const auto families = family_options(options, access_ == Access::create);
  std::conditional_t<(ROCKSDB_MAJOR >= 11), std::unique_ptr<rocksdb::DB>, rocksdb::DB*> opened{};
  const rocksdb::Status status =
      read_only ? rocksdb::DB::OpenForReadOnly(settings, path, families, &families_, &opened)
                : rocksdb::DB::Open(settings, path, families, &families_, &opened);
  db_ = std::unique_ptr<rocksdb::DB>(std::move(opened));
  if (status.IsPathNotFound() || status.IsInvalidArgument()) throw_damaged(status.ToString());
  check(status);
}

void Database::check(const rocksdb::Status& status) const {
  if (status.ok()) return;
  if (status.IsCorruption()) throw_damaged(status.ToString());
  if (kind_ == Kind::snapshot) throw StorageFailure(refusal(status.ToString()));
  // RocksDB 11 keeps only the text of a failure to write its options file.
  const bool full =
      status.IsNoSpace() || status.ToString().ends_with(std::generic_category().message(ENOSPC));
  refuse_directory(
      directory_,
      fmt::format("{} ({}). All that was committed is intact: {}, then run again",
                  full ? "the disk is full" : "the disk failed", status.ToString(),
                  full ? "free some space" : "check its space, limits and permissions"));
}

void Database::check_background() const { check(failures_->first()); }

std::string Database::refusal(std::string_view why) const {
  return fmt::format("cannot use the {} {}: {}",
                     kind_ == Kind::snapshot ? "snapshot" : "data directory", directory_.string(),
                     why);
}

void Database::throw_damaged(std::string_view what) const {
  std::string_view way_on = "restore it from a backup";
  if (kind_ == Kind::worker) {
    way_on = "once it is emptied, the worker restores its shards";
    if (access_ == Access::write && std::ofstream(directory_ / kDamagedFile)) {
      way_on = "start the worker again, and it restores its shards";
    }
  }
  throw Damaged(refusal(
      fmt::format("it is damaged ({}); {}{}", what, way_on,
                  kind_ == Kind::embedded ? ", or start over with a new --data directory" : "")));
}

std::string_view Database::unversioned(std::string_view stored, std::uint8_t latest) const {
  const unsigned format = stored.empty() ? 0 : static_cast<std::uint8_t>(stored.front());
  if (format == 0) throw_damaged("a value names no format");
  if (format > latest) throw StorageFailure(refusal(too_new(format, latest)));
  return stored.substr(1);
}

void Database::write(rocksdb::WriteBatch& batch, bool sync) const {
  rocksdb::WriteOptions options;
  options.sync = sync;
  check(db_->Write(options, &batch));
}

}  // namespace tine::detail
