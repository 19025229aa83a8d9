#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "csv_header.hpp"
#include "file_text.hpp"
#include "input_listing.hpp"
#include "input_progress.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/source.hpp"

namespace tine::detail {

/// The longest line or CSV row.
inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;

/// Cuts a file into lines, CSV rows or Avro records, from its progress up to the size that it was
/// listed with.
class FilePass {
 public:
  enum class State { needs_load, has_line, finished, file_changed };

  /// A place in the buffer, between two lines.
  struct Boundary {
    std::size_t at = 0;
    /// As in FileProgress.
    std::uint64_t lines = 0;
    bool unterminated = false;
    bool in_long_line = false;
  };

  struct Line {
    std::string_view text;
    std::uint64_t number = 0;
    /// Past the blank lines that follow it, so that a file that ends in them counts as read.
    Boundary end;
    /// Where it belongs in a merge: its event time or, if that is a stray, that of a line after it.
    Time place = Time::min();
    /// As in RawRecord.
    const char* fault = nullptr;
  };

  FilePass(InputFile file, FileProgress& progress, const SourceOptions& options);

  State state() const { return state_; }

  /// Reads about `window` bytes on, which ends the life of the lines before. The state may still be
  /// `needs_load`. Lines get their places only from a `probe`.
  void load(std::size_t window, const TimeProbe* probe);
  const Line& line() const { return lines_[next_line_]; }
  /// Moves on to the next line.
  void take();
  /// Brings the progress up to the lines that were taken.
  void settle();

  /// What its lines take.
  std::size_t memory() const { return buffer_.capacity() + lines_.capacity() * sizeof(Line); }
  /// Frees that, so that it needs a load again.
  void unload();
  /// The offset in its text from which the next load reads.
  std::uint64_t next_read() const;
  /// Goes on with another copy of its progress, which is settled.
  void rebind(FileProgress& progress) { progress_ = &progress; }

  RawRecord record_of(const Line& line, std::int64_t offset) const;
  const InputFile& file() const { return file_; }
  /// What its `number`s count.
  const char* unit() const { return avro_schema_ ? "record" : "line"; }
  const FileProgress& progress() const { return *progress_; }
  /// Null before the first load.
  FileText* text() { return text_ ? &*text_ : nullptr; }
  /// For a pass that has finished short of the end: whether it waits for a closing quote.
  bool in_open_quote() const { return in_open_quote_; }

 private:
  /// Has the buffer hold `count` bytes from the progress on. False if the state says why not.
  bool fill(const OpenFile& file, std::size_t count);
  /// False if there is no header yet.
  bool load_start(const OpenFile& file);
  /// Throws unless the source's format reads this kind of file. False if that is not known yet.
  bool load_avro_schema(const OpenFile& file);
  /// With `is_full`, the buffer cannot grow for a row that does not end in it.
  void cut(bool is_full);
  void cut_avro();
  void cut_long_line(const OpenFile& file);
  void skip_rest_of_long_line(const OpenFile& file);
  /// Reads on to the end of the line, but only so far at a time.
  Boundary pass_long_line(const OpenFile& file);
  /// Whether no more will be appended to the text that ends in the buffer.
  bool is_final() const;
  /// Returns for how many lines it has seen enough of those that follow.
  std::size_t place_lines(const TimeProbe& probe);
  bool is_record(std::string_view line, std::uint64_t offset);
  void finish();

  InputFile file_;
  FileProgress* progress_;
  const SourceOptions& options_;
  State state_ = State::needs_load;
  std::optional<FileText> text_;

  /// The text's first bytes, for its fingerprint.
  std::string head_;
  /// From `buffer_offset_`: the last bytes before the progress, for the same reason, and then more.
  std::string buffer_;
  std::uint64_t buffer_offset_ = 0;
  bool holds_end_of_file_ = false;
  Boundary taken_;
  bool is_settled_ = true;

  std::vector<Line> lines_;
  std::size_t next_line_ = 0;
  /// The pass has no lines after those.
  bool has_last_line_ = false;
  bool in_open_quote_ = false;
  std::string long_line_start_;

  std::optional<CsvHeader> header_;
  std::optional<CsvSplitter> splitter_;
  std::array<RawHeader, 2> raw_headers_;
  std::optional<std::string> avro_schema_;
};

}  // namespace tine::detail
