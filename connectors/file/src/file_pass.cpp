#include "file_pass.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "avro_container.hpp"
#include "tine/detail/avro_schema.hpp"
#include "tine/detail/bytes.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

using namespace std::string_view_literals;

constexpr auto kNone = std::string_view::npos;
/// The longest line, with a byte order mark and CRLF.
constexpr std::size_t kMaxWindow = kMaxLineBytes + 5;
/// How far a merge looks for the lines that show a time to be a stray.
constexpr std::size_t kMaxLookAhead = std::size_t{256} << 10;
constexpr const char* kLongLine = "the line is longer than the limit of 16 MiB";

void refuse_other_encodings(std::string_view head, const std::string& file) {
  const bool alternate_zeros = head.size() >= 4 && (head[0] == 0) != (head[1] == 0) &&
                               (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0);
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") || alternate_zeros) {
    throw Error(fmt::format(
        "{} is UTF-16 or UTF-32 text; save it as UTF-8, as with: iconv -f UTF-16 -t UTF-8", file));
  }
  for (const auto magic : {"\x1F\x8B"sv, "PK\x03\x04"sv, "\x28\xB5\x2F\xFD"sv, "\xFD\x37zXZ"sv,
                           "\x04\x22\x4D\x18"sv, "BZh91AY"sv, "PAR1\x15"sv, kAvroMagic}) {
    if (!head.starts_with(magic)) continue;
    throw Error(fmt::format(
        "{} is a workbook, or is compressed with something else than one layer of gzip or zstd; "
        "unpack it or save it as text",
        file));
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
    : file_(std::move(file)), progress_(&progress), options_(options) {
  progress_->size = file_.size;
  progress_->identity = file_.identity;
}

RawRecord FilePass::record_of(const Line& line, std::int64_t offset) const {
  return {.value = line.text,
          .headers = std::span(raw_headers_)
                         .first(header_        ? 2
                                : avro_schema_ ? 1
                                               : 0),
          .offset = offset,
          .fault = line.fault};
}

void FilePass::take() {
  taken_ = lines_[next_line_++].end;
  is_settled_ = false;
  if (progress_->opening.bytes == 0) {
    progress_->opening = Opening::of(std::string_view(head_).substr(0, buffer_offset_ + taken_.at));
  }
  if (next_line_ < lines_.size()) return;
  state_ = State::needs_load;
  if (has_last_line_) finish();
}

void FilePass::settle() {
  if (std::exchange(is_settled_, true)) return;
  progress_->bytes = buffer_offset_ + taken_.at;
  progress_->lines = taken_.lines;
  progress_->unterminated = taken_.unterminated;
  progress_->in_long_line = taken_.in_long_line;
  const auto count = std::min<std::uint64_t>(progress_->bytes, kFingerprintBytes);
  progress_->fingerprint = fingerprint(std::string_view(head_).substr(0, count),
                                       std::string_view(buffer_).substr(taken_.at - count, count));
}

void FilePass::unload() {
  settle();
  std::string().swap(buffer_);
  std::vector<Line>().swap(lines_);
  buffer_offset_ = UINT64_MAX;
  state_ = State::needs_load;
}

std::uint64_t FilePass::next_read() const {
  if (!buffer_.empty()) return buffer_offset_ + buffer_.size();
  return progress_->bytes - std::min<std::uint64_t>(progress_->bytes, kFingerprintBytes);
}

void FilePass::finish() {
  settle();
  state_ = State::finished;
  progress_->exhausted = progress_->packed && is_final() && taken_.at == buffer_.size();
}

bool FilePass::is_final() const {
  return holds_end_of_file_ &&
         (text_->is_packed() ? !text_->breaks_off() : options_.until_caught_up);
}

void FilePass::load(std::size_t window, const TimeProbe* probe) {
  const auto file = file_.open();
  if (!file) state_ = State::file_changed;
  while (state_ == State::needs_load && fill(*file, window)) {
    if (taken_.in_long_line) return skip_rest_of_long_line(*file);
    const std::size_t start = taken_.at;
    avro_schema_ ? cut_avro() : cut(window == kMaxWindow);
    if (lines_.empty() && has_last_line_) return finish();
    if (lines_.empty() && taken_.at != start) continue;
    if (lines_.empty() && window == kMaxWindow) return cut_long_line(*file);

    const std::size_t placed =
        probe != nullptr && !lines_.empty() ? place_lines(*probe) : lines_.size();
    if (!has_last_line_ && 2 * placed > lines_.size()) lines_.resize(placed);
    if (!lines_.empty() && (has_last_line_ || placed == lines_.size() || window >= kMaxLookAhead)) {
      state_ = State::has_line;
    }
    window = std::min(window * 4, kMaxWindow);
  }
}

bool FilePass::fill(const OpenFile& file, std::size_t count) {
  settle();
  if (!text_ && !load_start(file)) {
    state_ = State::finished;
    return false;
  }
  const std::size_t before = std::min<std::uint64_t>(progress_->bytes, kFingerprintBytes);
  const std::uint64_t from = progress_->bytes - before;
  // A plain file is read anew, so that one which was rewritten in between cannot slip through.
  buffer_.erase(0, text_->is_packed() && from >= buffer_offset_ ? from - buffer_offset_ : kNone);
  buffer_offset_ = from;
  if (const std::size_t wanted = before + count; buffer_.size() < wanted) {
    if (!text_->try_append(file, from + buffer_.size(), wanted - buffer_.size(), buffer_))
      return false;
    holds_end_of_file_ = buffer_.size() < wanted;
  }
  if (!text_->is_packed()) file.read(0, kFingerprintBytes, head_);
  if (progress_->bytes == 0) {
    head_ = buffer_.substr(0, kFingerprintBytes);
    if (!avro_schema_) refuse_other_encodings(head_, file_.path);
  }
  if (holds_end_of_file_ && text_->breaks_off() && options_.until_caught_up) {
    throw Error(fmt::format("{} breaks off before the end of {}; let it be written, or restore it",
                            file_.path.string(),
                            avro_schema_ ? "an Avro block" : "its compressed data"));
  }

  const std::string_view buffer = buffer_;
  taken_ = {before, progress_->lines, progress_->unterminated, progress_->in_long_line};
  if (progress_->bytes == 0) return true;
  if (buffer.size() >= before &&
      fingerprint(head_.substr(0, before), buffer.substr(0, before)) == progress_->fingerprint &&
      (!progress_->unterminated || buffer.substr(before, 1).find_first_not_of("\r\n") == kNone)) {
    return true;
  }
  if (text_->is_packed()) {
    throw InputLost(fmt::format(
        "{} does not start with the {} bytes that the job has read from it, or from the file that "
        "it was made of; restore it, or accept the loss to read it from its start",
        file_.path.string(), progress_->bytes));
  }
  state_ = State::file_changed;
  return false;
}

bool FilePass::load_start(const OpenFile& file) {
  if (!load_avro_schema(file)) return false;
  const bool is_csv = !options_.csv_columns.empty();
  FileText start(file);
  head_ = start.read(file, 0, is_csv ? kCsvHeaderBytes : kFingerprintBytes);
  progress_->packed = text_.emplace(file).is_packed();
  if (!is_csv) return true;

  refuse_other_encodings(head_, file_.path);
  const bool may_grow = start.is_packed() ? start.breaks_off() : !options_.until_caught_up;
  header_ = find_csv_header(head_, may_grow, options_.csv_columns, file_.path);
  head_.resize(std::min(head_.size(), kFingerprintBytes));
  head_.shrink_to_fit();
  // A compressed file that breaks off is no blank one, which `fill` finds.
  if (!header_) return start.breaks_off() && options_.until_caught_up;
  splitter_.emplace(header_->separator);
  raw_headers_ = {RawHeader{kCsvSeparator, std::string_view(&header_->separator, 1)},
                  RawHeader{kCsvHeader, header_->row}};
  if (header_->title_rows > 0 && progress_->bytes == 0) {
    log_info(fmt::format("{}: rows skipped as a title above the header: {}", file_.path.string(),
                         header_->title_rows));
  }
  return true;
}

bool FilePass::load_avro_schema(const OpenFile& file) {
  const std::string magic = file.read(0, kAvroMagic.size());
  const bool is_container = magic == kAvroMagic;
  if (is_container && options_.avro_files == AvroFiles::refused) {
    throw Error(fmt::format("{} is an Avro container file; read it with {}", file_.path.string(),
                            worded("tine::avro<T>()", "format = 'avro'")));
  }
  const bool may_become_one =
      options_.avro_files != AvroFiles::refused && kAvroMagic.starts_with(magic);
  if (!may_become_one && options_.avro_files == AvroFiles::required) {
    throw Error(
        fmt::format("{} is not an Avro container file, which begins with \"Obj\"; move it away, or "
                    "read it in another format",
                    file_.path.string()));
  }
  if (!may_become_one) return true;
  if (is_container) avro_schema_ = avro_schema_in(file);
  if (avro_schema_) raw_headers_.front() = {kAvroSchemaHeader, *avro_schema_};
  if (avro_schema_ || magic.empty() || !options_.until_caught_up) return avro_schema_.has_value();
  throw Error(fmt::format("{} breaks off in its Avro header; let it be written, or restore it",
                          file_.path.string()));
}

void FilePass::cut_avro() {
  const std::size_t start = taken_.at;
  if (buffer_offset_ + start == 0 && buffer_.size() >= kAvroMarkerBytes)
    taken_.at = kAvroMarkerBytes;
  is_settled_ = taken_.at == start;
  lines_.clear();
  next_line_ = 0;
  Boundary next = taken_;
  for (ByteReader in(std::string_view(buffer_).substr(next.at));
       in.rest().size() >= sizeof(AvroRecordSize);) {
    const auto size = in.raw<AvroRecordSize>();
    if (size > in.rest().size()) break;
    next.at += sizeof size + size;
    ++next.lines;
    lines_.push_back({in.take(size), next.lines, next});
  }
  has_last_line_ = holds_end_of_file_;
}

void FilePass::cut(bool is_full) {
  const std::string_view buffer = buffer_;
  const std::uint64_t listed = text_->is_packed() ? UINT64_MAX : file_.size;
  // A writer that has stopped at the end of a line is not in the middle of a quoted field.
  const bool closes_no_quote = is_final() || (holds_end_of_file_ && file_.is_settled &&
                                              buffer.find_last_of("\r\n") + 1 == buffer.size());
  const std::size_t start = taken_.at;
  lines_.clear();
  next_line_ = 0;
  Boundary next = taken_;
  bool starved = false;
  while (buffer_offset_ + next.at < listed) {
    const std::string_view rest = buffer.substr(next.at);
    // Files that were joined with cat have a mark in the middle too.
    const std::size_t mark = rest.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    const std::string_view text = rest.substr(mark);
    std::size_t end = splitter_ ? splitter_->row_end(text) : find_line_break(text);
    in_open_quote_ = splitter_ && end == kNone && find_line_break(text) != kNone;
    if (in_open_quote_ && (closes_no_quote || (is_full && next.at == start))) {
      end = find_line_break(text);
    }
    starved = end == kNone && (rest.empty() || !is_final());
    if (starved) break;

    const std::string_view line = text.substr(0, end);
    const std::size_t ending = end == kNone ? 0 : text.substr(end).starts_with("\r\n") ? 2 : 1;
    const std::size_t size = mark + line.size() + ending;
    if (line.size() > kMaxLineBytes) {
      lines_.push_back(
          {line.substr(0, kFingerprintBytes), next.lines + 1, {}, Time::min(), kLongLine});
    } else if (is_record(line, buffer_offset_ + next.at + mark)) {
      lines_.push_back({line, next.lines + 1});
    }
    if (line.empty() || (splitter_ && find_line_break(line) != kNone)) {
      next.lines +=
          count_line_breaks(next.at > 0 ? buffer[next.at - 1] : '\n', rest.substr(0, size));
    } else if (ending > 0) {
      ++next.lines;
    }
    next.unterminated = ending == 0 && !is_blank(line);
    next.at += size;
    (lines_.empty() ? taken_ : lines_.back().end) = next;
  }
  is_settled_ = taken_.at == start;
  has_last_line_ = !starved || holds_end_of_file_;
}

void FilePass::cut_long_line(const OpenFile& file) {
  long_line_start_ = buffer_.substr(taken_.at, kFingerprintBytes);
  const Boundary after = pass_long_line(file);
  lines_ = {{long_line_start_, progress_->lines + 1, after, Time::min(), kLongLine}};
  state_ = State::has_line;
}

void FilePass::skip_rest_of_long_line(const OpenFile& file) {
  taken_ = pass_long_line(file);
  is_settled_ = false;
  if (taken_.in_long_line && holds_end_of_file_) finish();
}

FilePass::Boundary FilePass::pass_long_line(const OpenFile& file) {
  constexpr std::size_t kStep = std::size_t{1} << 20;
  std::size_t end = find_line_break(buffer_, taken_.at);
  for (int steps = 0; end == kNone && !holds_end_of_file_ && steps < 64; ++steps) {
    buffer_offset_ += buffer_.size() - kFingerprintBytes;
    buffer_.erase(0, buffer_.size() - kFingerprintBytes);
    buffer_ += text_->read(file, buffer_offset_ + kFingerprintBytes, kStep);
    holds_end_of_file_ = buffer_.size() < kFingerprintBytes + kStep;
    end = find_line_break(buffer_, kFingerprintBytes);
  }
  if (end != kNone) return {end + 1, progress_->lines + 1};
  return {.at = buffer_.size(), .lines = progress_->lines, .in_long_line = true};
}

std::size_t FilePass::place_lines(const TimeProbe& probe) {
  std::vector<RawRecord> records;
  records.reserve(lines_.size());
  for (const Line& line : lines_) records.push_back(record_of(line, std::ssize(records)));
  std::vector<Time> times(lines_.size());
  probe(records, times);

  std::array<Time, kMaxStrays> following;
  following.fill(Time::max());
  std::size_t timed = 0;
  std::size_t placed = 0;
  for (std::size_t at = lines_.size(); at-- > 0;) {
    if (times[at] == Time::min()) continue;
    const Time least = std::ranges::min(following);
    lines_[at].place = times[at] > shifted(least, options_.max_jump) ? least : times[at];
    following[timed++ % kMaxStrays] = times[at];
    if (timed == kMaxStrays) placed = at;
  }
  return placed;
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
