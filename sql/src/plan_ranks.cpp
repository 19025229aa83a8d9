// row_number() under a bound, LIMIT and DISTINCT ON.
#include <fmt/core.h>

#include "tine/detail/change_kernels.hpp"
#include "tine/sql/planner.hpp"

namespace tine::sql {
namespace {

constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

/// What a condition says of the highest number, and whether that is all that it says.
std::pair<std::int64_t, bool> bound_in(const Expr& filter, ColumnId number) {
  const bool is_first = filter.args.size() == 2 && filter.args[0].is_column();
  if (filter.args.size() != 2 || filter.args[is_first ? 0 : 1] != column_ref(number, {}, ""))
    return {kNoLimit, false};
  const Expr& bound = filter.args[is_first ? 1 : 0];
  if (!bound.is_constant() || !bound.type.is_whole()) return {kNoLimit, false};
  const std::int64_t most = bound.value.whole;
  if (most < 2)
    return {filter.calls("=") || filter.calls(is_first ? "<=" : ">=") ||
                    filter.calls(is_first ? "<" : ">")
                ? 1
                : kNoLimit,
            most == 1 && (filter.calls("=") || filter.calls(is_first ? "<=" : ">="))};
  if (filter.calls(is_first ? "<=" : ">=")) return {most, true};
  if (filter.calls(is_first ? "<" : ">")) return {most - 1, true};
  return {filter.calls("=") ? most : kNoLimit, false};
}

/// How many of the first rows a condition is known to leave out.
std::int64_t skipped_by(const Expr& filter, ColumnId number) {
  if (!filter.calls(">") || filter.args[0] != column_ref(number, {}, "") ||
      !filter.args[1].is_constant() || !filter.args[1].type.is_whole())
    return 0;
  return filter.args[1].value.whole;
}

ColumnList sorted_columns(const Rank& rank) {
  ColumnList ids;
  for (const SortColumn& term : rank.order) ids.push_back(term.id);
  return ids;
}

std::vector<SortOrder> directions_of(const Rank& rank) {
  std::vector<SortOrder> directions;
  for (const SortColumn& term : rank.order) directions.push_back(term.order);
  return directions;
}

std::string order_text(const Columns& columns, const Rank& rank) {
  std::string text;
  for (const auto& [id, order] : rank.order)
    text += fmt::format(" {}{}{}", columns.lineage(id), order.is_descending ? " DESC" : "",
                        order.has_nulls_first ? " NULLS FIRST" : "");
  return text;
}

}  // namespace

Flow Planner::lower(const Rank& rank, const Relation& at, Demand demand) {
  std::int64_t limit = kNoLimit;
  std::int64_t skipped = 0;
  std::erase_if(demand.filters, [&](const Expr& filter) {
    const auto [most, is_all] = bound_in(filter, rank.number);
    limit = std::min(limit, most);
    skipped = std::max(skipped, skipped_by(filter, rank.number));
    return is_all;
  });
  Flow flow = lower_input(at, demand, set_of(rank.partition),
                          set_of(rank.partition + sorted_columns(rank)));
  const bool is_numbered = demand.columns.erase(rank.number) > 0;
  if (limit > kMaxRank && !declared_.now) {
    fail_at(at.place, fmt::format("rows can be ranked only up to a bound of at most {}. Give a "
                                  "LIMIT, or compare row_number() with a "
                                  "constant in the WHERE of the query just around it",
                                  kMaxRank));
  }
  const ColumnList kept = list_of(demand.columns);
  const std::vector<ColumnSet> keys = flow.keys;
  const bool takes_updates = flow.updates;
  const bool is_by_window = flow.has_window_among(rank.partition);
  if (is_by_window) {
    flow = top_of_window(std::move(flow), rank, limit, kept, at.place);
  } else if (limit == 1 && rank.order.size() == 1 && flow.times.contains(rank.order[0].id) &&
             !rank.order[0].order.is_descending) {
    flow = first_rows(std::move(flow), rank, kept, at.place);
  } else {
    flow = top_rows(std::move(flow), rank, limit, kept, is_numbered && limit > 1, at.place);
  }
  if (is_numbered && limit == 1 && !is_by_window)
    flow.compute(rank.number, whole_constant(1), at.place);
  flow.keys = {
      set_of(limit - skipped <= 1 ? rank.partition : rank.partition + ColumnList{rank.number})};
  // Under a key of its input, a new row may overtake the going of the former one.
  flow.ordered_by = takes_updates ? flow.keys.front() : set_of(rank.partition);
  flow.keys.insert(flow.keys.end(), keys.begin(), keys.end());
  flow.filter(demand.filters, at.place);
  return flow;
}

Flow Planner::top_rows(Flow input, const Rank& rank, std::int64_t limit, const ColumnList& kept,
                       bool is_numbered, const Place& place) {
  input.settle(columns_, rank.partition + sorted_columns(rank) + kept);
  const std::string name = new_part(
      "ranks",
      fmt::format("the first {}{} of {} in each {} by{}", limit, is_numbered ? " numbered" : "",
                  lineages(kept), lineages(rank.partition), order_text(columns_, rank)),
      {&input});
  const auto decode =
      row_maker([types = types_of(columns_, kept)](const EncodedRow& row, Arena& arena, auto emit) {
        ByteReader in(row.value);
        const std::int64_t weight = in.signed_varint();
        Value* const values = arena.make<Value>(types.size() + 1);
        values[types.size()] = whole_value(in.signed_varint());
        read_values(types, in, values, arena);
        emit(values, weight);
      });
  const KeyedInput keyed{
      input.point, key_picker(input.select(columns_, rank.partition)),
      value_picker(input.select(columns_, kept), Framing::weighted,
                   input.select(columns_, sorted_columns(rank)), directions_of(rank))};
  const RankOptions options{.limit = limit,
                            .has_order = !rank.order.empty(),
                            .is_numbered = is_numbered,
                            .only_inserts = !input.updates};
  const PlanPoint point =
      noted(add_ranking(keyed, {.what = "ranking", .name = name}, options, decode), place);
  if (input.updates || !rank.partition.empty())
    note_growth(name, input.updates ? "all its rows" : "the first rows of each partition",
                input.updates);
  return {.point = point,
          .layout = kept + ColumnList{is_numbered ? rank.number : kNoColumn},
          .updates = true};
}

Flow Planner::top_of_window(Flow input, const Rank& rank, std::int64_t limit,
                            const ColumnList& kept, const Place& place) {
  ColumnList others = kept;
  std::erase_if(others, [&](ColumnId id) { return std::ranges::count(rank.partition, id) > 0; });
  const auto refs = [&](const ColumnList& ids) {
    std::vector<Expr> all;
    for (const ColumnId id : ids) all.push_back(columns_.ref(id));
    return all;
  };
  const Expr row = record_of(refs(others));
  std::vector<Expr> fields = refs(sorted_columns(rank));
  fields.push_back(row);
  const ColumnId list = columns_.add(
      array_of(row.type),
      fmt::format("the first {} of {} by{}", limit, lineages(others), order_text(columns_, rank)));
  const AggregateCall call{
      AggregateCall::Function::list, list, column_for(input, record_of(fields), place), false,
      directions_of(rank),           limit};
  const std::map<ColumnId, TimeFacts> times = input.times;
  Flow flow = windowed(std::move(input), nullptr, rank.partition, {call}, place);
  const ColumnId element = columns_.add(row.type, "row");
  flow.steps.push_back({RowStep::Does::expand, columns_.ref(list), place, element, rank.number});
  for (std::size_t at = 0; at < others.size(); ++at)
    flow.compute(others[at], field_of(columns_.ref(element), at), place);
  flow.times = times;
  return flow;
}

Flow Planner::first_rows(Flow input, const Rank& rank, const ColumnList& kept, const Place& place) {
  input.retime(columns_, rank.order.front().id, place, {}, true);
  input.settle(columns_, rank.partition + kept);
  const std::string name =
      new_part("seen",
               fmt::format("the first of {} in each {} by{}", lineages(kept),
                           lineages(rank.partition), order_text(columns_, rank)),
               {});
  const auto decode =
      row_maker([types = types_of(columns_, kept)](const EncodedRow& row, Arena& arena, auto emit) {
        ByteReader in(row.value);
        Value* const values = arena.make<Value>(types.size());
        read_values(types, in, values, arena);
        emit(values, 1);
      });
  const KeyedInput keyed{input.point, key_picker(input.select(columns_, rank.partition)),
                         value_picker(input.select(columns_, kept), Framing::plain)};
  constexpr Duration kForEver = std::chrono::years(1000);
  const PlanPoint point = add_deduplication(keyed, {.what = "deduplicate", .name = name}, kForEver,
                                            {.drop_late = drops_late({&input}, place)}, decode);
  if (!rank.partition.empty()) note_growth(name, "each key that it has seen", false);
  return {.point = noted(point, place),
          .layout = kept,
          .times = input.times,
          .drops_late = input.drops_late,
          .refuses_late = input.refuses_late};
}

}  // namespace tine::sql
