// GROUP BY outside windows, and the tables that keep a statement's result.
#include <fmt/format.h>

#include "accumulation.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/sql/planner.hpp"

namespace tine::sql {
namespace {

using Aggregating = AggregateCall::Function;

bool is_extreme(const AggregateCall& call) {
  return call.function == Aggregating::min || call.function == Aggregating::max;
}

/// The result's columns that are in `key`, and then the others.
std::array<std::vector<NamedColumn>, 2> split_by(const Result& result, const ColumnSet& key) {
  std::array<std::vector<NamedColumn>, 2> parts;
  for (const NamedColumn& column : result.columns)
    parts[key.contains(column.id) ? 0 : 1].push_back(column);
  return parts;
}

/// Among the result's columns.
std::optional<ColumnSet> shortest_key(const Flow& flow, const Result& result) {
  std::optional<ColumnSet> shortest;
  for (const ColumnSet& key : flow.keys) {
    if (std::ranges::includes(set_of(ids_of(result.columns)), key) &&
        (!shortest || key.size() < shortest->size()))
      shortest = key;
  }
  return shortest;
}

std::string advice_on_key(const Flow& flow, const Result& result) {
  const auto key = shortest_key(flow, result);
  if (!key)
    return "select the columns that tell its rows apart, such as those of GROUP BY and of each "
           "PRIMARY KEY, and name them in WITH (key = '...')";
  std::vector<std::string> names;
  for (const NamedColumn& column : result.columns) {
    if (key->contains(column.id)) names.push_back(column.name);
  }
  return fmt::format("write WITH (key = '{}')", fmt::join(names, ", "));
}

std::string ttl_text(std::optional<Duration> ttl) { return ttl ? " with a ttl" : ""; }

void check_ttl(const Flow& input, std::optional<Duration> ttl, const Place& place) {
  if (ttl && input.updates)
    fail_at(place,
            "a ttl needs rows that are only appended, or a GROUP BY of such rows whose columns are "
            "just its keys and aggregates. "
            "Give it to such a view or to a source, and compute the rest in another view");
}

}  // namespace

Flow Planner::lower(const Aggregate& aggregate, const Relation& at, Demand demand) {
  const Naming* const naming =
      naming_ != nullptr && naming_->result.rows.get() == &at ? naming_ : nullptr;
  const Relation* const under = windows_under(aggregate, at);
  const Windows* const windows = under != nullptr ? &std::get<Windows>(under->what) : nullptr;
  ColumnList keys = aggregate.keys;
  Demand below;
  if (windows != nullptr) {
    bypassed_.insert(under);
    std::erase_if(keys, [&](ColumnId id) { return id == windows->start || id == windows->end; });
    if (windows->time) below.columns.insert(*windows->time);
  }
  // A condition on the keys alone holds of a group if it holds of its rows.
  for (Expr& filter : std::exchange(demand.filters, {}))
    (!keys.empty() && is_within(filter, set_of(keys)) ? below : demand)
        .filters.push_back(std::move(filter));
  demand.needing(demand.filters);
  std::vector<AggregateCall> calls = aggregate.calls;
  std::erase_if(calls,
                [&](const AggregateCall& call) { return !demand.columns.contains(call.result); });
  below.columns.merge(set_of(keys + Accumulation{calls}.arguments()));
  Flow input = lower(*at.inputs.front(), std::move(below));
  bypassed_.erase(under);
  const bool is_by_window = input.has_window_among(keys);
  Flow flow = windows != nullptr || is_by_window
                  ? windowed(std::move(input), windows, keys, calls,
                             under != nullptr ? under->place : at.place)
                  : grouped(std::move(input), keys, calls, at.place, naming);
  flow.filter(demand.filters, at.place);
  return flow;
}

/// A DISTINCT aggregate takes its values from a table of those, and a `min` or `max` of rows that
/// can go from a ranking. So what a change costs does not grow with its group. Each call is given a
/// column that is NULL in the rows of the other branches.
Flow Planner::with_helpers(Flow input, const ColumnList& keys, std::vector<AggregateCall>& calls,
                           const Place& place) {
  const auto needs_helper = [&](const AggregateCall& call) {
    return call.is_distinct || (input.updates && is_extreme(call));
  };
  if (!keys.empty() && std::ranges::none_of(calls, needs_helper)) return input;
  input.settle(columns_, keys + Accumulation{calls}.arguments());
  std::vector<Flow> branches{input};
  std::vector<std::size_t> branch_of;
  std::map<std::pair<ColumnId, Aggregating>, std::size_t> known;
  for (const AggregateCall& call : calls) {
    if (!needs_helper(call)) {
      branch_of.push_back(0);
      continue;
    }
    const ColumnId value = *call.argument;
    const auto [branch, is_new] = known.try_emplace(
        {value, call.is_distinct ? Aggregating::count : call.function}, branches.size());
    branch_of.push_back(branch->second);
    if (!is_new) continue;
    Flow present = input;
    present.filter({is_there(columns_.ref(value))}, place);
    const ColumnList both = std::ranges::count(keys, value) > 0 ? keys : keys + ColumnList{value};
    branches.push_back(call.is_distinct
                           ? grouped(std::move(present), both, {}, place, nullptr)
                           : top_rows(std::move(present),
                                      {keys, {{value, {call.function == Aggregating::max}}}}, 1,
                                      both, false, place));
  }
  ColumnList layout = keys;
  std::vector<Expr> absent;
  for (std::size_t at = 0; at < calls.size(); ++at) {
    const Expr value = calls[at].argument ? columns_.ref(*calls[at].argument) : flag_constant(true);
    calls[at].argument = layout.emplace_back(columns_.add(value.type, value.name));
    calls[at].is_distinct = false;
    absent.push_back(constant(value.type, {}));
    for (std::size_t branch = 0; branch < branches.size(); ++branch)
      branches[branch].compute(layout.back(), branch == branch_of[at] ? value : absent.back(),
                               place);
  }
  for (Flow& branch : branches) branch.settle(columns_, layout, true);
  // A total has its row before any input comes.
  if (keys.empty()) branches.push_back(constant_rows(layout, {absent}, 0));
  return merged(branches, layout);
}

StoredTable Planner::aggregate_table(Flow& input, const Selection& key, const Accumulation& what,
                                     const std::string& name, std::optional<Duration> ttl,
                                     const Place& place) {
  const TablePoint point =
      add_table({input.point, key_picker(key)}, {.what = "aggregate", .name = name},
                accumulators(columns_, input, what), {.ttl = ttl});
  noted(point.changes, place);
  if (!key.types.empty() && !ttl) note_growth(name, "a row for each of its keys", input.updates);
  return {point};
}

Flow Planner::grouped(Flow input, const ColumnList& group_keys, std::vector<AggregateCall> calls,
                      const Place& place, const Naming* naming) {
  ColumnList keys = group_keys;
  if (naming != nullptr) {
    const ColumnSet shown = set_of(ids_of(naming->result.columns));
    if (!std::ranges::includes(shown, set_of(keys)) ||
        naming->key.value_or(set_of(keys)) != set_of(keys))
      naming = nullptr;
  }
  Accumulation what{.is_total = keys.empty()};
  std::array<std::vector<NamedColumn>, 2> shown;
  const std::optional<Duration> ttl = naming != nullptr ? naming->ttl : std::nullopt;
  if (naming != nullptr) {
    check_ttl(input, ttl, place);
    shown = split_by(naming->result, set_of(keys));
    keys = ids_of(shown[0]);
    const std::vector<AggregateCall> unordered = std::exchange(calls, {});
    for (const auto& [name, id] : shown[1]) {
      calls.push_back(*std::ranges::find(unordered, id, &AggregateCall::result));
      what.names.push_back(name);
    }
  }
  for (AggregateCall& call : calls) {
    // A sketch cannot forget.
    if (input.updates && call.function == Aggregating::approximate_count)
      call = {Aggregating::count, call.result, call.argument, true};
  }
  const auto keeps_values = [](const AggregateCall& call) { return call.is_distinct; };
  if (ttl && std::ranges::any_of(calls, keeps_values))
    fail_at(place, "a view with a ttl cannot have a DISTINCT aggregate");
  const bool only_appends = calls.empty() && !input.updates && !ttl;
  input = with_helpers(std::move(input), keys, calls, place);
  what.calls = calls;
  what.retracts = input.updates;
  input.settle(columns_, keys + what.arguments());
  const ColumnList results = what.results();
  // Stored fields are matched by name, in any order.
  std::vector<NamedColumn> by_name = shown[1];
  std::ranges::sort(by_name, {}, &NamedColumn::name);
  const std::string meaning =
      (calls.empty() ? "distinct "
                     : (naming != nullptr ? lineages(by_name) : lineages(results)) + " by ") +
      (naming != nullptr ? lineages(shown[0]) : lineages(keys)) + ttl_text(ttl);
  const std::string name = new_part(naming != nullptr ? "" : "groups", meaning, {&input});
  StoredTable table = aggregate_table(
      input, naming != nullptr ? input.select(columns_, shown[0]) : input.select(columns_, keys),
      what, name, ttl, place);
  if (std::ranges::count(calls, Aggregating::list, &AggregateCall::function) > 0)
    note_growth(name, "all the values of each group", input.updates);
  table.key = keys;
  table.value = results;
  Flow flow = flow_of(table);
  flow.updates = !only_appends;
  return flow;
}

Flow Planner::lower_named(const Naming& naming) {
  naming_ = &naming;
  Flow flow = lower(*naming.result.rows, {set_of(ids_of(naming.result.columns))});
  naming_ = nullptr;
  return flow;
}

Planner::Stored Planner::store(const Result& result, std::optional<Duration> ttl,
                               const Place& place) {
  const Naming naming{result, std::nullopt, ttl};
  return keep(lower_named(naming), naming, place);
}

Flow Planner::output(const Result& result, const std::optional<ColumnSet>& key,
                     const Place& place) {
  const Naming naming{result, key};
  Flow flow = lower_named(naming);
  if (!flow.updates) {
    flow.settle(columns_, ids_of(result.columns));
    return flow;
  }
  if (!key)
    fail_at(place,
            "this query updates its rows, so the sink needs a key to upsert and delete by; " +
                advice_on_key(flow, result));
  const StoredTable table = keep(std::move(flow), naming, place).table;
  return {.point = add_transform(table.point.changes, {"changes"},
                                 change_decoder(columns_, table, true)),
          .layout = table.key + table.value,
          .updates = true};
}

Planner::Stored Planner::keep(Flow flow, const Naming& naming, const Place& place) {
  const Result& result = naming.result;
  const std::optional<Duration> ttl = naming.ttl;
  const ColumnList all = ids_of(result.columns);
  if (flow.table && plan_.states[flow.table->point.state].spec.name == owner_)
    return {*flow.table, flow};

  check_ttl(flow, ttl, place);
  if (naming.key && !flow.is_unique_in(*naming.key))
    fail_at(place, "two rows might have the same key; " + advice_on_key(flow, result));
  const std::optional<ColumnSet> unique = naming.key ? naming.key : shortest_key(flow, result);
  const auto halves = split_by(result, unique.value_or(set_of(all)));
  const auto& [key, value] = halves;
  const std::string name = new_part(
      "", fmt::format("{} by {}{}", lineages(value), lineages(key), ttl_text(ttl)), {&flow});
  flow.settle(columns_, all);
  Flow input = flow;
  StoredTable table;
  if (unique &&
      (!flow.updates || (flow.ordered_by && std::ranges::includes(*unique, *flow.ordered_by)))) {
    table.point = add_latest_table({input.point, key_picker(input.select(columns_, key)),
                                    value_picker(input.select(columns_, value), Framing::optional)},
                                   {.what = "table", .name = name}, {.ttl = ttl});
    noted(table.point.changes, place).node().order = PlanNode::Order::is_ignored;
    if (!key.empty() && !ttl) note_growth(name, "a row for each of its keys", flow.updates);
  } else if (unique) {
    // A key's new row may come before its former one has gone, so it keeps both meanwhile.
    std::vector<Expr> fields;
    for (const NamedColumn& column : value) fields.push_back(columns_.ref(column.id));
    const Expr record = record_of(fields);
    const ColumnId row = column_for(input, record, place);
    input.settle(columns_, ids_of(key) + ColumnList{row});
    const ColumnId shown = columns_.add({Kind::record, flow.select(columns_, value).types}, "row");
    table = aggregate_table(
        input, input.select(columns_, key),
        {.calls = {{Aggregating::min, shown, row}}, .retracts = true, .is_record = true}, name, ttl,
        place);
  } else {
    const ColumnId copies = columns_.add({Kind::bigint}, "count");
    table = aggregate_table(
        input, input.select(columns_, key),
        {.calls = {{.result = copies}}, .retracts = flow.updates, .counts_copies = true}, name, ttl,
        place);
    table.value = {copies};
    table.counts_copies = true;
  }
  table.key = ids_of(key);
  if (unique) table.value = ids_of(value);
  return {table, flow.updates || ttl ? flow_of(table) : flow};
}

}  // namespace tine::sql
