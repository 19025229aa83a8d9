#include "embedded_log.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tine::detail {
namespace {

/// It exists once the log does, which tells a lost log from a new one.
constexpr std::string_view kTrimmedKey = "trimmed";
constexpr std::string_view kDecidedKey = "decided";
constexpr TxId kNoDeltas = ~TxId{0};
/// A file grows to this many times its first frame, which has every partition.
constexpr std::size_t kLeastFill = 4;

/// The end of a frame that was synced, so a log that ends before it was cut, and not torn by a
/// crash. It is not synced itself.
struct SyncedEnd {
  TxId txid = 0;
  TxId segment_first = 0;
  Epoch segment_epoch = 0;
  std::uint64_t bytes = 0;
};
BOOST_DESCRIBE_STRUCT(SyncedEnd, (), (txid, segment_first, segment_epoch, bytes))

}  // namespace

EmbeddedLog::EmbeddedLog(const Database& database, std::size_t segment_bytes)
    : database_(database), segment_bytes_(segment_bytes) {
  std::vector<std::string> files;
  if (const auto status = database.env().GetChildren(log_directory(database), &files);
      !status.IsNotFound()) {
    database.check(status);
  }
  for (const std::string& file : files) {
    if (const auto name = parse_segment_name(file)) segments_.push_back(*name);
  }
  std::sort(segments_.begin(), segments_.end());

  // A crash may have cut short the first frame of the newest files.
  for (auto name = segments_.rbegin(); name != segments_.rend(); ++name) {
    std::optional<LedgerEntry> last = read_segment(database, *name, kNoDeltas, {});
    if (!last) continue;
    decided_ = std::move(*last);
    break;
  }
  check_against_database();
  entry_bytes_ = encoded(decided_).size();
  if (segments_.empty()) return;
  if (segments_.back().first > decided_.txid + 1) {
    database.throw_damaged(fmt::format("its log has lost txid {}", decided_.txid + 1));
  }
  for (const SegmentName& name : segments_) decided_.epoch = std::max(decided_.epoch, name.epoch);
}

/// Each takes a file that ends early for a write that never finished, so only the other can tell.
void EmbeddedLog::check_against_database() const {
  if (decided_.epoch == 0 && database_.read<TxId>(database_.meta(), kTrimmedKey)) {
    database_.throw_damaged("its log is missing");
  }
  const auto end = database_.read<SyncedEnd>(database_.meta(), kDecidedKey).value_or(SyncedEnd{});
  if (end.txid > decided_.txid) {
    database_.throw_damaged(fmt::format("its log has lost txid {}", decided_.txid + 1));
  }
  // A frame with no new txid may still say where the sources start.
  const std::string last = segment_path(database_, {end.segment_first, end.segment_epoch});
  if (std::uint64_t size = 0; database_.env().GetFileSize(last, &size).ok() && size < end.bytes) {
    database_.throw_damaged("its log was cut short");
  }
  const auto catalog = database_.read<Catalog>(database_.meta(), kCatalogKey);
  if (catalog && catalog->version < decided_.progress.catalog.version) {
    database_.throw_damaged("its catalog has lost an upgrade");
  }
}

void EmbeddedLog::create(const Database& database, const LedgerEntry& entry) {
  EmbeddedLog log(database, 0);
  log.decided_ = entry;
  log.raise_epoch();
  log.trim(entry.txid);
}

TxId EmbeddedLog::trimmed() const {
  return database_.read<TxId>(database_.meta(), kTrimmedKey).value_or(0);
}

