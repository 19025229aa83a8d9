// Joins whose sides are both kept: within bounds of time, or whole.
#include <fmt/core.h>

#include "calculation.hpp"
#include "time_bounds.hpp"
#include "tine/detail/change_kernels.hpp"
#include "tine/sql/planner.hpp"

namespace tine::sql {

/// What is in arrays is by side.
struct Planner::JoinParts {
  struct Equality {
    std::array<Expr, 2> values;
    bool matches_null = false;
  };

  /// Sorts a condition that uses both sides, or one whose rows stay without a match.
  void add_condition(const Expr& condition, const Relation& at) {
    conditions.push_back(condition);
    const bool matches_null = condition.calls("not") && condition.args[0].calls("is_distinct");
    const Expr& test = matches_null ? condition.args[0] : condition;
    for (const std::size_t left : {0, 1}) {
      if ((matches_null || test.calls("=")) && is_within(test.args[left], at.inputs[0]->columns) &&
          is_within(test.args[1 - left], at.inputs[1]->columns))
        return equalities.push_back({{test.args[left], test.args[1 - left]}, matches_null});
    }
    others.push_back(condition);
  }

  /// Whether a row of the other side matches at most one of this.
  bool is_unique(std::size_t side) const {
    ColumnSet matched;
    for (const Equality& equality : equalities) {
      if (equality.values[side].is_column()) matched.insert(equality.values[side].column);
    }
    return flows[side].is_unique_in(matched);
  }

  std::vector<ColumnSet> keys_after(const JoinOn& join) const;

