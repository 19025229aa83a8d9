#include "fills.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tine/detail/exceptions.hpp"
#include "tine/detail/fill_scope.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

std::string names_in(const Fill& fill) {
  std::set<std::string> names = fill.from_sources;
  names.insert(fill.from_tables.begin(), fill.from_tables.end());
  return fmt::format("\"{}\"", fmt::join(names, "\" and \""));
}

/// The owners that start empty with the upgrade under way.
std::set<std::string> added_states(const Catalog& catalog, const Progress& progress) {
  std::set<std::string> added;
  if (!is_tentative(catalog, progress)) return added;
  for (std::size_t id = catalog.before->size(); id < catalog.states.size(); ++id) {
    const StateSpec& state = catalog.states[id];
    if (!state.retired && !state.migrates_from && state.name == state.owner())
      added.insert(state.name);
  }
  return added;
}

}  // namespace

void review_fill(const BoundJob& job, Progress& progress) {
  if (!progress.fill) return;
  const Fill& fill = *progress.fill;
  const Catalog& catalog = job.catalog;
  const bool has_begun = progress.catalog.version >= fill.catalog;
  if (has_begun && catalog.version == fill.catalog) {
    return log_info(fmt::format("the fill of {} goes on", names_in(fill)));
  }
  const std::set<std::string> added = added_states(catalog, progress);
  const auto is_kept = [&](const PlanState& state) {
    const std::string& name = state.spec.name;
    return fill.added.contains(name) && !added.contains(name);
  };
  if (has_begun && std::ranges::any_of(job.plan->states, is_kept)) {
    throw Error(fmt::format(
        "the job is still filling {}, so its states cannot change. Run the version before until "
        "that has ended, or take the new states out of the job and drop them",
        names_in(fill)));
  }
  end_fill(progress);
}

std::optional<Fill> wanted_fill(const BoundJob& job, const Progress& progress) {
  const Plan& plan = *job.plan;
  Fill fill{.catalog = job.catalog.version, .added = added_states(job.catalog, progress)};
  for (const std::string& name : job.options.fills) {
    const auto is_named = [&](const PlanState& state) { return state.spec.name == name; };
    if (std::ranges::none_of(plan.states, is_named))
      throw Error(fmt::format("--fill: the job has no state \"{}\"", name));
    if (fill.added.contains(name)) {
      fill.from_sources.insert(name);
    } else if (!progress.watermarks.empty() && !progress.fill) {
      log_info(fmt::format(
          "--fill {0} does nothing, since that state is not new. To compute it again, add {1}",
          name, unspent(progress, kDropStateFlag + name)));
    }
  }
  for (const PlanState& state : plan.states) {
    const auto is_stored = [&](const std::string& input) { return !fill.added.contains(input); };
    if (fill.added.contains(state.spec.name) &&
        std::ranges::any_of(state.spec.derived_from, is_stored)) {
      fill.from_tables.insert(state.spec.name);
    }
  }
  if (fill.from_sources.empty() && fill.from_tables.empty()) return std::nullopt;
  if (!progress.unfinished.empty()) {
    throw Error(fmt::format(
        "{} cannot be filled, since the job stopped while it was giving the effects of a record. "
        "Run the version before until `tine query` answers, and then upgrade",
        names_in(fill)));
  }
  return fill;
}

void begin_fill(const BoundJob& job, Fill fill, Progress& progress) {
  const Plan& plan = *job.plan;
  const FillScope scope(plan, fill);
  for (const auto& [node, state] : scope.tables()) fill.tables[plan.states[state].spec.name];
  fill.watermarks = progress.watermarks;
  fill.closed_ahead = progress.closed_ahead;
  fill.counters = progress.counters;
  for (const std::size_t index : scope.sources()) {
    const std::string& name = plan.sources[index].name;
    Source& source = *job.sources[index];
    const auto is_loss = [&](const auto& spent) {
      return name_in(spent.first) == kAcceptLossFlag + name;
    };
    if (!source.keeps_order(std::ranges::any_of(progress.spent_flags, is_loss))) {
      throw Error(fmt::format(
          "--fill needs source \"{}\" to give the same records in the same order again, which a "
          "directory or a replaced file may not. Read it under a new name too, which begins at the "
          "start",
          name));
    }
    for (std::uint32_t id = 0; id < progress.partitions.size(); ++id) {
      const PartitionProgress& known = progress.partitions[id];
      if (known.source != name || known.retired) continue;
      fill.ends[id] = known;
      const Position first = ask_source(name, [&] { return source.start(known.partition, {}); });
      if (first.offset > 0) {
        log_warning(fmt::format("the history of topic {}, partition {} begins only at offset {}",
                                known.partition.topic, known.partition.number, first.offset));
      }
      progress.partitions.set(id, {name, fill.ends[id].partition, first});
    }
    progress.watermarks[name] = Time::min();
    progress.closed_ahead.erase(name);
  }
  log_info(fmt::format("the job fills {} first, and the rest of it waits", names_in(fill)));
  progress.fill = std::move(fill);
}

}  // namespace tine::detail
