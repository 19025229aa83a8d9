#include "catalog_rows.hpp"

#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

std::vector<Conversion> step_between(const Schema& from, const Schema& to, bool tagged) {
  if (!tagged) return {Conversion(from, to)};
  if (from.children.size() != 2 || to.children.size() != 2 ||
      from.children[1].children.size() > to.children[1].children.size()) {
    throw_damaged("a catalog's row versions do not fit one another");
  }
  std::vector<Conversion> by_tag;
  const std::vector<Schema>& before = from.children[1].children;
  for (std::size_t tag = 0; tag < before.size(); ++tag) {
    by_tag.emplace_back(before[tag], to.children[1].children[tag]);
  }
  return by_tag;
}

}  // namespace

RowVersions::RowVersions(const Catalog& catalog) {
  for (const StateSpec& spec : catalog.states) {
    State& state = states_.emplace_back();
    state.version = spec.version();
    if (spec.tagged) state.key = spec.key;
    for (std::size_t next = 1; next < spec.layouts.size(); ++next) {
      state.steps.push_back(step_between(spec.layouts[next - 1], spec.layouts[next], spec.tagged));
    }
  }
}

StoredRow RowVersions::converted(const State& state, const Change& stored, std::string& scratch) {
  if (stored.version == 0 || stored.version > state.version) {
    throw_damaged("a row has an unknown schema version");
  }
  std::size_t tag = 0;
  if (state.key) {
    ByteReader key(stored.row.key);
    skip_key(*state.key, key);
    tag = key.byte();
  }
  StoredRow row = stored.row;
  for (const auto& step : std::span(state.steps).subspan(stored.version - 1)) {
    if (tag >= step.size()) throw_damaged("a row is of no known kind");
    ByteReader in(row.value);
    std::string next;
    step[tag].apply(in, next);
    row.value = scratch = std::move(next);
  }
  return row;
}

}  // namespace tine::detail
