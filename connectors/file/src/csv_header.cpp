#include "csv_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "tine/detail/csv_rows.hpp"
#include "tine/detail/json_shapes.hpp"
#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

constexpr std::string_view kSeparators = ",;\t|";
constexpr std::size_t kMaxTitleRows = 50;

/// A row, and how well it would do as the header.
struct Candidate {
  CsvHeader header;
  std::size_t found = 0;
  std::vector<std::string_view> missing;
  std::string_view repeated;
  /// An earlier row that is as full as this one, and so may be data rather than a title.
  std::string_view data_above;

  bool complete() const { return found > 0 && missing.empty(); }

  bool beats(const Candidate& other) const {
    if (complete() != other.complete()) return complete();
    if (complete() && header.offset != other.header.offset) {
      return header.offset < other.header.offset;
    }
    return found > other.found;
  }
};

Candidate judge(std::span<const std::string_view> fields, std::span<const CsvName> columns) {
  Candidate candidate;
  for (const CsvName& wanted : columns) {
    const std::string_view column = wanted.name;
    const auto count = std::ranges::count_if(
        fields, [&](std::string_view field) { return same_name(field, column); });
    if (count > 0) ++candidate.found;
    if (count > 1) candidate.repeated = column;
    if (count == 0 && wanted.required) candidate.missing.push_back(column);
  }
  return candidate;
}

/// Improves on `best` with the rows that `separator` gives, and returns how many it saw.
std::size_t search(std::string_view head, bool may_grow, char separator,
                   std::span<const CsvName> columns, std::optional<Candidate>& best) {
  CsvSplitter splitter(separator);
  std::size_t rows = 0;
  std::size_t most_filled = 0;
  std::string_view fullest_row;
  for (std::size_t at = 0; at < head.size() && rows <= kMaxTitleRows;) {
    if (head.substr(at).starts_with(kByteOrderMark)) at += kByteOrderMark.size();
    if (best && best->complete() && at > best->header.offset) break;
    const std::size_t offset = at;
    const std::size_t length = splitter.row_end(head.substr(at));
    if (length == std::string_view::npos && may_grow) break;
    const std::string_view row = head.substr(at, length);
    at += row.size() + 1;
    if (row.find_first_not_of(" \t,;|") == std::string_view::npos) continue;

    const auto fields = splitter.split(row).value_or(std::span<const std::string_view>());
    const auto filled = fields.size() - static_cast<std::size_t>(std::ranges::count(fields, ""));
    Candidate candidate = judge(fields, columns);
    candidate.header = {separator, std::string(row), offset, rows++};
    if (filled > 1 && most_filled >= filled) candidate.data_above = fullest_row;
    if (!best || candidate.beats(*best)) best = std::move(candidate);
    if (filled > most_filled) {
      most_filled = filled;
      fullest_row = row;
    }
  }
  return rows;
}

}  // namespace

std::optional<CsvHeader> find_csv_header(std::string_view head, bool may_grow,
                                         std::span<const CsvName> columns,
                                         const std::string& file) {
  const bool cut_short = head.size() >= kCsvHeaderBytes;
  std::optional<Candidate> best;
  std::size_t rows = 0;
  for (const char separator : kSeparators) {
    rows = std::max(rows, search(head, may_grow || cut_short, separator, columns, best));
  }
  if (!best) {
    if (!cut_short) return std::nullopt;
    throw Error(fmt::format("{} has no CSV header in its first {} KiB; add one", file,
                            kCsvHeaderBytes >> 10));
  }
  if (!best->complete()) {
    if (may_grow && !cut_short && best->found == 0 && rows <= kMaxTitleRows) return std::nullopt;
    throw Error(fmt::format(
        "{} has no CSV header that names the columns {}; the nearest row is {}. Add or correct "
        "the header, with commas, semicolons, tabs or bars between the names",
        file,
        best->missing.empty()
            ? fmt::to_string(fmt::join(columns | std::views::transform(&CsvName::name), ", "))
            : fmt::to_string(fmt::join(best->missing, ", ")),
        excerpt(best->header.row)));
  }
  if (!best->repeated.empty()) {
    throw Error(fmt::format("the CSV header of {} names the column {} twice; rename one", file,
                            best->repeated));
  }
  if (!best->data_above.empty()) {
    throw Error(fmt::format(
        "in {}, the row {} above the CSV header could be a title or data; delete it, or move it "
        "below the header",
        file, excerpt(best->data_above)));
  }
  return best->header;
}

}  // namespace tine::detail
