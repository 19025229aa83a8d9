#include "tine/sql/relation.hpp"

#include <fmt/core.h>

namespace tine::sql {
namespace {

constexpr std::size_t kMaxRelations = 2000;
constexpr std::size_t kMaxRelationDepth = 400;
constexpr std::size_t kMaxLineageBytes = 200;

/// Turns the columns of a relation's inputs into its own.
struct ColumnRule {
  void uses(const Expr& expr) const {
    if (expr.is_column() && !columns.contains(expr.column)) {
      fail_at(expr.place.or_else(place),
              "a subquery may use the columns of the query just around it only in its WHERE");
    }
    for (const Expr& arg : expr.args) uses(arg);
  }

  void operator()(const Scan& scan) const {
    columns.insert(scan.columns.begin(), scan.columns.end());
  }
  void operator()(const Constants& rows) const {
    columns.insert(rows.columns.begin(), rows.columns.end());
  }
  void operator()(const Filter& filter) const { uses(filter.condition); }
  void operator()(const Compute& compute) const {
    for (const auto& [id, value] : compute.columns) {
      uses(value);
      columns.insert(id);
    }
  }
  void operator()(const Expand& expand) const {
    uses(expand.array);
    columns.insert({expand.element, expand.ordinal.value_or(expand.element)});
  }
  void operator()(const Windows& windows) const { columns.insert({windows.start, windows.end}); }
  void operator()(const Aggregate& aggregate) const {
    columns = {aggregate.keys.begin(), aggregate.keys.end()};
    for (const AggregateCall& call : aggregate.calls) columns.insert(call.result);
  }
  void operator()(const JoinOn& join) const {
    for (const Expr& condition : join.conditions) uses(condition);
    if (!join.mark) return;
    columns = inputs.front()->columns;
    columns.insert(*join.mark);
  }
  void operator()(const Rank& rank) const { columns.insert(rank.number); }
  void operator()(const UnionAll& all) const { columns = {all.columns.begin(), all.columns.end()}; }

  ColumnSet& columns;
  const std::vector<RelationPtr>& inputs;
  const Place& place;
};

}  // namespace

ColumnId Columns::add(const Type& type, std::string lineage) {
  all_.push_back(column_ref(all_.size(), type, abridged(std::move(lineage), kMaxLineageBytes)));
  return all_.size() - 1;
}

std::vector<NamedColumn> with_distinct_names(const std::vector<NamedColumn>& columns) {
  std::vector<NamedColumn> distinct;
  for (const auto& [name, id] : columns) {
    std::string own = name;
    for (int number = 2; std::ranges::count(distinct, own, &NamedColumn::name) > 0; ++number)
      own = fmt::format("{}_{}", name, number);
    distinct.push_back({own, id});
  }
  return distinct;
}

RelationPtr relation(Relation::What what, std::vector<RelationPtr> inputs, const Place& place) {
  Relation made{std::move(what), std::move(inputs), place};
  for (const RelationPtr& input : made.inputs) {
    made.columns.insert(input->columns.begin(), input->columns.end());
    made.size += input->size;
    made.depth = std::max(made.depth, input->depth + 1);
  }
  if (made.size > kMaxRelations || made.depth > kMaxRelationDepth) {
    fail_at(place,
            fmt::format(
                "with its views written out, a query may have at most {} steps, and {} in a row",
                kMaxRelations, kMaxRelationDepth));
  }
  std::visit(ColumnRule{made.columns, made.inputs, place}, made.what);
  return std::make_shared<const Relation>(std::move(made));
}

}  // namespace tine::sql
