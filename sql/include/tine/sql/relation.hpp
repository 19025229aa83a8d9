#pragma once

#include <array>
#include <variant>

#include "tine/options.hpp"
#include "tine/sql/encoding.hpp"
#include "tine/sql/expr.hpp"

// What a query means, once its names and types are settled. Columns pass through a relation unless
// it says otherwise, and the planner drops those that nothing needs.
namespace tine::sql {

class Input;

/// Every column of a job's queries.
class Columns {
 public:
  /// Its lineage says what it is made from, whatever it is called.
  ColumnId add(const Type& type, std::string lineage);
  Expr ref(ColumnId id) const { return all_.at(id); }
  const Type& type(ColumnId id) const { return all_.at(id).type; }
  const std::string& lineage(ColumnId id) const { return all_.at(id).name; }

 private:
  std::vector<Expr> all_;
};

using ColumnList = std::vector<ColumnId>;

struct NamedColumn {
  std::string name;
  ColumnId id;
};

/// A name that is there already gets a number.
std::vector<NamedColumn> with_distinct_names(const std::vector<NamedColumn>& columns);

struct SortColumn {
  ColumnId id;
  SortOrder order;
};

struct Scan {
  std::shared_ptr<Input> input;
  /// For each of the input's own.
  ColumnList columns;
  /// Only the rows that were inserted, as they were then.
  bool is_of_inserts = false;
};

struct Constants {
  ColumnList columns;
  std::vector<std::vector<Expr>> rows;
};

struct Filter {
  Expr condition;
};

struct Compute {
  std::vector<std::pair<ColumnId, Expr>> columns;
};

/// A row for each element of an array.
struct Expand {
  Expr array;
  ColumnId element;
  std::optional<ColumnId> ordinal;
  /// An empty array gives a row of NULLs.
  bool keeps_empty = false;
};

/// A row for each window that the row is in.
struct Windows {
  std::variant<TimeWindows, CalendarWindows, SessionWindows> shape;
  /// Without it they go by the wall clock.
  std::optional<ColumnId> time;
  ColumnId start;
  ColumnId end;
};

/// An aggregate passes over the rows whose argument is NULL.
struct AggregateCall {
  enum class Function {
    count,
    sum,
    mean,
    min,
    max,
    /// Of floats: the count times the sum of the squares, less the square of the sum.
    spread,
    /// Its argument is a record of what to sort by, and then the element.
    list,
    approximate_count,
    approximate_percentile
  };

  Function function = Function::count;
  ColumnId result = 0;
  std::optional<ColumnId> argument;
  bool is_distinct = false;
  /// For a list, with the most elements that it has.
  std::vector<SortOrder> order;
  std::optional<std::int64_t> limit;
  double fraction = 0;

  bool operator==(const AggregateCall&) const = default;
};

/// Only its keys and results pass on.
struct Aggregate {
  ColumnList keys;
  std::vector<AggregateCall> calls;
};

struct JoinOn {
  Join kind = Join::inner;
  std::vector<Expr> conditions;
  /// If set, each left row passes on once, with this in place of the right side: whether it
  /// matches.
  std::optional<ColumnId> mark;
  /// It is refused if a left row might match several.
  bool is_single = false;
  /// The right side is a Scan, and a left row meets it as it was at `as_of`, or else as it is then.
  bool is_temporal = false;
  std::optional<ColumnId> as_of;
};

/// Numbers each partition's rows from 1.
struct Rank {
  ColumnList partition;
  std::vector<SortColumn> order;
  ColumnId number;
};

/// Only its own columns pass on.
struct UnionAll {
  ColumnList columns;
  std::array<ColumnList, 2> from;
};

struct Relation;
using RelationPtr = std::shared_ptr<const Relation>;

struct Relation {
  using What = std::variant<Scan, Constants, Filter, Compute, Expand, Windows, Aggregate, JoinOn,
                            Rank, UnionAll>;

  What what;
  std::vector<RelationPtr> inputs;
  Place place;
  ColumnSet columns;
  // Of the tree below it.
  std::size_t size = 1;
  std::size_t depth = 1;
};

/// Throws Mistake if it uses a column that its inputs lack, or if the tree is too large.
RelationPtr relation(Relation::What what, std::vector<RelationPtr> inputs, const Place& place);

/// A query's result. No column is there twice.
struct Result {
  RelationPtr rows;
  std::vector<NamedColumn> columns;
  std::vector<SortColumn> order;
  /// It has an ORDER BY that no LIMIT gives a meaning.
  bool is_only_sorted = false;
};

}  // namespace tine::sql
