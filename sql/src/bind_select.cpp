// A SELECT, from its WHERE on, and queries made of several.
#include <fmt/core.h>

#include "binder.hpp"
#include "tine/detail/parse_number.hpp"

namespace tine::sql {
namespace {

constexpr std::size_t kMaxQueries = 1000;
constexpr std::size_t kMaxQueryDepth = 200;
constexpr std::size_t kMaxOutputs = 256;

void check_outputs(std::size_t count, const Node& select) {
  if (count > kMaxOutputs)
    select.fail(fmt::format("a query may have at most {} columns", kMaxOutputs));
}

/// For `GROUP BY 2` and `ORDER BY 2`.
std::optional<std::size_t> position_in(const Node& node, std::size_t count) {
  if (node.kind != "A_Const") return std::nullopt;
  std::size_t position = 0;
  if (!parse_number(node["ival"].text, position) || position < 1 || position > count)
    node.fail(fmt::format("a constant here must be the position of a column, from 1 to {}", count));
  return position - 1;
}

/// Empty unless it is a name without a table.
std::string bare_name(const Node& node) {
  return node.kind == "ColumnRef" && node["fields"].size() == 1 ? node["fields"].last_word() : "";
}

std::vector<Expr> values_of(const Query& query) {
  std::vector<Expr> values;
  for (const SelectedColumn& output : query.outputs) values.push_back(output.value);
  return values;
}

ColumnList without_repeats(const ColumnList& all) {
  ColumnList once;
  std::ranges::copy_if(all, std::back_inserter(once),
                       [&](ColumnId id) { return std::ranges::count(once, id) == 0; });
  return once;
}

}  // namespace

Query Binder::query(const Node& select, const Scope* outer) {
  if (!select.kind.empty() && select.kind != "SelectStmt") select.fail("expected a SELECT");
  if (++queries_ > kMaxQueries || ++depth_ > kMaxQueryDepth) {
    select.fail(
        fmt::format("with its views written out, a statement may have at most {} queries, and {} "
                    "inside one another",
                    kMaxQueries, kMaxQueryDepth));
  }
  select.allow_only({"distinctClause", "targetList", "fromClause", "whereClause", "groupClause",
                     "havingClause", "valuesLists", "sortClause", "limitOffset", "limitCount",
                     "limitOption", "withClause", "op", "all", "larg", "rarg"});
  const auto around = common_tables_;
  select["withClause"].allow_only({"ctes"});
  for (const Node& table : select["withClause"]["ctes"]) {
    table.allow_only({"ctename", "aliascolnames", "ctematerialized", "ctequery"});
    common_tables_ = std::make_shared<const CommonTable>(CommonTable{table, common_tables_});
  }
  Query made = select["larg"]          ? set_operation(select)
               : select["valuesLists"] ? values_query(select)
                                       : plain_query(select, outer);
  check_outputs(made.outputs.size(), select);
  if (select["larg"] || select["valuesLists"]) {
    Scope outputs;
    for (const auto& [name, value] : made.outputs) outputs.columns.push_back({"", name, value});
    made.order = sort_terms(select["sortClause"], {outputs, "ORDER BY"}, &made);
  }
  limit(made, select);
  common_tables_ = around;
  --depth_;
  return made;
}

Query Binder::plain_query(const Node& select, const Scope* outer) {
  const Place& place = select.place;
  Source from = from_clause(select, outer);
  const Scope scope{std::move(from.columns), outer};
  Query query{from.rows};
  if (const Node& where = select["whereClause"]) {
    Additions subqueries;
    const Expr condition = filter(where, {scope, "WHERE", &subqueries});
    query.rows = subqueries.applied_to(query.rows);
    std::vector<Expr> own;
    for (Expr& part : conjuncts_of(condition))
      (is_within(part, query.rows->columns) ? own : query.correlation).push_back(std::move(part));
    query.rows = relation(Filter{all_of(std::move(own))}, {query.rows}, where.place);
  }

  Grouping grouping;
  Additions for_having;
  Additions for_outputs;
  const Clause list{scope, "the select list", &for_outputs, &grouping, true};
  std::vector<Target> targets = targets_of(select, scope);
  const std::vector<Expr> keys = group_keys(select, targets, {scope, "GROUP BY", &grouping.before});
  for (const Target& target : targets)
    query.outputs.push_back(
        {target.name, target.value ? *target.value : expression(*target.node, list)});
  const Node& having = select["havingClause"];
  const Expr kept_groups =
      having ? filter(having, {scope, "HAVING", &for_having, &grouping}) : flag_constant(true);
  query.order = sort_terms(select["sortClause"], list, &query);
  std::vector<Expr> distinct_on;
  for (const Node& term : select["distinctClause"]) {
    if (term.size() > 0) distinct_on.push_back(output_or_expression(term, query, list));
  }
  if (for_outputs.has_ranks && !query.correlation.empty())
    select.fail("row_number() is not supported in a correlated subquery");

  Regroup regroup = std::identity();
  if (!keys.empty() || having || !grouping.calls.empty())
    regroup = group(query, keys, grouping, place);
  for (SelectedColumn& output : query.outputs) output.value = regroup(output.value);
  for (SortTerm& term : query.order) term.value = regroup(term.value);
  for (Expr& term : distinct_on) term = regroup(term);
  if (query.has_default_row) {
    if (!for_having.steps.empty() || !for_outputs.steps.empty() || select["distinctClause"] ||
        select["limitCount"] || select["limitOffset"])
      select.fail(
          "a correlated aggregate cannot have DISTINCT, LIMIT, or a subquery beside its "
          "aggregates");
    for (SelectedColumn& output : query.outputs) {
      if (having) output.value = only_if(regroup(kept_groups), typing_.settled(output.value));
    }
    return query;
  }
  query.rows = for_having.applied_to(query.rows, regroup);
  if (having) query.rows = relation(Filter{regroup(kept_groups)}, {query.rows}, having.place);
  query.rows = for_outputs.applied_to(query.rows, regroup);
  if (!distinct_on.empty()) {
    keep_first(query, distinct_on, 0, 1, place);
  } else if (select["distinctClause"]) {
    make_distinct(query, place);
  }
  return query;
}

std::vector<Binder::Target> Binder::targets_of(const Node& select, const Scope& scope) {
  std::vector<Target> targets;
  for (const Node& target : select["targetList"]) {
    const Node& value = target["val"];
    const Node& parts = value.kind == "A_Indirection" ? value["indirection"] : value["fields"];
    if (parts.size() == 0 || parts.children.back().kind != "A_Star") {
      targets.push_back({target["name"] ? target["name"].text : default_name(value), &value});
    } else if (value.kind == "A_Indirection") {
      const Node& whole = value["arg"];
      if (parts.size() > 1) value.fail("write the record in parentheses of its own before .*");
      const Expr record = expression(whole, {scope, "a record before .*"});
      if (record.type.kind != Kind::record)
        value.fail(".* needs a record, not " + name_of(record.type));
      for (std::size_t at = 0; at < record.type.parts.size(); ++at)
        targets.push_back({record.type.parts[at].field, nullptr, field_of(record, at)});
    } else {
      const std::size_t before = targets.size();
      for (ScopeColumn column : scope.columns) {
        column.value.place = value.place;
        if (parts.size() == 1 ? !column.is_merged
                              : parts.size() == 2 && column.table == parts.at(0).text)
          targets.push_back({column.name, nullptr, column.value});
      }
      if (targets.size() == before && (parts.size() > 1 || !select["fromClause"]))
        value.fail("FROM has no such table");
    }
    check_outputs(targets.size(), select);
  }
  return targets;
}

std::vector<Expr> Binder::group_keys(const Node& select, std::vector<Target>& targets,
                                     const Clause& clause) {
  std::vector<Expr> keys;
  for (const Node& key : select["groupClause"]) {
    if (key.kind == "GroupingSet")
      key.fail("GROUPING SETS, ROLLUP and CUBE are not supported; write a UNION ALL");
    if (key.kind == "RowExpr") {
      std::ranges::move(expressions(key["args"], clause), std::back_inserter(keys));
      continue;
    }
    auto target = targets.end();
    if (const auto position = position_in(key, targets.size())) {
      target = targets.begin() + static_cast<std::ptrdiff_t>(*position);
    } else if (std::ranges::count(clause.scope.columns, bare_name(key), &ScopeColumn::name) == 0) {
      target = std::ranges::find(targets, bare_name(key), &Target::name);
    }
    if (target != targets.end() && !target->value)
      target->value = typing_.settled(expression(*target->node, clause));
    keys.push_back(target != targets.end() ? counted(*target->value, key)
                                           : expression(key, clause));
  }
  return keys;
}

Expr Binder::output_or_expression(const Node& node, const Query& query, const Clause& clause) {
  if (const auto position = position_in(node, query.outputs.size()))
    return counted(query.outputs[*position].value, node);
  const SelectedColumn* found = nullptr;
  for (const SelectedColumn& output : query.outputs) {
    if (output.name != bare_name(node)) continue;
    if (found != nullptr && found->value != output.value)
      node.fail(fmt::format("two columns are called \"{}\"", output.name));
    found = &output;
  }
  return found != nullptr ? counted(found->value, node) : expression(node, clause);
}

std::vector<SortTerm> Binder::sort_terms(const Node& list, const Clause& clause,
                                         const Query* query) {
  std::vector<SortTerm> terms;
  for (const Node& term : list) {
    term.allow_only({"node", "sortby_dir", "sortby_nulls"});
    Expr value = query != nullptr ? output_or_expression(term["node"], *query, clause)
                                  : expression(term["node"], clause);
    placed(term.place, [&] { require_order(value.type); });
    const bool is_descending = term["sortby_dir"].text == "SORTBY_DESC";
    const std::string& nulls = term["sortby_nulls"].text;
    terms.push_back(
        {typing_.settled(std::move(value)),
         {is_descending,
          nulls == "SORTBY_NULLS_DEFAULT" ? is_descending : nulls == "SORTBY_NULLS_FIRST"}});
  }
  return terms;
}

Regroup Binder::group(Query& query, const std::vector<Expr>& keys, const Grouping& grouping,
                      const Place& place) {
  query.has_default_row = keys.empty() && !query.correlation.empty();
  query.rows = grouping.before.applied_to(query.rows);
  Aggregate aggregate{correlation_keys(query, place)};
  const ColumnList key_ids = computed(query.rows, keys, place);
  aggregate.keys.insert(aggregate.keys.end(), key_ids.begin(), key_ids.end());
  aggregate.keys = without_repeats(aggregate.keys);
  std::vector<Expr> arguments;
  for (const auto& [call, argument] : grouping.calls) {
    if (argument) arguments.push_back(*argument);
  }
  const ColumnList argument_ids = computed(query.rows, arguments, place);
  ColumnSet counts;
  for (auto next = argument_ids.begin(); const auto& [call, argument] : grouping.calls) {
    using enum AggregateCall::Function;
    aggregate.calls.push_back(call);
    if (argument) aggregate.calls.back().argument = *next++;
    if (query.has_default_row && (call.function == count || call.function == approximate_count))
      counts.insert(call.result);
  }
  const RelationPtr ungrouped =
      std::exchange(query.rows, relation(std::move(aggregate), {query.rows}, place));
  return [=, this](const Expr& whole) {
    return rewritten(whole, [&](const Expr& part) -> std::optional<Expr> {
      if (const auto key = std::ranges::find(keys, part); key != keys.end() && !part.is_constant())
        return columns_.ref(key_ids[static_cast<std::size_t>(key - keys.begin())]);
      if (!part.is_column()) return std::nullopt;
      if (ungrouped->columns.contains(part.column))
        fail_at(part.place.or_else(place),
                "this column must be in GROUP BY, or inside an aggregate");
      return counts.contains(part.column) ? first_present({part, whole_constant(0)}) : part;
    });
  };
}

void Binder::make_distinct(Query& query, const Place& place) {
  const std::vector<Expr> values = values_of(query);
  ColumnList keys = computed(query.rows, values, place);
  for (std::size_t at = 0; at < values.size(); ++at)
    query.outputs[at].value = columns_.ref(keys[at]);
  for (SortTerm& term : query.order) {
    const auto found = std::ranges::find(values, term.value);
    if (found == values.end())
      fail_at(place, "with DISTINCT, ORDER BY may have only what the select list has");
    term.value = columns_.ref(keys[static_cast<std::size_t>(found - values.begin())]);
  }
  std::ranges::copy(correlation_keys(query, place), std::back_inserter(keys));
  query.rows = relation(Aggregate{without_repeats(keys)}, {query.rows}, place);
}

RelationPtr Binder::ranked(RelationPtr rows, const std::vector<Expr>& partition,
                           const std::vector<SortTerm>& order, ColumnId number,
                           const Place& place) {
  Rank rank{without_repeats(computed(rows, partition, place)), {}, number};
  for (const auto& [value, direction] : order) {
    const ColumnId id = computed(rows, {value}, place).front();
    if (std::ranges::count(partition, value) == 0) rank.order.push_back({id, direction});
  }
  return relation(std::move(rank), {rows}, place);
}

void Binder::keep_first(Query& query, const std::vector<Expr>& partition, std::int64_t skipped,
                        std::optional<std::int64_t> count, const Place& place) {
  std::vector<Expr> within = partition;
  for (const ColumnId key : correlation_keys(query, place)) within.push_back(columns_.ref(key));
  const ColumnId number = columns_.add({Kind::bigint}, "row_number()");
  std::vector<Expr> bounds;
  if (skipped > 0)
    bounds.push_back(typing_.call(">", {columns_.ref(number), whole_constant(skipped)}));
  if (count)
    bounds.push_back(typing_.call("<=", {columns_.ref(number), whole_constant(skipped + *count)}));
  query.rows = relation(Filter{all_of(std::move(bounds))},
                        {ranked(query.rows, within, query.order, number, place)}, place);
  query.is_limited = true;
}

void Binder::limit(Query& query, const Node& select) {
  const auto count_in = [&](const Node& node) -> std::optional<std::int64_t> {
    if (!node) return std::nullopt;
    const Value count = constant_of(node, {Kind::bigint}, "LIMIT").value;
    if (count.whole < 0) node.fail("LIMIT and OFFSET cannot be negative");
    if (count.is_null) return std::nullopt;
    return std::min(count.whole, std::numeric_limits<std::int64_t>::max() / 2);
  };
  if (select["limitOption"].text == "LIMIT_OPTION_WITH_TIES")
    select["limitCount"].fail("WITH TIES is not supported");
  const auto count = count_in(select["limitCount"]);
  const std::int64_t skipped = count_in(select["limitOffset"]).value_or(0);
  if (count || skipped > 0)
    keep_first(query, {}, skipped, count, select[count ? "limitCount" : "limitOffset"].place);
}

ColumnList Binder::correlation_keys(Query& query, const Place& place) {
  const ColumnSet own = query.rows->columns;
  const auto is_outer = [&](const Expr& value) {
    ColumnSet used;
    add_columns(value, used);
    return std::ranges::none_of(used, [&](ColumnId id) { return own.contains(id); });
  };
  ColumnList keys;
  for (Expr& condition : query.correlation) {
    if (is_outer(condition)) continue;
    const std::size_t inner = condition.calls("=") && is_outer(condition.args[0]) ? 1 : 0;
    if (!condition.calls("=") || !is_within(condition.args[inner], own) ||
        !is_outer(condition.args[1 - inner])) {
      fail_at(condition.place.or_else(place),
              "a subquery that aggregates, or has DISTINCT or LIMIT, can be tied to the outer "
              "query only by =");
    }
    keys.push_back(computed(query.rows, {condition.args[inner]}, place).front());
    condition.args[inner] = columns_.ref(keys.back());
  }
  return keys;
}

ColumnList Binder::computed(RelationPtr& rows, const std::vector<Expr>& values, const Place& place,
                            bool are_new) {
  ColumnList ids;
  Compute compute;
  for (const Expr& value : values) {
    const auto same = std::ranges::find(compute.columns, value, &std::pair<ColumnId, Expr>::second);
    const bool is_there = value.is_column() && rows->columns.contains(value.column);
    if (is_there && !(are_new && std::ranges::count(ids, value.column) > 0)) {
      ids.push_back(value.column);
    } else if (same != compute.columns.end() && !are_new) {
      ids.push_back(same->first);
    } else {
      const Expr typed = typing_.settled(value);
      ids.push_back(
          compute.columns.emplace_back(columns_.add(typed.type, text_of(typed)), typed).first);
    }
  }
  if (!compute.columns.empty()) rows = relation(std::move(compute), {rows}, place);
  return ids;
}

Query Binder::values_query(const Node& select) {
  const Scope nothing;
  Constants constants;
  for (const Node& row : select["valuesLists"]) {
    constants.rows.push_back(expressions(row, {nothing, "VALUES"}));
    if (row.size() != constants.rows.front().size())
      row.fail("the rows of VALUES must all be as long");
  }
  Query query;
  for (std::size_t at = 0; at < constants.rows.front().size(); ++at) {
    std::vector<Expr> values;
    for (const std::vector<Expr>& row : constants.rows) values.push_back(row[at]);
    const Type type = placed(select.place, [&] { return typing_.unify(values, "VALUES"); });
    std::string lineage = "values";
    for (std::size_t row = 0; row < values.size(); ++row)
      lineage += " " + text_of(constants.rows[row][at] = values[row]);
    constants.columns.push_back(columns_.add(type, lineage));
    query.outputs.push_back(
        {fmt::format("column{}", at + 1), columns_.ref(constants.columns.back())});
  }
  query.rows = relation(std::move(constants), {}, select.place);
  return query;
}

Query Binder::set_operation(const Node& select) {
  const Place& place = select["rarg"].place;
  const std::string operation = select["op"].text.substr(select["op"].text.find('_') + 1);
  const bool is_union = operation == "UNION";
  if (select["all"] && !is_union) fail_at(place, operation + " ALL is not supported");
  std::array sides{query(select["larg"], nullptr), query(select["rarg"], nullptr)};
  if (sides[0].outputs.size() != sides[1].outputs.size())
    fail_at(place, "both sides of " + operation + " must have as many columns");
  // A last column tells the sides apart.
  for (const bool is_right : {false, true}) {
    if (!is_union) sides[is_right].outputs.push_back({"", flag_constant(is_right)});
  }
  UnionAll all;
  Query made;
  for (std::size_t at = 0; at < sides[0].outputs.size(); ++at) {
    std::array pair{sides[0].outputs[at].value, sides[1].outputs[at].value};
    const Type type = placed(place, [&] { return typing_.unify(pair, operation); });
    for (const bool is_right : {false, true}) sides[is_right].outputs[at].value = pair[is_right];
    all.columns.push_back(
        columns_.add(type, fmt::format("union({}, {})", text_of(pair[0]), text_of(pair[1]))));
    made.outputs.push_back({sides[0].outputs[at].name, columns_.ref(all.columns.back())});
  }
  for (const bool is_right : {false, true})
    all.from[is_right] = computed(sides[is_right].rows, values_of(sides[is_right]), place, true);
  ColumnList keys = all.columns;
  made.rows = relation(std::move(all), {sides[0].rows, sides[1].rows}, place);
  if (is_union) {
    if (!select["all"]) make_distinct(made, place);
    return made;
  }
  const Expr is_right = made.outputs.back().value;
  made.outputs.pop_back();
  keys.pop_back();
  const ColumnList sides_of = computed(
      made.rows,
      {only_if(negated(is_right), flag_constant(true)), only_if(is_right, flag_constant(true))},
      place);
  Aggregate counts{keys};
  std::vector<Expr> conditions;
  for (const ColumnId side : sides_of) {
    const ColumnId count =
        columns_.add({Kind::bigint}, fmt::format("count({})", columns_.lineage(side)));
    counts.calls.push_back({.result = count, .argument = side});
    const bool must_lack = operation == "EXCEPT" && side == sides_of.back();
    conditions.push_back(
        typing_.call(must_lack ? "=" : ">", {columns_.ref(count), whole_constant(0)}));
  }
  made.rows = relation(Filter{all_of(std::move(conditions))},
                       {relation(std::move(counts), {made.rows}, place)}, place);
  return made;
}

Result Binder::finished(Query& query, const Node& names) {
  const Place place = query.rows->place;
  if (names.size() > query.outputs.size())
    names.fail(
        fmt::format("there are {} names for {} columns", names.size(), query.outputs.size()));
  Result result{.is_only_sorted = !query.order.empty() && !query.is_limited};
  const ColumnList ids = computed(query.rows, values_of(query), place, true);
  for (std::size_t at = 0; at < ids.size(); ++at)
    result.columns.push_back(
        {at < names.size() ? names.at(at).text : query.outputs[at].name, ids[at]});
  result.rows = query.rows;
  return result;
}

Result bind_query(Declarations& declared, const Node& query, const Node& names) {
  Binder binder(declared);
  Query bound = binder.query(query, nullptr);
  // Only a one-off query gives its rows in order.
  const std::size_t shown = bound.outputs.size();
  for (const SortTerm& term : bound.order) {
    if (declared.now) bound.outputs.push_back({"", term.value});
  }
  Result result = binder.finished(bound, names);
  for (std::size_t at = shown; at < result.columns.size(); ++at)
    result.order.push_back({result.columns[at].id, bound.order[at - shown].order});
  result.columns.resize(shown);
  return result;
}

}  // namespace tine::sql
