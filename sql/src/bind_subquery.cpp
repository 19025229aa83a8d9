// A subquery in an expression is a join, which gives the rows a column for it.
#include <fmt/core.h>

#include "binder.hpp"

namespace tine::sql {
namespace {

std::string opposite_sign(std::string_view sign) {
  return sign == "="    ? "<>"
         : sign == "<>" ? "="
         : sign == "<"  ? ">="
         : sign == ">=" ? "<"
         : sign == ">"  ? "<="
                        : ">";
}

void add_join(const JoinOn& join, const RelationPtr& inner, const Node& link,
              const Clause& clause) {
  clause.additions->steps.emplace_back(
      [=, place = link.place](const RelationPtr& rows, const Regroup& regroup) {
        JoinOn regrouped = join;
        for (Expr& condition : regrouped.conditions) condition = regroup(condition);
        return relation(std::move(regrouped), {rows, inner}, place);
      });
}

}  // namespace

Expr Binder::subquery(const Node& link, const Clause& clause, bool is_filter) {
  if (clause.additions == nullptr)
    link.fail(fmt::format("a subquery is not allowed in {}", clause.name));
  const std::string& kind = link["subLinkType"].text;
  Query inner = query(link["subselect"], &clause.scope);
  if (kind == "EXPR_SUBLINK") return scalar_subquery(std::move(inner), link, clause);
  if (inner.has_default_row)
    link.fail("this subquery is an aggregate with one row, so compare its value");
  if (kind == "EXISTS_SUBLINK") return has_match(inner, {}, link, clause);
  if (kind != "ANY_SUBLINK" && kind != "ALL_SUBLINK")
    link.fail("this kind of subquery is not supported; for an array, write array_agg");
  return quantified_subquery(std::move(inner), link, clause, is_filter && kind == "ANY_SUBLINK");
}

Expr Binder::scalar_subquery(Query inner, const Node& link, const Clause& clause) {
  if (inner.outputs.size() != 1)
    link.fail("a subquery that stands for a value must have one column");
  Expr value = typing_.settled(inner.outputs.front().value);
  if (!inner.has_default_row) value = columns_.ref(finished(inner).columns.front().id);
  add_join({.kind = Join::left, .conditions = inner.correlation, .is_single = true}, inner.rows,
           link, clause);
  return value;
}

Expr Binder::has_match(const Query& inner, std::vector<Expr> conditions, const Node& link,
                       const Clause& clause) {
  conditions.insert(conditions.end(), inner.correlation.begin(), inner.correlation.end());
  const ColumnId mark =
      columns_.add({Kind::boolean}, fmt::format("exists({})", text_of(all_of(conditions))));
  add_join({.kind = Join::left, .conditions = std::move(conditions), .mark = mark}, inner.rows,
           link, clause);
  return columns_.ref(mark);
}

Expr Binder::quantified_subquery(Query inner, const Node& link, const Clause& clause,
                                 bool is_filter) {
  // ALL holds where the opposite holds of none.
  const bool is_all = link["subLinkType"].text == "ALL_SUBLINK";
  const std::string written = link["operName"] ? link["operName"].last_word() : "=";
  if (!is_comparison(written)) link.fail("ANY and ALL take only =, <>, <, <=, > and >=");
  const std::string sign = is_all ? opposite_sign(written) : written;
  const Node& tested = link["testexpr"];
  const std::vector<Expr> values = tested.kind == "RowExpr"
                                       ? expressions(tested["args"], clause)
                                       : std::vector{expression(tested, clause)};
  if (values.size() != inner.outputs.size() || values.empty())
    link.fail(fmt::format("the subquery must have {} column{}", values.size(),
                          values.size() == 1 ? "" : "s"));
  if (values.size() > 1 && sign != "=")
    link.fail("a row can be compared with a subquery only by IN and NOT IN");
  const Result result = finished(inner);
  std::vector<Expr> comparisons;
  for (const Expr& value : values)
    comparisons.push_back(
        typing_.call(sign, {value, columns_.ref(result.columns[comparisons.size()].id)}));
  const Expr holds = has_match(inner, comparisons, link, clause);
  if (is_filter) return holds;

  Expr is_unknown = is_missing(all_of(comparisons));
  if (values.size() == 1) {
    // Of the subquery's rows, this join then keeps only whether each is NULL.
    const ColumnId lacks =
        computed(inner.rows, {is_missing(columns_.ref(result.columns.front().id))}, link.place)
            .front();
    is_unknown = any_of({is_missing(values.front()), columns_.ref(lacks)});
  }
  const Expr any =
      first_case({holds, flag_constant(true), has_match(inner, {is_unknown}, link, clause),
                  constant({Kind::boolean}, {}), flag_constant(false)});
  return is_all ? negated(any) : any;
}

}  // namespace tine::sql
