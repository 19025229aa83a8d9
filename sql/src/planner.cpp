// The relations that keep no state, and what all share.
#include "tine/sql/planner.hpp"

#include <fmt/format.h>

#include "tine/detail/change_kernels.hpp"
#include "tine/detail/plan.hpp"

namespace tine::sql {
namespace {

constexpr std::size_t kMaxOperators = 2000;
constexpr std::size_t kMaxDefinitionBytes = 600;

std::map<ColumnId, ColumnId> pairing(const ColumnList& from, const ColumnList& to) {
  std::map<ColumnId, ColumnId> names;
  for (std::size_t at = 0; at < from.size(); ++at) names[from[at]] = to[at];
  return names;
}

/// The expression with each column replaced by the one that `names` pairs it with.
Expr in_columns(const Expr& expr, const Columns& columns,
                const std::map<ColumnId, ColumnId>& names) {
  return rewritten(expr, [&](const Expr& part) {
    return part.is_column() ? std::optional(columns.ref(names.at(part.column))) : std::nullopt;
  });
}

}  // namespace

Planner::Planner(Plan& plan, Declarations& declared, std::string owner)
    : plan_(plan), declared_(declared), columns_(declared.columns), owner_(std::move(owner)) {
  plan.names_parts = true;
}

Planner::Demand& Planner::Demand::needing(const std::vector<Expr>& conditions) {
  for (const Expr& condition : conditions) add_columns(condition, columns);
  return *this;
}

Flow Planner::stream(const Result& result) {
  ColumnList wanted = ids_of(result.columns);
  for (const SortColumn& term : result.order) wanted.push_back(term.id);
  Flow flow = lower(*result.rows, {set_of(wanted)});
  flow.settle(columns_, wanted);
  return flow;
}

void Planner::finish() {
  if (meanings_.empty()) return;
  const auto is_owner = [&](const PlanState& state) { return state.spec.name == owner_; };
  if (std::ranges::none_of(plan_.states, is_owner))
    plan_.add_state({{.name = owner_, .kind = std::string(kQueryKind), .internal = true}});
  StateSpec& spec = std::ranges::find_if(plan_.states, is_owner)->spec;
  spec.definition = abridged(fmt::to_string(fmt::join(meanings_, "; ")), kMaxDefinitionBytes);
  spec.derived_from = {origins_.begin(), origins_.end()};
}

std::string Planner::new_part(std::string_view kind, const std::string& meaning,
                              std::initializer_list<const Flow*> inputs) {
  meanings_.push_back(meaning);
  // Rows that go must be the ones that came, so what chooses them cannot change. Nor can it for
  // constants, which come once.
  for (const Flow* const input : inputs) {
    if ((input->updates || input->has_constants) && !input->path.empty())
      meanings_.back() += " from" + input->path;
  }
  return kind.empty() ? owner_
                      : fmt::format("{}/({} {})", owner_, kind, ++parts_[std::string(kind)]);
}

std::string Planner::lineages(const ColumnList& ids) const {
  std::vector<std::string> all;
  for (const ColumnId id : ids) all.push_back(columns_.lineage(id));
  return all.empty() ? "nothing" : fmt::to_string(fmt::join(all, ", "));
}

std::string Planner::lineages(const std::vector<NamedColumn>& named) const {
  std::vector<std::string> all;
  for (const auto& [name, id] : named) all.push_back(columns_.lineage(id) + " AS " + name);
  return all.empty() ? "nothing" : fmt::to_string(fmt::join(all, ", "));
}

void Planner::note_growth(const std::string& state, std::string_view keeps, bool of_updates) {
  std::ranges::find(plan_.states, state, [](const PlanState& one) { return one.spec.name; })
      ->growth = fmt::format("it keeps {}{}", keeps,
                             of_updates ? ", until its input deletes them" : ", for ever");
}

Flow Planner::lower(const Relation& relation, Demand demand) {
  if (plan_.nodes.size() > kMaxOperators)
    fail_at(relation.place, fmt::format("a job may have at most {} operators", kMaxOperators));
  std::erase_if(demand.columns, [&](ColumnId id) { return !relation.columns.contains(id); });
  return placed(relation.place, [&] {
    return std::visit([&](const auto& what) { return lower(what, relation, std::move(demand)); },
                      relation.what);
  });
}

Flow Planner::lower_input(const Relation& at, Demand& demand, const ColumnSet& passing,
                          const ColumnSet& also_needed) {
  Demand below{also_needed};
  for (Expr& filter : std::exchange(demand.filters, {}))
    (is_within(filter, passing) ? below : demand).filters.push_back(std::move(filter));
  below.columns.insert(demand.needing(demand.filters).columns.begin(), demand.columns.end());
  return lower(*at.inputs.front(), std::move(below));
}

Flow Planner::lower(const Scan& scan, const Relation& at, Demand demand) {
  Input& input = *scan.input;
  const auto to_own = pairing(scan.columns, ids_of(input.columns));
  ColumnSet needed;
  for (const ColumnId id : demand.needing(demand.filters).columns) needed.insert(to_own.at(id));
  std::vector<Expr> filters;
  for (const Expr& filter : demand.filters) {
    filters.push_back(in_columns(filter, columns_, to_own));
  }
  std::optional<Flow> flow = scan.is_of_inserts ? input.inserts() : input.read(needed, filters);
  if (!flow) fail_at(at.place, "INSERTS needs a source in the format 'debezium'");
  flow->rename(pairing(ids_of(input.columns), scan.columns));
  flow->path = " " + input.name;
  if (flow->updates) origins_.insert(input.name);
  flow->filter(demand.filters, at.place);
  return std::move(*flow);
}

Flow Planner::constant_rows(const ColumnList& layout, const std::vector<std::vector<Expr>>& rows,
                            std::int64_t weight) {
  const std::string name = new_part(
      "start",
      weight == 0 ? "from no rows" : fmt::format("{} rows of {}", rows.size(), lineages(layout)),
      {});
  const auto give = row_maker([rows, weight](const EncodedRow& /*start*/, Arena& arena, auto emit) {
    for (const std::vector<Expr>& row : rows) {
      Value* const values = arena.make<Value>(row.size());
      std::ranges::transform(row, values, &Expr::value);
      emit(values, weight);
    }
  });
  Flow flow{add_transform(add_start(plan_, {.what = "start", .name = name}), {"values"}, give),
            {},
            layout};
  if (rows.size() == 1) flow.keys = {{}};
  return flow;
}

Flow Planner::lower(const Constants& constants, const Relation& at, Demand demand) {
  Flow flow = constant_rows(constants.columns, constants.rows, 1);
  flow.has_constants = true;
  flow.filter(demand.filters, at.place);
  return flow;
}

Flow Planner::lower(const Filter& filter, const Relation& at, Demand demand) {
  // Its own come first, since they may guard those from above.
  std::vector<Expr> own = conjuncts_of(filter.condition);
  demand.filters.insert(demand.filters.begin(), own.begin(), own.end());
  return lower(*at.inputs.front(), std::move(demand));
}

Flow Planner::lower(const Compute& compute, const Relation& at, Demand demand) {
  const ColumnSet& below = at.inputs.front()->columns;
  ColumnSet wanted = demand.columns;
  for (const Expr& filter : demand.filters) add_columns(filter, wanted);
  ColumnSet operands;
  for (const auto& [id, value] : compute.columns) {
    if (wanted.contains(id)) add_columns(value, operands);
  }
  Flow flow = lower_input(at, demand, below, operands);
  for (const auto& [id, value] : compute.columns) {
    if (wanted.contains(id)) flow.compute(id, value, at.place);
  }
  flow.filter(demand.filters, at.place);
  return flow;
}

Flow Planner::lower(const Expand& expand, const Relation& at, Demand demand) {
  ColumnSet operands;
  add_columns(expand.array, operands);
  Flow flow = lower_input(at, demand, at.inputs.front()->columns, operands);
  flow.steps.push_back({RowStep::Does::expand, expand.array, at.place, expand.element,
                        expand.ordinal, expand.keeps_empty});
  flow.path +=
      fmt::format(" with {} of {}", expand.keeps_empty ? "any" : "each", text_of(expand.array));
  if (!expand.ordinal) flow.keys.clear();
  for (ColumnSet& key : flow.keys) key.insert(*expand.ordinal);
  flow.filter(demand.filters, at.place);
  return flow;
}

Flow Planner::merged(const std::vector<Flow>& flows, const ColumnList& layout) {
  Flow all{flows.front().point, {}, layout};
  for (const Flow& flow : flows) {
    if (&flow != &flows.front()) all.point = add_merge({all.point, flow.point});
    all.updates |= flow.updates;
    all.has_constants |= flow.has_constants;
    all.drops_late |= flow.drops_late;
    all.refuses_late |= flow.refuses_late;
    all.path += " (" + flow.path + " )";
  }
  return all;
}

Flow Planner::lower(const UnionAll& all, const Relation& at, Demand demand) {
  const ColumnList layout = list_of(demand.columns);
  std::vector<Flow> sides;
  for (const std::size_t side : {0, 1}) {
    const auto to_own = pairing(all.columns, all.from[side]);
    ColumnList own;
    for (const ColumnId id : layout) own.push_back(to_own.at(id));
    Demand below{set_of(own)};
    for (const Expr& filter : demand.filters) {
      below.filters.push_back(in_columns(filter, columns_, to_own));
    }
    Flow& flow = sides.emplace_back(lower(*at.inputs[side], std::move(below)));
    flow.settle(columns_, own, true);
    flow.rename(pairing(all.from[side], all.columns));
  }
  Flow flow = merged(sides, layout);
  for (const auto& [id, left] : sides[0].times) {
    if (!sides[1].times.contains(id)) continue;
    const TimeFacts& right = sides[1].times.at(id);
    const bool are_alike = left.ahead && left.ahead == right.ahead;
    flow.times[id] = {are_alike ? left.ahead : std::nullopt, std::max(left.trails, right.trails),
                      are_alike && left.names_window && right.names_window};
  }
  return flow;
}

ColumnId Planner::column_for(Flow& flow, const Expr& value, const Place& place) {
  if (value.is_column()) return value.column;
  const ColumnId id = columns_.add(value.type, text_of(value));
  flow.compute(id, value, place);
  return id;
}

}  // namespace tine::sql
