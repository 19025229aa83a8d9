#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <utility>

#include "file_pass.hpp"
#include "input_listing.hpp"
#include "input_progress.hpp"
#include "tine/detail/file.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Remembers the file and line of recent records.
class Places {
 public:
  void note(std::int64_t offset, const std::shared_ptr<const std::string>& file,
            std::uint64_t line) {
    if (!runs_.empty() && runs_.back().file == file && runs_.back().line_of(offset) == line) return;
    if (runs_.size() == kMaxRuns) runs_.pop_front();
    runs_.push_back({offset, line, file});
  }

  std::string find(std::int64_t offset) const {
    const auto after = std::ranges::upper_bound(runs_, offset, {}, &Run::offset);
    if (after == runs_.begin()) return {};
    const Run& run = *std::prev(after);
    return fmt::format("{} line {}", *run.file, run.line_of(offset));
  }

 private:
  static constexpr std::size_t kMaxRuns = std::size_t{1} << 17;

  /// Records on consecutive lines.
  struct Run {
    std::int64_t offset;
    std::uint64_t line;
    std::shared_ptr<const std::string> file;

    std::uint64_t line_of(std::int64_t later) const {
      return line + static_cast<std::uint64_t>(later - offset);
    }
  };
  std::deque<Run> runs_;
};

/// Lists the input, reads what the listing shows to be unread, and lists it again.
class FileReader final : public PartitionReader {
 public:
  FileReader(std::filesystem::path path, const Position& position, SourceOptions options)
      : path_(std::move(path)),
        options_(std::move(options)),
        progress_(from_token(position.token)),
        position_(position),
        offset_(position.offset) {
    scan();
  }

  std::span<const RawRecord> read(std::size_t limit) override {
    lines_.clear();
    if (unread_.empty() && !options_.until_caught_up && Clock::now() >= next_scan_) scan();
    while (lines_.empty() && limit > 0 && !unread_.empty()) advance(limit);
    if (lines_.empty() && unread_.empty()) pass_.reset();
    if (!unread_.empty()) options_.wake();

    records_.clear();
    const auto headers = pass_ ? pass_->headers() : std::span<const RawHeader>();
    for (const Line& line : lines_) {
      places_.note(offset_, pass_path_, line.number);
      records_.push_back({.value = line.text, .headers = headers, .offset = offset_++});
    }
    return records_;
  }

  Position position() override {
    // Only records move the position, so that an idle job has nothing to commit.
    if (position_.offset != offset_) position_ = {offset_, to_token(progress_)};
    return position_;
  }

  std::int64_t lag() override {
    if (unread_.empty()) return 0;
    const std::uint64_t line_bytes = lines_read_ == 0 ? 100 : bytes_read_ / lines_read_;
    const std::uint64_t bytes = bytes_listed_ - std::min(bytes_listed_, bytes_read_);
    return static_cast<std::int64_t>(1 + bytes / std::max<std::uint64_t>(line_bytes, 1));
  }

  bool caught_up() override { return caught_up_; }
  std::string place(std::int64_t offset) override { return places_.find(offset); }

 private:
  void scan() {
    const auto began = Clock::now();
    pass_.reset();
    const InputListing listing = list_input(path_);
    reconcile(progress_, listing, OnLoss::stop);
    unread_.clear();
    bytes_listed_ = bytes_read_;
    for (const auto& [name, file] : listing.files) {
      const FileProgress& progress = progress_[name];
      if (file.size <= progress.bytes) continue;
      if (const auto held = held_back_.find(name);
          held != held_back_.end() && held->second == file.stamp) {
        continue;
      }
      unread_.emplace_back(name, file);
      bytes_listed_ += file.size - progress.bytes;
    }
    std::erase_if(held_back_,
                  [&](const auto& held) { return !listing.files.contains(held.first); });
    for (const auto& other : listing.others) {
      if (!reported_.insert(other).second) continue;
      log_warning(fmt::format("{} is not a plain file, and is not read", other.string()));
    }
    caught_up_ = caught_up_ || unread_.empty();
    // However many files there are, watching them takes at most a fiftieth of a core.
    next_scan_ = Clock::now() + std::min<Clock::duration>((Clock::now() - began) * 50, kMaxPause);
  }

