#include "row_table.hpp"

#include <fmt/format.h>

#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwchar>

#include "output.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::cli {

RowTable::RowTable(std::vector<std::string> columns, bool shows_changes)
    : shows_changes_(shows_changes) {
  for (const std::string& name : columns) heading_.push_back(cell_of(name, false));
}

/// A control character is written as an escape, so that a value cannot steer the terminal.
RowTable::Cell RowTable::cell_of(std::string_view text, bool is_number) {
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t former = uselocale(kUnicode);
  Cell cell{.is_number = is_number};
  for (const char32_t letter :
       boost::locale::conv::utf_to_utf<char32_t>(text.data(), text.data() + text.size())) {
    const int width = letter == 0 ? -1 : wcwidth(static_cast<wchar_t>(letter));
    const std::string shown = width >= 0
                                  ? boost::locale::conv::utf_to_utf<char>(&letter, &letter + 1)
                              : letter == '\n' ? "\\n"
                                               : fmt::format("\\u{:04x}", std::uint32_t{letter});
    cell.text += shown;
    cell.width += width >= 0 ? static_cast<std::size_t>(width) : shown.size();
  }
  uselocale(former);
  return cell;
}

void RowTable::print_cells(std::string line, const std::vector<Cell>& cells) const {
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const std::string padding(widths_[at] - cells[at].width, ' ');
    line += at == 0 ? " " : " | ";
    line += cells[at].is_number ? padding + cells[at].text
                                : cells[at].text + (at + 1 < cells.size() ? padding : "");
  }
  print_line(line);
}

void RowTable::print(const std::vector<std::pair<std::string, std::int64_t>>& rows) {
  const bool is_first = widths_.empty();
  for (std::size_t at = widths_.size(); at < heading_.size(); ++at)
    widths_.push_back(heading_[at].width);
  std::vector<std::vector<Cell>> lines;
  for (const auto& [json, copies] : rows) {
    std::vector<Cell>& cells = lines.emplace_back();
    for (const std::optional<std::string>& field : sql::fields_in(json)) {
      double number = 0;
      const Cell& cell = cells.emplace_back(
          cell_of(field.value_or("NULL"), field && detail::parse_number(*field, number)));
      widths_.at(cells.size() - 1) = std::max(widths_[cells.size() - 1], cell.width);
    }
  }
  if (is_first) {
    print_cells(shows_changes_ ? " " : "", heading_);
    std::vector<std::string> rules;
    for (const std::size_t width : widths_) rules.emplace_back(width + 2, '-');
    print_line(fmt::format("{}{}", shows_changes_ ? "-" : "", fmt::join(rules, "+")));
  }
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const std::int64_t copies = rows[at].second;
    count_ += copies;
    for (std::int64_t left = std::abs(copies); left > 0; --left)
      print_cells(!shows_changes_ ? "" : copies > 0 ? "+" : "-", lines[at]);
  }
}

void RowTable::finish(const std::string& note) {
  print({});
  print_line(fmt::format("({} row{}{})", count_, count_ == 1 ? "" : "s", note));
}

}  // namespace tine::cli
