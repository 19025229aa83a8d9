#include "file_pass.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using namespace std::string_view_literals;

constexpr auto kNone = std::string_view::npos;

void refuse_other_encodings(std::string_view head, const std::string& file) {
  const bool alternate_zeros = head.size() >= 4 && (head[0] == 0) != (head[1] == 0) &&
                               (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0);
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") || alternate_zeros) {
    throw Error(fmt::format(
        "{} is UTF-16 or UTF-32 text; save it as UTF-8, as with: iconv -f UTF-16 -t UTF-8", file));
  }
  for (const auto magic : {"\x1F\x8B"sv, "PK\x03\x04"sv, "\x28\xB5\x2F\xFD"sv}) {
    if (!head.starts_with(magic)) continue;
    throw Error(fmt::format("{} is compressed, or a workbook; unpack it or save it as text", file));
  }
}

/// CR, LF and CRLF are one line break each. `before` is the byte before `text`.
std::uint64_t count_line_breaks(char before, std::string_view text) {
  std::uint64_t count = 0;
  for (const char c : text) {
    if (c == '\r' || (c == '\n' && before != '\r')) ++count;
    before = c;
  }
  return count;
}

bool is_blank(std::string_view line) {
  return std::ranges::all_of(line, [](char c) { return c == ' ' || c == '\t'; });
}

}  // namespace

FilePass::FilePass(InputFile file, FileProgress& progress, const SourceOptions& options)
    : file_(std::move(file)), progress_(progress), options_(options) {
  progress_.size = file_.size;
  progress_.identity = file_.identity;
}

std::span<const RawHeader> FilePass::headers() const {
  return header_ ? raw_headers_ : std::span<const RawHeader>();
}

void FilePass::take(std::size_t limit, std::vector<Line>& lines) {
  auto window = std::clamp<std::size_t>(options_.prefetch_bytes, 4096, std::size_t{1} << 20);
  cut(limit, lines);
  while (lines.empty() && state_ == State::reading) {
    const std::uint64_t before = progress_.bytes;
    if (!load(window)) state_ = State::file_changed;
    if (state_ != State::reading) return;
    cut(limit, lines);
    if (progress_.bytes != before || state_ != State::reading) continue;
    if (window > kMaxLineBytes) {
      throw Error(fmt::format("line {} of {} is longer than the limit of {} MiB; {}",
                              progress_.lines + 1, file_.path.string(), kMaxLineBytes >> 20,
                              splitter_ ? "look for a quote that is never closed"
                                        : "split or remove it, and run the job again"));
    }
    window = std::min(window * 4, kMaxLineBytes + 1);
  }
}

bool FilePass::load(std::size_t count) {
  const auto file = OpenFile::for_reading(file_.path);
  if (!file) return false;
  next_ = std::min<std::uint64_t>(progress_.bytes, kFingerprintBytes);
  const std::uint64_t size = file->size();
  if (size < progress_.bytes) return false;
  holds_end_of_file_ = size - progress_.bytes < count;
  file->read(progress_.bytes - next_, next_ + std::min(count, size - progress_.bytes), buffer_);
  file->read(0, kFingerprintBytes, head_);
  // Checked after the read, so that a file rewritten in between cannot slip through.
  if (buffer_.size() < next_ || fit(*file, progress_) != Fit::holds) return false;
  if (progress_.bytes == 0) {
    head_ = buffer_.substr(0, kFingerprintBytes);
    refuse_other_encodings(head_, file_.path);
  }
  if (!options_.csv_columns.empty() && !header_ && !load_csv_header(*file)) {
    state_ = State::finished;
  }
  return true;
}

bool FilePass::load_csv_header(const OpenFile& file) {
  header_ = find_csv_header(file.read(0, kCsvHeaderBytes), !options_.until_caught_up,
                            options_.csv_columns, file_.path);
  if (!header_) return false;
  splitter_.emplace(header_->separator);
  raw_headers_ = {RawHeader{kCsvSeparator, std::string_view(&header_->separator, 1)},
                  RawHeader{kCsvHeader, header_->row}};
  if (header_->title_rows > 0 && progress_.bytes == 0) {
    log_info(fmt::format("{}: rows skipped as a title above the header: {}", file_.path.string(),
                         header_->title_rows));
  }
  return true;
}

void FilePass::cut(std::size_t limit, std::vector<Line>& lines) {
  const std::string_view buffer = buffer_;
  const std::uint64_t before = progress_.bytes;
  bool starved = false;
  while (progress_.bytes < file_.size) {
    const std::string_view rest = buffer.substr(next_);
    // Files that were joined with cat have a mark in the middle too.
    const std::size_t mark = rest.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    const std::string_view text = rest.substr(mark);
    std::size_t end = splitter_ ? splitter_->row_end(text) : find_line_break(text);
    starved = end == kNone && (rest.empty() || !holds_end_of_file_ || !options_.until_caught_up);
    in_open_quote_ = splitter_ && end == kNone && find_line_break(text) != kNone;
    if (starved) break;
    if (in_open_quote_) end = find_line_break(text);

    const std::string_view line = text.substr(0, end);
    const std::size_t ending = end == kNone ? 0 : text.substr(end).starts_with("\r\n") ? 2 : 1;
    const std::size_t taken = mark + line.size() + ending;
    if (is_record(line, progress_.bytes + mark)) {
      // Blank lines past the limit are taken, so that a file that ends in them counts as read.
      if (lines.size() == limit) break;
      lines.push_back({line, progress_.lines + 1});
    }
    if (line.empty() || (splitter_ && find_line_break(line) != kNone)) {
      progress_.lines +=
          count_line_breaks(next_ > 0 ? buffer[next_ - 1] : '\n', rest.substr(0, taken));
    } else if (ending > 0) {
      ++progress_.lines;
    }
    progress_.unterminated = ending == 0 && !is_blank(line);
    progress_.bytes += taken;
    next_ += taken;
  }
  if (progress_.bytes != before) {
    const auto count = std::min<std::uint64_t>(progress_.bytes, kFingerprintBytes);
    progress_.fingerprint =
        fingerprint(std::string_view(head_).substr(0, count), buffer.substr(next_ - count, count));
  }
  if (progress_.bytes >= file_.size || (starved && holds_end_of_file_)) state_ = State::finished;
}

bool FilePass::is_record(std::string_view line, std::uint64_t offset) {
  if (is_blank(line)) return false;
  if (!header_) return true;
  if (offset <= header_->offset || line == header_->row) return false;
  // A spreadsheet saves a blank row as separators alone.
  const std::array filler{header_->separator, '"', ' ', '\t'};
  if (line.find_first_not_of(filler.data(), 0, filler.size()) != kNone) return true;
  const auto fields = splitter_->split(line);
  return !fields || fields->size() == 1 || !std::ranges::all_of(*fields, is_blank);
}

}  // namespace tine::detail
