#include "tine/detail/fill_scope.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tine::detail {

FillScope::FillScope(const Plan& plan, const Fill& fill) : plan_(plan) {
  std::map<std::size_t, std::string> added;
  for (std::size_t index = 0; index < plan.states.size(); ++index) {
    const PlanState& state = plan.states[index];
    if (!state.node || state.spec.follows_owner()) continue;
    const std::string owner(state.spec.owner());
    if (fill.added.contains(owner)) {
      added.emplace(*state.node, owner);
    } else {
      stored_.emplace(*state.node, index);
    }
  }
  for (const bool from_sources : {true, false}) {
    for (const auto& [node, owner] : added) {
      if ((from_sources ? fill.from_sources : fill.from_tables).contains(owner))
        feed(node, owner, from_sources);
    }
  }
  for (std::size_t node = 0; node < plan.nodes.size(); ++node) {
    const auto is_fresh = [&](const Outlet& input) { return fresh_.contains(input.node); };
    if ((added.contains(node) && feeders_.contains(node)) ||
        (!stored_.contains(node) && std::ranges::any_of(plan.nodes[node].inputs, is_fresh))) {
      fresh_.insert(node);
    }
  }
  check_look_ups();
}

bool FillScope::feed(std::size_t node, const std::string& target, bool from_sources) {
  if (from_sources ? with_history_.contains(node) : feeders_.contains(node)) return true;
  const PlanNode& step = plan_.nodes[node];
  const auto refuse = [&](const std::string& why) {
    throw Error(fmt::format("state \"{}\" cannot be filled, since {}", target, why));
  };
  bool has_input = from_sources;
  if (const auto stored = stored_.find(node); stored != stored_.end()) {
    const StateSpec& spec = plan_.states[stored->second].spec;
    if (!spec.is_table()) {
      if (!from_sources) return false;
      refuse(
          fmt::format("it comes after the stored state \"{}\", which cannot give its output "
                      "again. Give it a copy of that step under a new name",
                      spec.owner()));
    }
    tables_.insert(*stored);
    has_input = true;
  } else {
    for (const Outlet& input : step.inputs) {
      const bool gives = feed(input.node, target, from_sources);
      const bool is_history = tables_.contains(input.node) && input.output != 0;
      if (is_history && from_sources)
        refuse("a stored mirror has only its present rows. Give it a mirror of a new name");
      has_input |= gives && !is_history;
    }
    const auto source = std::ranges::find(plan_.sources, node, &PlanSource::node);
    if (source != plan_.sources.end() && from_sources) {
      if (source->open) refuse(fmt::format("the spout \"{}\" has no history", source->name));
      sources_.insert(static_cast<std::size_t>(source - plan_.sources.begin()));
    }
  }
  if (has_input) feeders_.insert(node);
  if (from_sources) with_history_.insert(node);
  return has_input;
}

/// A stored table has all its rows, but nothing has a new one read first.
void FillScope::check_look_ups() const {
  for (std::size_t node = 0; node < plan_.nodes.size(); ++node) {
    const PlanNode& step = plan_.nodes[node];
    if (!runs(node)) continue;
    if (!step.awaits_versions && !(step.awaits_table && !stored_.contains(step.after.value())))
      continue;
    throw Error(fmt::format(
        "{} would run in the fill, and needs a table that is new too. Add and fill that table in "
        "an upgrade before this one; an as-of join needs sources of new names instead",
        step.name));
  }
}

bool FillScope::connects(std::size_t from, std::size_t to) const {
  if (tables_.contains(to)) return false;
  return fresh_.contains(from) || (feeders_.contains(from) && feeders_.contains(to));
}

}  // namespace tine::detail
