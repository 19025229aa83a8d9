#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tine/source.hpp"

namespace tine::detail {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// A header must end within this many bytes of its file's start.
inline constexpr std::size_t kCsvHeaderBytes = std::size_t{256} << 10;

struct CsvHeader {
  char separator = ',';
  std::string row;
  /// Where the row starts in its file.
  std::uint64_t offset = 0;
  /// The rows above it that are not blank.
  std::size_t title_rows = 0;
};

/// Finds the first row of `head` that names every column that is not optional. Returns nothing if
/// the file is blank, or `may_grow` and has shown no sign of a header yet. Throws Error otherwise.
std::optional<CsvHeader> find_csv_header(std::string_view head, bool may_grow,
                                         std::span<const CsvName> columns, const std::string& file);

}  // namespace tine::detail
