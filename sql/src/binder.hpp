#pragma once

#include "tine/sql/declarations.hpp"

namespace tine::sql {

struct ScopeColumn {
  std::string table;
  std::string name;
  Expr value;
  /// USING has put another in its place, unless its table is named.
  bool is_merged = false;
};

struct Scope {
  std::vector<ScopeColumn> columns;
  const Scope* outer = nullptr;
};

struct SelectedColumn {
  std::string name;
  Expr value;
};

struct SortTerm {
  Expr value;
  SortOrder order;
};

/// A query whose columns are still expressions.
struct Query {
  RelationPtr rows;
  std::vector<SelectedColumn> outputs;
  std::vector<SortTerm> order;
  bool is_limited = false;
  /// The conditions of its WHERE that use the columns of the query around it.
  std::vector<Expr> correlation;
  /// It is a correlated aggregate with no GROUP BY. Its outputs also hold where no row matches.
  bool has_default_row = false;
};

/// Puts an expression in the terms of the groups, if there are any.
using Regroup = std::function<Expr(const Expr&)>;

/// What a clause's expressions need of their rows: joins with subqueries, ranks and expansions.
struct Additions {
  RelationPtr applied_to(RelationPtr rows, const Regroup& regroup = std::identity()) const {
    for (const auto& add : steps) rows = add(rows, regroup);
    return rows;
  }

  std::vector<std::function<RelationPtr(RelationPtr, const Regroup&)>> steps;
  bool has_ranks = false;
  bool has_expansion = false;
};

/// The aggregates of one SELECT.
struct Grouping {
  /// Each with its argument, which is still to be computed.
  std::vector<std::pair<AggregateCall, std::optional<Expr>>> calls;
  Additions before;
};

/// Where an expression stands. What is null there is not allowed.
struct Clause {
  const Scope& scope;
  std::string_view name;
  Additions* additions = nullptr;
  Grouping* grouping = nullptr;
  bool is_select_list = false;
};

/// A part of FROM.
struct Source {
  RelationPtr rows;
  std::vector<ScopeColumn> columns;
};

/// Turns one statement's parse tree into relations. Every function throws Mistake.
class Binder {
 public:
  explicit Binder(Declarations& declared)
      : declared_(declared), typing_(declared.typing), columns_(declared.columns) {}

  // bind_select.cpp
  Query query(const Node& select, const Scope* outer);
  /// Makes its outputs columns, and gives the first ones those names.
  Result finished(Query& query, const Node& names = {});

  // bind_expression.cpp
  Expr expression(const Node& node, const Clause& clause);

 private:
  struct CommonTable {
    const Node& node;
    std::shared_ptr<const CommonTable> before;
  };
  struct Target {
    std::string name;
    /// Null if it comes from a *.
    const Node* node;
    std::optional<Expr> value;
  };

  // bind_select.cpp
  Query plain_query(const Node& select, const Scope* outer);
  Query values_query(const Node& select);
  Query set_operation(const Node& select);
  std::vector<Target> targets_of(const Node& select, const Scope& scope);
  std::vector<Expr> group_keys(const Node& select, std::vector<Target>& targets,
                               const Clause& clause);
  Expr output_or_expression(const Node& node, const Query& query, const Clause& clause);
  std::vector<SortTerm> sort_terms(const Node& list, const Clause& clause,
                                   const Query* query = nullptr);
  /// Returns how to put expressions in the terms of the groups.
  Regroup group(Query& query, const std::vector<Expr>& keys, const Grouping& grouping,
                const Place& place);
  void make_distinct(Query& query, const Place& place);
  void keep_first(Query& query, const std::vector<Expr>& partition, std::int64_t skipped,
                  std::optional<std::int64_t> count, const Place& place);
  void limit(Query& query, const Node& select);
  /// What a correlated query must also be grouped by.
  ColumnList correlation_keys(Query& query, const Place& place);
  /// Adds to the rows those of the values that are not among their columns.
  ColumnList computed(RelationPtr& rows, const std::vector<Expr>& values, const Place& place,
                      bool are_new = false);
  RelationPtr ranked(RelationPtr rows, const std::vector<Expr>& partition,
                     const std::vector<SortTerm>& order, ColumnId number, const Place& place);

  // bind_from.cpp
  Source from_clause(const Node& select, const Scope* outer);
  Source from_item(const Node& item, const Scope* outer);
  Source named_source(const std::string& name, const Node& at, bool is_of_inserts = false);
  Source query_source(Query& query, const Node& names);
  Source window_source(const Node& call);
  Source function_source(Source left, const Node& item, const Scope* outer, bool keeps_empty);
  /// `join` is absent for a comma.
  Source joined(Source left, const Node& right, const Node& join, const Scope* outer);
  std::vector<Expr> merge_shared_columns(Source& left, Source& right, const Node& join, Join kind,
                                         std::vector<ScopeColumn>& merged);

  // bind_expression.cpp
  /// Counts an expression that has been bound or copied against the limit of a statement.
  Expr counted(Expr made, const Node& node);
  Expr untyped_expression(const Node& node, const Clause& clause);
  std::vector<Expr> expressions(const Node& list, const Clause& clause);
  /// For a place where NULL counts as false.
  Expr filter(const Node& node, const Clause& clause);
  Expr constant_of(const Node& node, const Type& type, std::string_view clause);
  Expr column(const Node& reference, const Scope& scope);
  Expr indirection(const Node& node, const Clause& clause);
  Expr conversion(const Node& node, const Clause& clause);
  Expr operation(const Node& node, const Clause& clause);
  Expr comparison(std::string_view sign, const Node& left, const Node& right, const Clause& clause);
  Expr choice(const Node& node, const Clause& clause);
  Expr truth_test(const Node& node, const Clause& clause);
  Expr clock(const Node& node, Kind kind);

  // bind_calls.cpp
  Expr call(const Node& node, const Clause& clause);
  Expr row_number(const Node& node, const Clause& clause);
  Expr expansion(Expr array, const Node& node, const Clause& clause);
  Expr aggregate(const Node& node, const Clause& clause);

  // bind_subquery.cpp
  Expr subquery(const Node& link, const Clause& clause, bool is_filter);
  Expr scalar_subquery(Query inner, const Node& link, const Clause& clause);
  Expr quantified_subquery(Query inner, const Node& link, const Clause& clause, bool is_filter);
  Expr has_match(const Query& inner, std::vector<Expr> conditions, const Node& link,
                 const Clause& clause);

  Declarations& declared_;
  const Typing& typing_;
  Columns& columns_;
  std::shared_ptr<const CommonTable> common_tables_;
  /// By name, how often each input has been read.
  std::map<std::string, int> scans_;
  std::size_t queries_ = 0;
  std::size_t depth_ = 0;
  std::size_t expression_parts_ = 0;
};

/// The name that PostgreSQL gives an expression's column.
std::string default_name(const Node& expression);
/// now(), CURRENT_TIMESTAMP and their like.
bool is_wall_clock(const Node& expression);

}  // namespace tine::sql
