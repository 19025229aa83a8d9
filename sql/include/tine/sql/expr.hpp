#pragma once

#include <functional>
#include <set>

#include "tine/sql/script.hpp"
#include "tine/sql/value.hpp"

namespace tine::sql {

/// Names a column throughout a job. In an expression that is ready to run, it is an index in a row.
using ColumnId = std::size_t;
using ColumnSet = std::set<ColumnId>;

struct Call;

/// A typed expression. Any number of threads may evaluate it.
struct Expr {
  enum class Is {
    constant,
    column,
    /// A function that is not called if an argument is NULL, and then gives NULL.
    strict,
    total,
    /// It evaluates those of its arguments that it needs.
    lazy
  };
  using Body = Value (*)(const Call& call);

  Value operator()(const Value* row, Arena& arena) const {
    return is == Is::column ? row[column] : is == Is::constant ? value : call(row, arena);
  }
  /// Wherever the two were written.
  bool operator==(const Expr& other) const;

  bool is_constant() const { return is == Is::constant; }
  bool is_column() const { return is == Is::column; }
  bool calls(std::string_view function) const { return is > Is::column && name == function; }

  Is is = Is::constant;
  Type type;
  /// A function's name, a constant as it is written, or a column's lineage.
  std::string name;
  std::vector<Expr> args;
  Body body = nullptr;
  ColumnId column = 0;
  Value value;
  /// Holds what `value` points to.
  std::shared_ptr<const Arena> storage;
  /// How many expressions it is made of, and how many lie one inside another.
  std::size_t size = 1;
  std::size_t depth = 1;
  Place place;

 private:
  Value call(const Value* row, Arena& arena) const;
};

/// What a function's body is given.
struct Call {
  /// For one that is lazy.
  Value evaluate(std::size_t at) const { return expr.args[at](row, arena); }

  const Value& operator[](std::size_t at) const { return args[at]; }
  std::size_t size() const { return expr.args.size(); }
  const Type& type(std::size_t at) const { return expr.args[at].type; }
  std::int64_t whole(std::size_t at) const { return args[at].whole; }
  double real(std::size_t at) const { return args[at].real; }
  std::string_view text(std::size_t at) const { return args[at].text(); }
  const Decimal& decimal(std::size_t at) const { return *args[at].decimal; }
  const Interval& interval(std::size_t at) const { return *args[at].interval; }
  /// For a function that is given the job's time zone, as its last argument.
  std::string_view zone() const { return text(size() - 1); }

  template <class T>
  Value give(const T& result) const {
    return kept(result, arena);
  }

  const Expr& expr;
  const Value* args;
  const Value* row;
  Arena& arena;
};

Expr constant(Type type, Value value);
Expr flag_constant(bool flag);
Expr whole_constant(std::int64_t whole, Kind kind = Kind::bigint);
Expr text_constant(std::string_view text);
Expr column_ref(ColumnId id, Type type, std::string lineage);
/// Throws Error if an expression of that size is too large.
void check_parts(std::size_t count);
/// With constant arguments it is evaluated now. Throws Error if that fails, or if it is too large.
Expr applied(std::string name, Type type, Expr::Body body, std::vector<Expr> args,
             Expr::Is is = Expr::Is::strict);

// These take arguments whose types fit.
Expr all_of(std::vector<Expr> conditions);
Expr any_of(std::vector<Expr> conditions);
Expr negated(Expr condition);
/// Of the value itself, even if it is a record.
Expr is_missing(Expr value);
Expr is_there(Expr value);
/// Conditions and results by turns, and then the result for all else.
Expr first_case(std::vector<Expr> branches);
/// NULL unless the condition is true.
Expr only_if(Expr condition, Expr value);
Expr first_present(std::vector<Expr> values);
/// Its fields are named f1, f2 and so on.
Expr record_of(std::vector<Expr> fields);
Expr field_of(Expr record, std::size_t index);

/// The conditions that must all hold.
std::vector<Expr> conjuncts_of(const Expr& condition);
void add_columns(const Expr& expr, ColumnSet& columns);
/// Whether it uses no other columns.
bool is_within(const Expr& expr, const ColumnSet& columns);
/// Replaces each outermost part for which `replacement` gives something.
Expr rewritten(const Expr& expr,
               const std::function<std::optional<Expr>(const Expr&)>& replacement);

/// The same in every run of the job, whatever names and layout the file has.
std::string text_of(const Expr& expr);
/// If it is longer than `most`, its start and a hash of it.
std::string abridged(std::string text, std::size_t most);

}  // namespace tine::sql