  void advance(std::size_t limit) {
    const auto& [name, file] = unread_.front();
    FileProgress& progress = progress_[name];
    if (!pass_ || pass_->state() != FilePass::State::reading) {
      pass_.emplace(file, progress, options_);
      pass_path_ = std::make_shared<const std::string>(file.path);
    }
    const std::uint64_t before = progress.bytes;
    pass_->take(limit, lines_);
    bytes_read_ += progress.bytes - before;
    lines_read_ += lines_.size();

    if (pass_->state() == FilePass::State::file_changed) {
      if (progress.bytes == 0) {
        log_warning(fmt::format("{} was moved or deleted before it was read", *pass_path_));
      }
      progress.fitted_at = 0;
      scan();
    } else if (pass_->state() == FilePass::State::finished) {
      if (progress.bytes < file.size) hold_back(name, file, progress);
      unread_.pop_front();
      caught_up_ = caught_up_ || unread_.empty();
    }
  }

  /// Leaves a file that ends in part of a line, or has no header yet, alone until it changes.
  void hold_back(const std::string& name, const InputFile& file, const FileProgress& progress) {
    const bool is_first = held_back_.insert_or_assign(name, file.stamp).second;
    if (pass_->in_open_quote()) return warn_of_open_quote(progress);
    if (!is_first || options_.until_caught_up) return;
    const bool lacks_header = !options_.csv_columns.empty() && progress.bytes == 0;
    log_info(lacks_header ? fmt::format("{} has no CSV header yet; waiting for one", *pass_path_)
                          : fmt::format("{} line {} is not ended yet; waiting for its line break",
                                        *pass_path_, progress.lines + 1));
  }

  void warn_of_open_quote(const FileProgress& progress) {
    const std::string place = fmt::format("{} line {}", *pass_path_, progress.lines + 1);
    if (std::exchange(open_quote_, place) == place) return;
    log_warning(place + " opens a quote that is not closed; no later line is read until it is");
  }

  static constexpr std::chrono::seconds kMaxPause{5};

  std::filesystem::path path_;
  SourceOptions options_;
  InputProgress progress_;
  Position position_;
  std::int64_t offset_;

  std::deque<std::pair<std::string, InputFile>> unread_;
  /// The stamp of each file that was held back.
  std::map<std::string, std::uint64_t> held_back_;
  std::set<std::filesystem::path> reported_;
  /// The place of the last one that was reported.
  std::string open_quote_;
  Clock::time_point next_scan_;
  bool caught_up_ = false;
  std::uint64_t bytes_listed_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t lines_read_ = 0;

  std::optional<FilePass> pass_;
  std::shared_ptr<const std::string> pass_path_;
  std::vector<Line> lines_;
  std::vector<RawRecord> records_;
  Places places_;
};

class FileSource final : public Source {
 public:
  FileSource(std::filesystem::path path, SourceOptions options)
      : path_(std::move(path)), options_(std::move(options)) {
    list_input(path_);  // A wrong path fails before the job touches its state.
  }

  /// The name leaves out the path, so that input can move.
  std::vector<Partition> partitions() override { return {{"file", 0}}; }

  Position start(const Partition& /*partition*/, const Start& start) override {
    if (start.kind == Start::Kind::earliest) return {0, to_token({})};
    if (start.kind != Start::Kind::latest) {
      throw Error(fmt::format(
          "the input {} has no timestamps or consumer groups; start at earliest or latest",
          path_.string()));
    }
    FileReader reader(path_, {0, to_token({})}, options_);
    while (!reader.caught_up()) reader.read(4096);
    return reader.position();
  }

  std::unique_ptr<PartitionReader> open(const Partition& /*partition*/, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<FileReader>(path_, position, options_);
  }

  Position recover(const Partition& /*partition*/, const Position& position) override {
    InputProgress progress = from_token(position.token);
    const InputListing listing = list_input(path_);
    try {
      reconcile(progress, listing, OnLoss::stop);
      return position;
    } catch (const InputLost&) {
      reconcile(progress, listing, OnLoss::accept);
      return {position.offset, to_token(progress)};
    }
  }

 private:
  std::filesystem::path path_;
  SourceOptions options_;
};

}  // namespace

std::unique_ptr<Source> make_file_source(const std::filesystem::path& path,
                                         const SourceOptions& options) {
  return std::make_unique<FileSource>(path, options);
}

}  // namespace tine::detail
