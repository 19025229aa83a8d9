#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "file_merge.hpp"
#include "file_names.hpp"
#include "input_survey.hpp"
#include "tine/detail/file.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Surveys the input, reads what that shows to be unread, and surveys it again.
class FileReader final : public PartitionReader {
 public:
  FileReader(std::filesystem::path path, const Position& position, SourceOptions options)
      : options_(std::move(options)),
        survey_(std::move(path)),
        progress_(from_token(position.token)),
        position_(position),
        offset_(position.offset),
        merge_(options_, [this](const FilePass& pass) { on_end(pass); }) {
    scan();
  }

  std::span<const RawRecord> read(std::size_t limit) override {
    scan_if_due();
    records_.clear();
    merge_.read(limit, offset_, records_, places_);
    offset_ += std::ssize(records_);
    lines_read_ += records_.size();
    for (const RawRecord& record : records_) bytes_read_ += record.value->size() + 1;
    if (std::exchange(has_changed_, false)) scan();
    note_end();
    if (!merge_.is_done()) options_.wake();
    return records_;
  }

  Position position() override {
    // Only records move the position, so that an idle job has nothing to commit.
    if (position_.offset == offset_) return position_;
    merge_.settle();
    return position_ = {offset_, to_token(progress_)};
  }

  std::int64_t lag() override {
    note_growth();
    if (merge_.is_done() && bytes_added_ == 0) return 0;
    const std::uint64_t line_bytes = lines_read_ == 0 ? 100 : bytes_read_ / lines_read_;
    const std::uint64_t left =
        merge_.is_done() ? 0 : bytes_listed_ - std::min(bytes_listed_, bytes_read_);
    return static_cast<std::int64_t>(1 + (left + bytes_added_) / line_bytes);
  }

  bool caught_up() override { return caught_up_; }
  std::string place(std::int64_t offset) override { return places_.find(offset); }

  void mark() override {
    at_mark_ = false;
    if (!options_.until_caught_up) scan();
    note_end();
  }

  Mark mark_state() override { return at_mark_ ? Mark::reached : Mark::ahead; }

  std::span<const RawRecord> read_to_mark(std::size_t limit) override {
    if (!at_mark_) return read(limit);
    scan_if_due();
    return {};
  }

 private:
  void note_end() {
    if (merge_.is_done()) caught_up_ = at_mark_ = true;
  }

  void scan_if_due() {
    if (merge_.is_done() && !options_.until_caught_up && Clock::now() >= next_scan_) scan();
  }

  /// The input is scanned again only once all of the last scan has been read, which may take long.
  void note_growth() try {
    const auto began = Clock::now();
    if (options_.until_caught_up || began < next_look_) return;
    next_look_ = began + kLookInterval;
    std::map<std::uint64_t, std::uint64_t> known;
    for (const auto& [name, file] : survey_.listing().files) known[file.identity] = file.size;
    const auto was_read = [&](const std::string& name) { return progress_.contains(name); };
    std::uint64_t added = 0;
    for (const auto& [name, file] : list_input(survey_.path(), was_read).files)
      added += text_bytes(name, file.size - std::min(file.size, known[file.identity]));
    bytes_added_ = added;
    next_look_ += (Clock::now() - began) * 50;
  } catch (const Error&) {
    // A file may be away for a moment while it is rotated. If not, the next scan says so.
  }

  static std::uint64_t text_bytes(const std::string& name, std::uint64_t size) {
    return size * (unpacked_name(name) == name ? 1 : kUsualPacking);
  }

  void scan() {
    const auto began = Clock::now();
    merge_.settle();
    survey_.run(progress_, OnLoss::stop);
    const auto& files = survey_.listing().files;
    const auto is_listed = [&](const std::string& name) { return files.contains(name); };
    std::map<ReadingOrder, FileMerge::Input> unread;
    std::set<std::uint64_t> still_stalled;
    bytes_listed_ = bytes_read_;
    bytes_added_ = 0;
    for (const auto& [name, file] : files) {
      if (stalled_.contains(file.stamp)) still_stalled.insert(file.stamp);
      if (survey_.copies().contains(name) || still_stalled.contains(file.stamp)) continue;
      FileProgress& progress =
          progress_.try_emplace(name, FileProgress{.size = file.size, .identity = file.identity})
              .first->second;
      if (!progress.has_unread()) continue;
      unread.emplace(ReadingOrder(name, is_listed), FileMerge::Input{file, &progress});
      const std::uint64_t size = text_bytes(name, file.size);
      bytes_listed_ += size - std::min(size, progress.bytes);
    }
    stalled_ = std::move(still_stalled);
    std::vector<FileMerge::Input> inputs;
    inputs.reserve(unread.size());
    for (auto& [order, input] : unread) inputs.push_back(std::move(input));
    merge_.start(std::move(inputs));
    note_end();
    report_what_is_not_read();
    // However many files there are, watching them takes at most a fiftieth of a core.
    next_scan_ = Clock::now() + std::min<Clock::duration>((Clock::now() - began) * 50, kMaxPause);
    next_look_ = next_scan_ + kLookInterval;
  }

