#include "tine/sql/flow.hpp"

#include <fmt/core.h>

#include "calculation.hpp"
#include "tine/detail/plan.hpp"

namespace tine::sql {
namespace {

/// A later column of the same id hides an earlier one.
std::size_t slot_in(const ColumnList& layout, ColumnId id) {
  const auto found = std::find(layout.rbegin(), layout.rend(), id);
  if (found == layout.rend()) throw std::logic_error("a column that is needed has been dropped");
  return static_cast<std::size_t>(layout.rend() - found) - 1;
}

ColumnList decoded_key_of(const StoredTable& table) {
  return table.form == Form::foreign ? ColumnList() : table.key;
}

std::optional<ColumnSet> renamed(const ColumnSet& columns,
                                 const std::map<ColumnId, ColumnId>& names) {
  ColumnSet result;
  for (const ColumnId id : columns) {
    if (!names.contains(id)) return std::nullopt;
    result.insert(names.at(id));
  }
  return result;
}

/// Numbers of several widths are stored alike, but overflow and round differently.
std::string widths_in(const Expr& expr) {
  std::string widths;
  for (const Expr& arg : expr.args) widths += widths_in(arg);
  const bool has_width = !expr.args.empty() && (expr.type.is_whole() || expr.type.is_float());
  return has_width ? widths + " in " + name_of(expr.type) : widths;
}

}  // namespace

PlanPoint noted(const PlanPoint& point, const Place& place) {
  if (place.script != nullptr) point.node().name += " (" + place.line() + ")";
  return point;
}

std::vector<Type> types_of(const Columns& columns, const ColumnList& ids) {
  std::vector<Type> types;
  for (const ColumnId id : ids) types.push_back(named(columns.type(id), columns.lineage(id)));
  return types;
}

ColumnList ids_of(std::span<const NamedColumn> columns) {
  ColumnList ids;
  for (const NamedColumn& column : columns) ids.push_back(column.id);
  return ids;
}

ColumnList operator+(ColumnList left, const ColumnList& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Expr for_layout(const Expr& expr, const ColumnList& layout) {
  return rewritten(expr, [&](const Expr& part) -> std::optional<Expr> {
    if (!part.is_column()) return std::nullopt;
    return column_ref(slot_in(layout, part.column), part.type, part.name);
  });
}

bool Flow::is_unique_in(const ColumnSet& columns) const {
  return std::ranges::any_of(
      keys, [&](const ColumnSet& key) { return std::ranges::includes(columns, key); });
}

bool Flow::has_window_among(const ColumnList& columns) const {
  return std::ranges::any_of(
      columns, [&](ColumnId id) { return times.contains(id) && times.at(id).names_window; });
}

void Flow::filter(const std::vector<Expr>& conditions, const Place& place) {
  for (const Expr& condition : conditions) {
    steps.push_back({RowStep::Does::filter, condition, place});
    path += " where " + text_of(condition) + widths_in(condition);
  }
}

void Flow::compute(ColumnId column, Expr value, const Place& place) {
  if (value.is_column() && times.contains(value.column)) times[column] = times.at(value.column);
  path += widths_in(value);
  steps.push_back({RowStep::Does::compute, std::move(value), place, column});
}

void Flow::retime(const Columns& columns, ColumnId column, const Place& place, Duration before,
                  bool ranks) {
  const TimeFacts own = times.at(column);
  if (own.ahead == before && !ranks) return;
  const Duration trails = own.ahead ? before - *own.ahead : own.trails + before;
  steps.push_back({.does = RowStep::Does::retime,
                   .expr = columns.ref(column),
                   .place = place,
                   .before = before,
                   .trails = std::max(trails, Duration(0)),
                   .ranks = ranks});
  if (!own.ahead) times.clear();
  for (auto& [other, facts] : times) {
    if (facts.ahead) *facts.ahead += trails;
    facts.trails -= trails;
  }
  times[column] = {before, -before, own.names_window};
}

void Flow::rename(const std::map<ColumnId, ColumnId>& names) {
  for (ColumnId& id : layout) id = names.contains(id) ? names.at(id) : kNoColumn;
  for (const auto& [id, facts] : std::exchange(times, {})) {
    if (names.contains(id)) times[names.at(id)] = facts;
  }
  for (const ColumnSet& key : std::exchange(keys, {})) {
    if (const auto known = renamed(key, names)) keys.push_back(*known);
  }
  if (ordered_by) ordered_by = renamed(*ordered_by, names);
}

void Flow::settle(const Columns& columns, const ColumnList& wanted, bool is_exact) {
  if (table)
    point = add_transform(table->point.changes, {"changes"}, change_decoder(columns, *table));
  table.reset();
  if (steps.empty() && (!is_exact || wanted == layout)) return;
  const bool adds_columns =
      std::ranges::any_of(steps, [](const RowStep& step) { return step.column != kNoColumn; });
  const ColumnList made = adds_columns || is_exact ? wanted : layout;
  point = add_transform(point, {adds_columns || steps.empty() ? "select" : "filter"},
                        calculation(columns, *this, made));
  if (!steps.empty()) noted(point, steps.front().place);
  for (const RowStep& step : steps) point.node().holds_back += step.trails;
  layout = made;
  steps.clear();
}

Selection Flow::select(const Columns& columns, const ColumnList& chosen) const {
  Selection selection{types_of(columns, chosen)};
  for (const ColumnId id : chosen) selection.slots.push_back(slot_in(layout, id));
  return selection;
}

Selection Flow::select(const Columns& columns, std::span<const NamedColumn> chosen) const {
  Selection selection = select(columns, ids_of(chosen));
  for (std::size_t at = 0; at < chosen.size(); ++at) selection.types[at].field = chosen[at].name;
  return selection;
}

bool drops_late(std::initializer_list<const Flow*> flows, const Place& place) {
  const bool drops = std::ranges::any_of(flows, &Flow::drops_late);
  if (drops && std::ranges::any_of(flows, &Flow::refuses_late))
    fail_at(place,
            "sources that meet in time must treat late records alike; give late = 'drop' to all of "
            "them, or to none");
  return drops;
}

Flow flow_of(const StoredTable& table) {
  Flow flow{.table = table,
            .layout = decoded_key_of(table) + table.value,
            .updates = true,
            .ordered_by = set_of(table.key)};
  if (!table.counts_copies) flow.keys = {set_of(table.key)};
  return flow;
}

Own<Transforming> change_decoder(const Columns& columns, const StoredTable& table,
                                 bool only_latest) {
  return row_maker([key = types_of(columns, decoded_key_of(table)),
                    value = types_of(columns, table.value), form = table.form,
                    counts_copies = table.counts_copies,
                    only_latest](const EncodedRow& change, Arena& arena, auto emit) {
    ByteReader in(change.value);
    std::array<Value*, 2> rows{};
    std::array<std::string_view, 2> bytes;
    for (const std::size_t side : {0, 1}) {
      const char* const start = in.rest().data();
      if (in.byte() != 0) {
        // Even a row of no columns must not be null.
        rows[side] = arena.make<Value>(key.size() + value.size() + 1);
        read_values(value, in, read_keys(key, change.key, rows[side], arena), arena, form);
      }
      bytes[side] = {start, in.rest().data()};
    }
    if (bytes[0] == bytes[1]) return;
    if (counts_copies) {
      const auto copies = [&](const Value* row) {
        return row == nullptr ? 0 : row[key.size()].whole;
      };
      return emit(rows[rows[1] != nullptr ? 1 : 0], copies(rows[1]) - copies(rows[0]));
    }
    if (rows[0] != nullptr && !(only_latest && rows[1] != nullptr)) emit(rows[0], -1);
    if (rows[1] != nullptr) emit(rows[1], 1);
  });
}

}  // namespace tine::sql
