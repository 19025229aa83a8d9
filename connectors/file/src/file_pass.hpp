#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "csv_header.hpp"
#include "input_progress.hpp"
#include "tine/detail/csv_rows.hpp"
#include "tine/source.hpp"

namespace tine::detail {

/// The longest line or CSV row.
inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;

struct Line {
  std::string_view text;
  std::uint64_t number;
};

/// Cuts a file into lines or CSV rows, from its progress up to the size that it was listed with.
class FilePass {
 public:
  enum class State { reading, finished, file_changed };

  FilePass(InputFile file, FileProgress& progress, const SourceOptions& options);

  /// Puts up to `limit` lines in `lines`, which is empty, and advances the progress past them. They
  /// are valid until the next call. There is at least one while the state stays `reading`.
  void take(std::size_t limit, std::vector<Line>& lines);

  State state() const { return state_; }
  /// For a pass that has finished short of the end: whether it waits for a closing quote.
  bool in_open_quote() const { return in_open_quote_; }
  /// What a CSV decoder needs; nothing for plain lines.
  std::span<const RawHeader> headers() const;

 private:
  /// Reads `count` bytes on from the progress. False if the file is not the one that was read.
  bool load(std::size_t count);
  /// False if there is no header yet.
  bool load_csv_header(const OpenFile& file);
  void cut(std::size_t limit, std::vector<Line>& lines);
  bool is_record(std::string_view line, std::uint64_t offset);

  InputFile file_;
  FileProgress& progress_;
  const SourceOptions& options_;
  State state_ = State::reading;

  /// The file's first bytes, for its fingerprint.
  std::string head_;
  /// The last bytes before the progress, for the same reason, and then unread ones from `next_`.
  std::string buffer_;
  std::size_t next_ = 0;
  bool holds_end_of_file_ = false;
  bool in_open_quote_ = false;

  std::optional<CsvHeader> header_;
  std::optional<CsvSplitter> splitter_;
  std::array<RawHeader, 2> raw_headers_;
};

}  // namespace tine::detail