  void report_what_is_not_read() {
    const InputListing& listing = survey_.listing();
    for (const auto& other : listing.others) {
      say_once(log_warning, fmt::format("{} is not a plain file, and is not read", other.string()));
    }
    for (const auto& [name, original] : survey_.copies()) {
      // While a log is rotated, there is one for a moment.
      const InputFile& copy = listing.files.at(name);
      if (copy.size == 0 || (!copy.is_settled && !options_.until_caught_up)) continue;
      say_once(log_warning, fmt::format("{} is a copy of {}, so its lines are not read again",
                                        copy.path.string(), original));
    }
  }

  void on_end(const FilePass& pass) {
    const FileProgress& progress = pass.progress();
    const std::string path = pass.file().path;
    if (pass.state() == FilePass::State::file_changed) {
      if (progress.bytes == 0 && !std::filesystem::exists(path)) {
        log_warning(fmt::format("{} was moved or deleted before it was read", path));
      }
      survey_.doubt(pass.file());
      has_changed_ = true;
      return;
    }
    if (progress.bytes > 0 && !progress.has_unread()) return;
    // It ends in part of a line, or has no header yet. It is left alone until it changes.
    stalled_.insert(pass.file().stamp);
    if (options_.until_caught_up || !progress.has_unread()) return;
    if (pass.in_open_quote()) {
      say_once(log_warning, fmt::format("{} line {} opens a quote that is not closed; later lines "
                                        "wait while the file is being written",
                                        path, progress.lines + 1));
    } else if (!options_.csv_columns.empty() && progress.bytes == 0) {
      say_once(log_info, fmt::format("{} has no CSV header yet; waiting for one", path));
    } else if (pass.file().is_settled) {
      say_once(log_warning, fmt::format("{} line {} is not ended yet; waiting for its line break",
                                        path, progress.lines + 1));
    }
  }

  void say_once(void (*log)(std::string_view), const std::string& message) {
    if (said_.size() == kMostSaid) said_.clear();
    if (said_.insert(message).second) log(message);
  }

  static constexpr std::chrono::seconds kMaxPause{5};
  static constexpr std::chrono::seconds kLookInterval{1};
  /// For the lag: how many times larger a compressed file's text is taken to be.
  static constexpr std::uint64_t kUsualPacking = 5;
  static constexpr std::size_t kMostSaid = 100'000;

  SourceOptions options_;
  InputSurvey survey_;
  InputProgress progress_;
  Position position_;
  std::int64_t offset_;
  FileMerge merge_;

  /// The stamps of files that have nothing to read as they are.
  std::set<std::uint64_t> stalled_;
  std::set<std::string> said_;
  Clock::time_point next_scan_;
  Clock::time_point next_look_;
  bool has_changed_ = false;
  bool caught_up_ = false;
  bool at_mark_ = false;
  std::uint64_t bytes_listed_ = 0;
  /// Since the last scan.
  std::uint64_t bytes_added_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t lines_read_ = 0;

  std::vector<RawRecord> records_;
  Places places_;
};

class FileSource final : public Source {
 public:
  FileSource(std::filesystem::path path, SourceOptions options)
      : path_(std::move(path)), options_(std::move(options)) {
    // A wrong path fails before the job touches its state.
    list_input(path_, [](const std::string& /*name*/) { return false; });
  }

  std::vector<Partition> partitions() override { return {kFilePartition}; }

  Position start(const Partition& /*partition*/, const Start& start) override {
    if (start.kind == Start::Kind::earliest) return {0, to_token({})};
    if (start.kind != Start::Kind::latest) {
      throw Error(fmt::format(
          "the input {} has no timestamps or consumer groups; start at earliest or latest",
          path_.string()));
    }
    SourceOptions unmerged = options_;
    unmerged.time_probe = nullptr;
    FileReader reader(path_, {0, to_token({})}, unmerged);
    while (!reader.caught_up()) reader.read(4096);
    return reader.position();
  }

  std::unique_ptr<PartitionReader> open(const Partition& /*partition*/, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<FileReader>(path_, position, options_);
  }

  Position recover(const Partition& /*partition*/, const Position& position) override {
    InputProgress progress = from_token(position.token);
    try {
      InputSurvey(path_).run(progress, OnLoss::check);
      return position;
    } catch (const InputLost&) {
      InputSurvey(path_).run(progress, OnLoss::accept);
      return {position.offset, to_token(progress)};
    }
  }

  /// Offsets count on through a file that was replaced.
  bool keeps_order(bool after_loss) const override {
    return !after_loss && !std::filesystem::is_directory(path_);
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
