// FOR SYSTEM_TIME AS OF: each left row meets one version of one right row, and is given once.
#include <fmt/core.h>

#include "tine/sql/planner.hpp"

namespace tine::sql {
namespace {

/// Takes out the condition that compares a left value with `right`, or else with any right value.
std::optional<std::array<Expr, 2>> take_equality(std::vector<Expr>& conditions,
                                                 const Relation& join,
                                                 const std::optional<Expr>& right) {
  for (auto condition = conditions.begin(); condition != conditions.end(); ++condition) {
    for (std::size_t left = 0; left < 2 && condition->calls("="); ++left) {
      const std::array pair{condition->args[left], condition->args[1 - left]};
      if (!is_within(pair[0], join.inputs[0]->columns) ||
          (right ? pair[1] != *right
                 : pair[1].is_constant() || pair[0].is_constant() ||
                       !is_within(pair[1], join.inputs[1]->columns))) {
        continue;
      }
      conditions.erase(condition);
      return pair;
    }
  }
  return std::nullopt;
}

}  // namespace

Flow Planner::temporal_join(const JoinOn& join, const Relation& at, Demand demand) {
  const Place& place = at.place;
  const auto* const scan = std::get_if<Scan>(&at.inputs[1]->what);
  if (scan == nullptr)
    fail_at(place, "FOR SYSTEM_TIME AS OF needs a source or a materialized view");
  Input& input = *scan->input;
  const auto scanned = [&](ColumnList own) {
    for (ColumnId& id : own)
      id = scan->columns[static_cast<std::size_t>(
          std::ranges::find(input.columns, id, &NamedColumn::id) - input.columns.begin())];
    return own;
  };
  std::vector<Expr> conditions = conjuncts_of(all_of(join.conditions));
  const std::string meaning =
      fmt::format("as-of join with {} on {}", input.name, text_of(all_of(conditions)));
  ColumnSet operands = Demand().needing(conditions).columns;
  if (join.as_of) operands.insert(*join.as_of);
  Flow flow = lower_input(at, demand, at.inputs[0]->columns, operands);
  require_time(flow, join.as_of, place);
  if (join.as_of) flow.retime(columns_, *join.as_of, place);

  const std::optional<StoredTable> table = input.table();
  const bool has_key = table && !table->counts_copies;
  const bool has_table = has_key && (!join.as_of || input.versions());
  ColumnList key;
  // The right columns that are read from the key, and from the value.
  std::array<ColumnList, 2> read;
  std::optional<KeyedInput> versions;
  if (has_table) {
    for (const ColumnId id : scanned(table->key)) {
      const auto pair = take_equality(conditions, at, columns_.ref(id));
      if (!pair)
        fail_at(place,
                fmt::format("ON must compare {}, of the key, with a value of the same type by =",
                            columns_.lineage(id)));
      key.push_back(column_for(flow, (*pair)[0], place));
      // A key that is NULL matches nothing.
      conditions.push_back(is_there(columns_.ref(key.back())));
    }
    read = {table->form == Form::foreign ? ColumnList() : scanned(table->key),
            scanned(table->value)};
    if (join.as_of) versions.emplace(*input.versions());
  } else if (join.as_of) {
    Flow right = lower(*at.inputs[1], Demand{demand.columns}.needing(conditions));
    const auto is_own_time = [](const auto& entry) { return entry.second.ahead.has_value(); };
    if (right.updates || std::ranges::none_of(right.times, is_own_time))
      fail_at(place, fmt::format("the rows of \"{}\" have no times from which they hold; it must "
                                 "be a source with a WATERMARK, or in the format 'debezium'",
                                 input.name));
    std::ranges::set_intersection(Demand{demand.columns}.needing(conditions).columns,
                                  at.inputs[1]->columns, std::back_inserter(read[1]));
    ColumnList right_key;
    while (const auto pair = take_equality(conditions, at, std::nullopt)) {
      key.push_back(column_for(flow, (*pair)[0], place));
      right_key.push_back(column_for(right, (*pair)[1], place));
      right.filter({is_there(columns_.ref(right_key.back()))}, place);
    }
    right.settle(columns_, right_key + read[1]);
    versions.emplace(KeyedInput{right.point, key_picker(right.select(columns_, right_key)),
                                value_picker(right.select(columns_, read[1]), Framing::optional)});
  } else {
    fail_at(place, fmt::format("\"{}\" has no key to look its rows up by; give it a PRIMARY KEY",
                               input.name));
  }

  ColumnList kept;
  for (Demand needed{demand.columns}; const ColumnId id : needed.needing(conditions).columns) {
    if (!at.inputs[1]->columns.contains(id)) kept.push_back(id);
  }
  flow.settle(columns_, key + kept);
  const KeyedInput left{flow.point, key_picker(flow.select(columns_, key)),
                        value_picker(flow.select(columns_, kept), Framing::weighted)};
  const auto decode = row_maker([own = types_of(columns_, kept), keys = types_of(columns_, read[0]),
                                 fields = types_of(columns_, read[1]),
                                 form = has_table ? table->form : Form::value](
                                    const EncodedRow& row, Arena& arena, auto emit) {
    ByteReader in(row.value);
    const std::int64_t weight = in.signed_varint();
    Value* const values = arena.make<Value>(own.size() + 1 + keys.size() + fields.size());
    Value* const found = read_values(own, in, values, arena);
    *found = flag_value(in.byte() != 0);
    std::fill_n(found + 1, keys.size() + fields.size(), Value());
    if (found->is_true())
      read_values(fields, in, read_keys(keys, row.key, found + 1, arena), arena, form);
    emit(values, weight);
  });
  if (versions) {
    const std::string name = new_part(
        "as of", fmt::format("{}, of {}", meaning, lineages(has_table ? kept : kept + read[1])),
        {});
    const Flow right{.drops_late = input.drops_late, .refuses_late = !input.drops_late};
    flow.point = add_as_of_join(left, *versions, {.what = "as_of_join", .name = name}, Join::left,
                                {.drop_late = drops_late({&flow, &right}, place)}, decode, {});
    note_growth(name, "the latest version of each key", has_table);
  } else {
    flow.point = add_lookup(left, {.what = "lookup", .name = input.name}, table->point, decode);
  }
  noted(flow.point, place);
  const ColumnId found = columns_.add({Kind::boolean}, "found in " + input.name);
  flow.layout = kept + ColumnList{found} + read[0] + read[1];
  conditions.insert(conditions.begin(), columns_.ref(found));
  if (join.kind == Join::inner) {
    flow.filter(conditions, place);
  } else {
    const Expr matches = columns_.ref(column_for(flow, all_of(conditions), place));
    for (const ColumnId id : read[0] + read[1]) {
      if (demand.columns.contains(id)) flow.compute(id, only_if(matches, columns_.ref(id)), place);
    }
  }
  flow.filter(demand.filters, place);
  return flow;
}

}  // namespace tine::sql
