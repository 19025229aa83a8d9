#pragma once

#include <map>

#include "tine/sql/row_functions.hpp"

namespace tine::sql {

inline constexpr ColumnId kNoColumn = ~ColumnId{0};

/// Something done to each row, on the thread that has it.
struct RowStep {
  enum class Does {
    filter,
    compute,
    expand,
    /// Makes `expr`, less `before`, the row's event time.
    retime
  };

  Does does;
  Expr expr;
  Place place;
  ColumnId column = kNoColumn;
  // As in Expand.
  std::optional<ColumnId> ordinal;
  bool keeps_empty = false;
  Duration before{0};
  /// How much earlier than the former event time the new one may be.
  Duration trails{0};
  /// Rows of the same millisecond are then ordered by their microseconds.
  bool ranks = false;
};

/// How a column's times stand to the event time of their rows.
struct TimeFacts {
  /// If set, the column is always this much after it, to the millisecond.
  std::optional<Duration> ahead;
  /// It is never earlier by more.
  Duration trails{0};
  /// It is a window's bound, and all rows that have the same one have the same event time.
  bool names_window = false;
};

/// Where a table has its columns.
struct StoredTable {
  TablePoint point;
  ColumnList key;
  ColumnList value;
  /// In foreign form, the value has the key's columns too.
  Form form = Form::value;
  /// The value is only how many copies of the key there are.
  bool counts_copies = false;
};

/// A relation as a stream of Rows, and what is known of them.
struct Flow {
  PlanPoint point;
  /// If set, the rows are still this table's changes, which are not decoded unless they are needed.
  std::optional<StoredTable> table;
  /// Of the rows at `point`.
  ColumnList layout;
  /// Still to be done to those.
  std::vector<RowStep> steps;

  /// Whether rows can go, as well as come.
  bool updates = false;
  /// Empty unless it has event time.
  std::map<ColumnId, TimeFacts> times;
  // What its sources say of late records.
  bool drops_late = false;
  bool refuses_late = false;
  bool has_constants = false;
  /// No two rows are the same in all the columns of one of these.
  std::vector<ColumnSet> keys;
  /// The changes of rows that share these columns come in order.
  std::optional<ColumnSet> ordered_by;
  /// What has chosen its rows since the last state.
  std::string path;

  bool is_unique_in(const ColumnSet& columns) const;
  bool has_window_among(const ColumnList& columns) const;
  void filter(const std::vector<Expr>& conditions, const Place& place);
  void compute(ColumnId column, Expr value, const Place& place);
  /// The column must be among `times`.
  void retime(const Columns& columns, ColumnId column, const Place& place, Duration before = {},
              bool ranks = false);
  /// For a flow with no steps. A column that `names` lacks is forgotten.
  void rename(const std::map<ColumnId, ColumnId>& names);

  /// Puts its steps into the plan, so that `layout` has those columns. If it `is_exact` it has no
  /// others, and has them in that order.
  void settle(const Columns& columns, const ColumnList& wanted, bool is_exact = false);
  /// Of a settled flow. Each is named by its lineage.
  Selection select(const Columns& columns, const ColumnList& chosen) const;
  Selection select(const Columns& columns, std::span<const NamedColumn> chosen) const;
};

/// For a kernel that takes these by event time. Throws Mistake if their sources disagree.
bool drops_late(std::initializer_list<const Flow*> flows, const Place& place);

Flow flow_of(const StoredTable& table);
/// Gives each change as its row before and its row after. With `only_latest`, the row before is
/// given only if the key is deleted.
Own<Transforming> change_decoder(const Columns& columns, const StoredTable& table,
                                 bool only_latest = false);

/// Has messages and the plan's text say where in the file the node is from.
PlanPoint noted(const PlanPoint& point, const Place& place);

std::vector<Type> types_of(const Columns& columns, const ColumnList& ids);
ColumnList ids_of(std::span<const NamedColumn> columns);
ColumnList operator+(ColumnList left, const ColumnList& right);
inline ColumnList list_of(const ColumnSet& columns) { return {columns.begin(), columns.end()}; }
inline ColumnSet set_of(const ColumnList& columns) { return {columns.begin(), columns.end()}; }
/// The expression as it is evaluated on rows of that layout.
Expr for_layout(const Expr& expr, const ColumnList& layout);

}  // namespace tine::sql
