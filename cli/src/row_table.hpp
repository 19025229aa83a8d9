#pragma once

#include <string>
#include <vector>

namespace tine::cli {

/// Prints rows in aligned columns, under their names. A column widens when later rows need it to.
class RowTable {
 public:
  /// With `shows_changes`, each row has a + or a - before it.
  RowTable(std::vector<std::string> columns, bool shows_changes);

  /// Each is a JSON object with a field for each column, and how many copies come or go.
  void print(const std::vector<std::pair<std::string, std::int64_t>>& rows);
  /// Says how many there were.
  void finish(const std::string& note = "");

 private:
  struct Cell {
    std::string text;
    std::size_t width = 0;
    bool is_number = false;
  };

  static Cell cell_of(std::string_view text, bool is_number);
  void print_cells(std::string line, const std::vector<Cell>& cells) const;

  std::vector<Cell> heading_;
  bool shows_changes_;
  std::vector<std::size_t> widths_;
  std::int64_t count_ = 0;
};

}  // namespace tine::cli