LedgerEntry EmbeddedLog::raise_epoch() {
  ++decided_.epoch;
  appended_.clear();
  if (file_) {
    file_bytes_ += write_frame(database_, *file_, decided_, decided_.progress, {}).all;
    return decided_;
  }

  // The process before may have died between writing its last frame and syncing it. That frame now
  // counts as decided, so it must not be lost any more.
  if (!segments_.empty()) {
    std::unique_ptr<rocksdb::WritableFile> last;
    database_.check(
        database_.env().ReopenWritableFile(segment_path(database_, segments_.back()), &last, {}));
    database_.check(last->Sync());
  }
  database_.check(database_.env().CreateDirIfMissing(log_directory(database_)));
  begin_segment();
  // Starts that committed nothing leave no file behind.
  while (segments_.size() > 1 && segments_.end()[-2].first == segments_.back().first) {
    remove_segment(segments_.size() - 2);
  }
  if (!database_.read<TxId>(database_.meta(), kTrimmedKey)) {
    database_.sync_directory(database_.directory());
    database_.write_meta(kTrimmedKey, TxId{0}, true);
  }
  return decided_;
}

void EmbeddedLog::begin_segment() {
  segment_ = {decided_.txid + 1, decided_.epoch};
  rocksdb::EnvOptions options;
  options.allow_fallocate = false;
  options.use_mmap_writes = false;
  database_.check(
      database_.env().NewWritableFile(segment_path(database_, segment_), &file_, options));
  file_bytes_ = opening_bytes_ = write_frame(database_, *file_, decided_, {}, {}).all;
  database_.sync_directory(log_directory(database_));
  const std::lock_guard lock(mutex_);
  segments_.push_back(segment_);
}

void EmbeddedLog::remove_segment(std::size_t index) {
  const std::lock_guard lock(mutex_);
  database_.check(
      database_.files().DeleteFile(segment_path(database_, segments_[index]), {}, nullptr));
  segments_.erase(segments_.begin() + static_cast<std::ptrdiff_t>(index));
}

void EmbeddedLog::append(Epoch epoch, const Delta& delta) {
  if (epoch != decided_.epoch) return;
  if (delta.txid != decided_.txid + appended_.size() + 1) {
    throw Error(fmt::format("txid {} was logged out of order", delta.txid));
  }
  appended_.push_back(delta);
}

void EmbeddedLog::decide(const LedgerEntry& entry) {
  if (!file_ || entry.epoch != decided_.epoch || entry.txid < decided_.txid ||
      entry.txid - decided_.txid > appended_.size()) {
    throw Error(
        fmt::format("cannot decide txid {} of epoch {}: the ledger is at txid {} of epoch {}",
                    entry.txid, entry.epoch, decided_.txid, decided_.epoch));
  }
  const bool is_full = file_bytes_ >= std::max(segment_bytes_, kLeastFill * opening_bytes_);
  if (is_full && decided_.txid >= segments_.back().first) begin_segment();
  const std::span deltas(appended_.data(), entry.txid - decided_.txid);
  const FrameSize written = write_frame(database_, *file_, entry, decided_.progress, deltas);
  file_bytes_ += written.all;
  appended_.erase(appended_.begin(), appended_.begin() + std::ssize(deltas));
  decided_ = entry;
  entry_bytes_ = written.of_entry;
  database_.write_meta(kDecidedKey,
                       SyncedEnd{entry.txid, segment_.first, segment_.epoch, file_bytes_}, false);
}

void EmbeddedLog::replay(TxId after, TxId through, const std::function<void(Delta)>& visit) {
  if (after > through) {
    database_.throw_damaged(
        fmt::format("its state is at txid {}, ahead of its ledger at {}", after, through));
  }
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index < segments_.size() && after < through; ++index) {
    if (index + 1 < segments_.size() && segments_[index + 1].first <= after + 1) continue;
    read_segment(database_, segments_[index], after, [&](Delta delta) {
      if (delta.txid != after + 1 || after == through) return;
      after = delta.txid;
      visit(std::move(delta));
    });
  }
  if (after < through) database_.throw_damaged(fmt::format("its log has lost txid {}", after + 1));
}

void EmbeddedLog::trim(TxId through) {
  // This also syncs what the sinks were noted to have, which no replay could restore from now on.
  if (through > trimmed()) database_.write_meta(kTrimmedKey, through, true);
  while (segments_.size() > 1 && segments_[1].first <= through + 1) remove_segment(0);
}

}  // namespace tine::detail
