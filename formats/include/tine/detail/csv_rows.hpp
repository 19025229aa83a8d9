#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// What the file source, which frames CSV rows, shares with the format, which decodes them.
namespace tine::detail {

/// The headers of a row's RawRecord: its file's separator, and its file's header row.
inline constexpr std::string_view kCsvSeparator = "csv-separator";
inline constexpr std::string_view kCsvHeader = "csv-header";

/// A quote has a meaning only in a field that begins with one.
class CsvSplitter {
 public:
  explicit CsvSplitter(char separator);
  ~CsvSplitter();

  char separator() const { return separator_; }

  /// The row's fields, valid until the next call, or nothing if its quotes are out of place.
  std::optional<std::span<const std::string_view>> split(std::string_view row);

  /// Where the first row of `text` ends, before its line break; npos if no line break ends it. A
  /// quote that is out of place ends the row with its first line, since the rest may be good rows.
  std::size_t row_end(std::string_view text);

 private:
  struct Parser;
  char separator_;
  std::unique_ptr<Parser> parser_;
};

/// The first CR or LF at or after `from`, or npos.
inline std::size_t find_line_break(std::string_view text, std::size_t from = 0) {
  // Steps keep a file that has only CRs from being searched to its end for each line.
  constexpr std::size_t kStep = 1024;
  for (; from < text.size(); from += kStep) {
    const std::string_view step = text.substr(from, kStep);
    const std::size_t feed = step.find('\n');
    const std::size_t found = std::min(feed, step.substr(0, feed).find('\r'));
    if (found != std::string_view::npos) return from + found;
  }
  return std::string_view::npos;
}

}  // namespace tine::detail
