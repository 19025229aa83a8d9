#include <fmt/format.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <mutex>

#include "open_file.hpp"
#include "output_lines.hpp"
#include "tine/detail/file.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/shard.hpp"
#include "tine/formats/json.hpp"

// Lines are synced first and the cursor second, so a crash can leave bytes beyond the cursor. The
// job then offers the same output again. The sink checks those bytes against it and carries on
// from where they end: it never truncates, and whoever follows the file sees no line twice.
//
// Each `open` raises the cursor's `writer`. Every write to either file locks the cursor and checks
// that number, so a former owner of the slot that wakes changes nothing. The lock is not held over
// syncs, where a process is most likely to be paused. One that is paused with it is waited for,
// since nothing could stop the write that it is about to make.
namespace tine::detail {
namespace {

namespace fs = std::filesystem;

struct CursorVersion {
  int version = 0;
};
BOOST_DESCRIBE_STRUCT(CursorVersion, (), (version))

struct Cursor {
  static constexpr int kVersion = 1;
  /// It is overwritten in place, which is atomic for what fits in one sector.
  static constexpr std::size_t kBytes = 256;

  int version = kVersion;
  /// A hash of the job's UUID, the sink's name and the slot.
  std::uint64_t owner = 0;
  std::optional<TxId> txid;
  std::uint64_t bytes = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t writer = 0;
  std::uint64_t checksum = 0;
};
BOOST_DESCRIBE_STRUCT(Cursor, (), (version, owner, txid, bytes, fingerprint, writer, checksum))

std::uint64_t checksum_of(Cursor cursor) {
  cursor.checksum = 0;
  return stable_hash(encoded(cursor));
}

fs::path path_of_slot(fs::path path, std::uint32_t slot) {
  if (slot == 0 || !path.has_filename()) return path;
  return path.replace_filename(
      fmt::format("{}.{}{}", path.stem().string(), slot, path.extension().string()));
}

class FileSink final : public Sink {
 public:
  FileSink(const fs::path& path, SinkOptions options, bool clustered)
      : path_(fs::absolute(path_of_slot(path, options.slot))),
        cursor_path_(path_.parent_path() / ("." + path_.filename().string() + ".tine-cursor")),
        options_(std::move(options)),
        clustered_(clustered),
        owner_(owner_for(options_.job_uuid)) {
    if (!path_.has_filename() || (fs::exists(path_) && !fs::is_regular_file(path_))) {
      throw Error(fmt::format("the output {} is not a plain file; name a file, or use stdout:",
                              path_.string()));
    }
  }

  bool takes_line_breaks() const override { return false; }

  std::optional<TxId> open() override {
    file_.reset();
    cursor_file_.reset();
    // If this fails, so does the open below, with a better message.
    std::error_code ignored;
    fs::create_directories(path_.parent_path(), ignored);
    OpenFile file = OpenFile::for_writing(path_);
    const bool locked =
        file.try_lock(clustered_ ? OpenFile::Lock::shared : OpenFile::Lock::exclusive);
    if ((!locked || file.size() > 0) && !fs::exists(cursor_path_)) refuse_foreign_file();

    cursor_file_.emplace(OpenFile::for_writing(cursor_path_));
    auto lock = lock_cursor();
    if (!file.in_place()) throw Retry(path_.string() + " was moved");
    std::optional<Cursor> saved = load_cursor(*cursor_file_);
    if (saved && is_inherited(*saved)) {
      inherit(file, *saved);
      saved->owner = owner_;
      saved->txid.reset();
    }
    const bool ours = saved && saved->owner == owner_;
    if (!ours && (!locked || file.size() > 0)) refuse_foreign_file();
    if (!locked) throw Retry(path_.string() + " is locked by an earlier run of this job");

    cursor_ = ours ? *saved : Cursor{.owner = owner_};
    ++cursor_.writer;
    if (cursor_.bytes > 0 && file.size() == 0) {
      log_warning(fmt::format("{} was moved away or emptied; it starts again with new output only",
                              path_.string()));
      cursor_.bytes = 0;
    }
    if (cursor_.bytes > 0 && file.fingerprint_up_to(cursor_.bytes) != cursor_.fingerprint) {
      refuse_changed_file(cursor_);
    }
    file_.emplace(std::move(file));
    save_cursor(std::move(lock));
    if (const auto directory = OpenFile::for_reading(path_.parent_path())) directory->sync();
    return cursor_.txid;
  }

  std::optional<TxId> peek_cursor() override {
    fs::path nearest = path_;
    while (!fs::exists(nearest)) nearest = nearest.parent_path();
    // The dot fails if what should be a directory is not.
    if (access((nearest == path_ ? nearest : nearest / ".").c_str(), W_OK) != 0)
      throw_file_error("write to", path_);
    // The cursor is read first, since a running job moves it last.
    const auto cursor_file = OpenFile::for_reading(cursor_path_);
    const std::optional<Cursor> saved = cursor_file ? load_cursor(*cursor_file) : std::nullopt;
    const bool ours = saved && saved->owner == owner_;
    if (const auto file = OpenFile::for_reading(path_); file && file->size() > 0) {
      if (!ours && !(saved && is_inherited(*saved))) refuse_foreign_file();
      if (saved->bytes > 0 && file->fingerprint_up_to(saved->bytes) != saved->fingerprint)
        refuse_changed_file(*saved);
    }
    return ours ? saved->txid : std::nullopt;
  }