  std::array<Flow, 2> flows;
  std::array<ColumnList, 2> kept;
  std::vector<Expr> conditions;
  std::vector<Equality> equalities;
  std::vector<Expr> others;
  /// Of a join with a mark, if only the rows with one value of it are wanted.
  std::optional<bool> wanted_mark;
  std::string meaning;
};

namespace {

constexpr std::size_t kMostKnownKeys = 16;

bool is_preserved(Join kind, std::size_t side) {
  return side == 0 ? keeps_left(kind) : keeps_right(kind);
}

/// A row has both sides, and then whether the right is there. Those that `may_lack` are optionals.
Own<Transforming> pair_decoder(const Columns& columns, const std::array<ColumnList, 2>& kept,
                               std::array<bool, 2> may_lack, bool is_weighted, bool is_mark) {
  const std::array types{types_of(columns, kept[0]),
                         is_mark ? std::vector<Type>() : types_of(columns, kept[1])};
  return row_maker([=](const EncodedRow& row, Arena& arena, auto emit) {
    ByteReader in(row.value);
    const std::int64_t weight = is_weighted ? in.signed_varint() : 1;
    Value* const values = arena.make<Value>(types[0].size() + types[1].size() + 1);
    Value* next = values;
    bool is_there = false;
    for (const std::size_t side : {0, 1}) {
      is_there = !may_lack[side] || in.byte() != 0;
      next = is_there ? read_values(types[side], in, next, arena)
                      : std::fill_n(next, types[side].size(), Value());
    }
    *next = flag_value(is_there);
    emit(values, weight);
  });
}

ColumnList layout_after(const JoinOn& join, const std::array<ColumnList, 2>& kept) {
  return kept[0] + (join.mark ? ColumnList{*join.mark} : kept[1]);
}

}  // namespace

std::vector<ColumnSet> Planner::JoinParts::keys_after(const JoinOn& join) const {
  if (join.mark) return flows[0].keys;
  std::vector<ColumnSet> keys;
  if (join.kind == Join::full) return keys;
  for (const std::size_t side : {0, 1}) {
    if (is_unique(1 - side) && !is_preserved(join.kind, 1 - side))
      keys.insert(keys.end(), flows[side].keys.begin(), flows[side].keys.end());
  }
  for (const ColumnSet& left : flows[0].keys) {
    for (const ColumnSet& right : flows[1].keys)
      keys.push_back(set_of(list_of(left) + list_of(right)));
  }
  // A column that is equal to another can stand for it.
  for (const auto& [values, matches_null] : equalities) {
    for (std::size_t at = 0, known = keys.size();
         at < known && join.kind == Join::inner && keys.size() < kMostKnownKeys; ++at) {
      for (const std::size_t side : {0, 1}) {
        ColumnSet other = keys[at];
        if (!values[0].is_column() || !values[1].is_column() ||
            other.erase(values[side].column) == 0)
          continue;
        other.insert(values[1 - side].column);
        keys.push_back(std::move(other));
      }
    }
  }
  keys.resize(std::min(keys.size(), kMostKnownKeys));
  return keys;
}

Flow Planner::lower(const JoinOn& join, const Relation& at, Demand demand) {
  if (join.is_temporal) return temporal_join(join, at, std::move(demand));
  JoinParts parts;
  std::array<Demand, 2> sides;
  const auto is_of = [&](std::size_t side, const Expr& condition) {
    return is_within(condition, at.inputs[side]->columns);
  };
  std::vector<Expr> conditions = conjuncts_of(all_of(join.conditions));
  for (Expr& filter : std::exchange(demand.filters, {})) {
    const Expr& tested = filter.calls("not") ? filter.args.front() : filter;
    if (join.mark && !parts.wanted_mark && tested == columns_.ref(*join.mark)) {
      parts.wanted_mark = &tested == &filter;
    } else if (join.kind == Join::inner) {
      conditions.push_back(std::move(filter));
    } else {
      const std::size_t side = keeps_left(join.kind) ? 0 : 1;
      (join.kind != Join::full && is_of(side, filter) ? sides[side] : demand)
          .filters.push_back(std::move(filter));
    }
  }
  for (const Expr& condition : conditions) {
    const std::size_t side = is_of(0, condition) && !keeps_left(join.kind) ? 0 : 1;
    is_of(side, condition) && !is_preserved(join.kind, side)
        ? sides[side].filters.push_back(condition)
        : parts.add_condition(condition, at);
  }
  // An inner join's other conditions are a filter, whose errors are those of any other.
  if (join.kind == Join::inner) demand.filters = std::exchange(parts.others, {});
  demand.needing(demand.filters).needing(parts.others);
  for (const std::size_t side : {0, 1}) {
    std::ranges::set_intersection(demand.columns, at.inputs[side]->columns,
                                  std::back_inserter(parts.kept[side]));
    sides[side].columns = set_of(parts.kept[side]);
    parts.flows[side] = lower(*at.inputs[side], std::move(sides[side].needing(parts.conditions)));
  }
  if (join.is_single && !parts.is_unique(1))
    fail_at(at.place,
            "this subquery might give more than one row; make it an aggregate, or add LIMIT 1");
  constexpr std::array kKinds{"inner", "left", "right", "full"};
  parts.meaning = fmt::format("{} join of {} and {} on {}",
                              !join.mark           ? kKinds.at(static_cast<std::size_t>(join.kind))
                              : !parts.wanted_mark ? "mark"
                              : *parts.wanted_mark ? "semi"
                                                   : "anti",
                              lineages(parts.kept[0]), lineages(parts.kept[1]),
                              text_of(all_of(parts.conditions)));
  const std::vector<ColumnSet> keys = parts.keys_after(join);
  std::optional<Flow> flow = interval_join(join, parts, at.place);
  if (!flow) flow = change_join(join, parts, at.place);
  flow->keys = keys;
  flow->filter(demand.filters, at.place);
  return std::move(*flow);
}

std::array<KeyedInput, 2> Planner::keyed_sides(const JoinOn& join, JoinParts& parts,
                                               Framing framing, const Place& place) {
  const auto keyed = [&](std::size_t side) -> KeyedInput {
    Flow& flow = parts.flows[side];
    ColumnList key;
    std::vector<Expr> present;
    for (const auto& [values, matches_null] : parts.equalities) {
      key.push_back(column_for(flow, values[side], place));
      if (!matches_null) present.push_back(is_there(columns_.ref(key.back())));
    }
    // NULL matches nothing, so only one side may have it in its keys.
    if (join.kind == Join::full) {
      key.push_back(
          column_for(flow, only_if(negated(all_of(present)), flag_constant(side == 0)), place));
    } else if (!is_preserved(join.kind, side)) {
      flow.filter(present, place);
    }
    flow.settle(columns_, key + parts.kept[side]);
    return {flow.point, key_picker(flow.select(columns_, key)),
            value_picker(flow.select(columns_, parts.kept[side]), framing)};
  };
  return {keyed(0), keyed(1)};
}

Flow Planner::change_join(const JoinOn& join, JoinParts& parts, const Place& place) {
  const std::string name = new_part("join", parts.meaning, {&parts.flows[0], &parts.flows[1]});
  const auto [left, right] = keyed_sides(join, parts, Framing::weighted, place);
  const bool has_updates = parts.flows[0].updates || parts.flows[1].updates;
  const ChangeJoinOptions options{
      .gives_pairs = !join.mark,
      .gives_matched = join.mark && parts.wanted_mark.value_or(true),
      .gives_unmatched = {keeps_left(join.kind) && !parts.wanted_mark.value_or(false),
                          keeps_right(join.kind)}};
  const PlanPoint point = add_change_join(
      left, right, {.what = "join", .name = name}, options,
      parts.others.empty()
          ? nullptr
          : matching(columns_, all_of(parts.others), parts.kept[0], parts.kept[1], place),
      pair_decoder(columns_, parts.kept, {true, true}, true, join.mark.has_value()));
  note_growth(name, "the rows of both sides", parts.flows[0].updates && parts.flows[1].updates);
  return {.point = noted(point, place),
          .layout = layout_after(join, parts.kept),
          .updates = has_updates || options.gives_unmatched[0] || options.gives_unmatched[1]};
}

std::optional<Flow> Planner::interval_join(const JoinOn& join, JoinParts& parts,
                                           const Place& place) {
  if (join.is_single || (join.mark && parts.wanted_mark != false)) return std::nullopt;
  const auto bounds = time_bounds(parts.conditions, parts.flows[0], parts.flows[1]);
  if (!bounds) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    if (bounds->columns[side]) parts.flows[side].retime(columns_, *bounds->columns[side], place);
  }
  const std::string name = new_part("join", parts.meaning, {});
  const auto [left, right] = keyed_sides(join, parts, Framing::plain, place);
  Flow flow{.layout = layout_after(join, parts.kept),
            .drops_late = drops_late({&parts.flows[0], &parts.flows[1]}, place)};
  flow.refuses_late = !flow.drops_late;
  flow.point = add_interval_join(
      left, right, {.what = "interval_join", .name = name}, join.kind,
      {bounds->from, bounds->to, {}, flow.drops_late},
      pair_decoder(columns_, parts.kept, {keeps_right(join.kind), keeps_left(join.kind)}, false,
                   join.mark.has_value()),
      parts.others.empty()
          ? nullptr
          : matching(columns_, all_of(parts.others), parts.kept[0], parts.kept[1], place));
  noted(flow.point, place);
  if (join.mark) flow.filter({negated(columns_.ref(*join.mark))}, place);
  // A pair has the later of its two times.
  for (const std::size_t side : {0, 1}) {
    const Duration behind = join.mark ? Duration(0) : side == 0 ? bounds->to : -bounds->from;
    for (const auto& [id, facts] : parts.flows[side].times) {
      if (!is_preserved(join.kind, 1 - side))
        flow.times[id] =
            behind <= Duration(0) ? facts : TimeFacts{std::nullopt, facts.trails + behind};
    }
  }
  return flow;
}

}  // namespace tine::sql