  void write(std::span<const OutputBatch* const> batches) override {
    if (batches.empty()) return;
    const std::uint64_t size = file_->size();
    if (!file_->in_place() || size < cursor_.bytes) {
      throw Retry(path_.string() + " was moved or truncated");
    }
    std::uint64_t end = cursor_.bytes;
    write_lines(batches, options_, [&](std::string_view lines) {
      const auto lock = lock_as_writer();
      // A power cut leaves zeros where writes had not reached the disk.
      const std::string left = end < size ? file_->read(end, lines.size()) : std::string();
      if (!std::equal(left.begin(), left.end(), lines.begin(),
                      [](char old, char now) { return old == now || old == '\0'; })) {
        refuse_changed_file(cursor_);
      }
      file_->write(end, lines);
      end += lines.size();
    });
    file_->sync();
    cursor_.txid = batches.back()->txid();
    cursor_.bytes = end;
    save_cursor(lock_as_writer());
  }

 private:
  using CursorLock = std::unique_lock<const OpenFile>;

  std::uint64_t owner_for(const std::string& job_uuid) const {
    const auto name = fmt::format("{}/{}/{}", job_uuid, options_.slot, options_.name);
    return XXH3_64bits(name.data(), name.size());
  }

  bool is_inherited(const Cursor& cursor) const {
    return std::ranges::any_of(options_.former_jobs, [&](const auto& former) {
      return owner_for(former.first) == cursor.owner;
    });
  }

  /// A restored job appends to the former job's file, once that has stopped between two writes.
  void inherit(const OpenFile& file, const Cursor& saved) const {
    if (!file.try_lock(OpenFile::Lock::exclusive)) {
      throw Retry(path_.string() +
                  " is in use by the job that this one was restored from; stop that job, or "
                  "choose another path");
    }
    if (clustered_ && !file.try_lock(OpenFile::Lock::shared))
      throw Retry(path_.string() + " is locked");
    if (file.size() <= saved.bytes) return;
    throw Error(fmt::format(
        "the job that this one was restored from ended in the middle of a write to {}; cut the "
        "file to {} bytes, or move it away",
        path_.string(), saved.bytes));
  }

  CursorLock lock_cursor() const {
    CursorLock lock(*cursor_file_, std::try_to_lock);
    if (lock) return lock;
    throw Retry(
        fmt::format("another process of this job is in the middle of a write to {}; if it is "
                    "paused, resume or kill it",
                    path_.string()));
  }

  CursorLock lock_as_writer() const {
    CursorLock lock = lock_cursor();
    const std::optional<Cursor> saved = load_cursor(*cursor_file_);
    if (saved && saved->owner == owner_ && saved->writer == cursor_.writer) return lock;
    throw Retry("another process has taken over " + path_.string());
  }

  std::optional<Cursor> load_cursor(const OpenFile& from) const {
    const std::string text = from.read(0, 4096);
    if (text.empty()) return std::nullopt;
    std::optional<Cursor> cursor;
    try {
      JsonParser parser;
      if (parser.parse<CursorVersion>(text).version <= Cursor::kVersion) {
        cursor = parser.parse<Cursor>(text);
      }
    } catch (const Error&) {
      refuse_damaged_cursor();
    }
    if (!cursor) {
      throw Error(fmt::format("the cursor {} is from a newer version of Tine; run that version",
                              cursor_path_.string()));
    }
    if (cursor->checksum != checksum_of(*cursor)) refuse_damaged_cursor();
    return cursor;
  }

  void save_cursor(CursorLock lock) {
    cursor_.fingerprint = file_->fingerprint_up_to(cursor_.bytes);
    cursor_.checksum = checksum_of(cursor_);
    std::string text;
    write_json(cursor_, text);
    text.resize(Cursor::kBytes - 1, ' ');
    cursor_file_->write(0, text + '\n');
    lock.unlock();
    cursor_file_->sync();
  }

  [[noreturn]] void refuse_damaged_cursor() const {
    throw Error(fmt::format("the cursor {} is damaged; move it and {} away, and run the job again",
                            cursor_path_.string(), path_.string()));
  }

  [[noreturn]] void refuse_foreign_file() const {
    throw Error(fmt::format(
        "{} holds what this job's sink did not write, such as the output of a run with another "
        "data directory, or is in use; move it away or choose another path",
        path_.string()));
  }

  [[noreturn]] void refuse_changed_file(const Cursor& cursor) const {
    throw Error(fmt::format(
        "something else has changed {} since the job wrote {} bytes to it; undo that, or move the "
        "file away to start a new one",
        path_.string(), cursor.bytes));
  }

  fs::path path_;
  fs::path cursor_path_;
  SinkOptions options_;
  bool clustered_;
  std::uint64_t owner_;
  std::optional<OpenFile> file_;
  std::optional<OpenFile> cursor_file_;
  Cursor cursor_;
};

}  // namespace

std::unique_ptr<Sink> make_file_sink(const fs::path& path, const SinkOptions& options,
                                     bool clustered) {
  return std::make_unique<FileSink>(path, options, clustered);
}

}  // namespace tine::detail
