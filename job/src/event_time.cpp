#include "event_time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tine/detail/time_text.hpp"
#include "tine/detail/watermarks.hpp"
#include "tine/detail/wording.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

/// What the operators that have the same sources have in common.
struct Upstream {
  Time latest;
  std::string slowest;
};

Upstream upstream_of(const Plan& plan, std::size_t node, const Progress& progress) {
  const std::vector<std::size_t> slowest =
      holding_back(plan, source_set(plan.nodes[node]), progress, Duration(0));
  return {latest_time(plan, node, progress.partitions.to_vector(), false),
          slowest.empty() ? "" : shown(holder_name(progress.partitions[slowest.front()]))};
}

OperatorTime time_of(const Plan& plan, std::size_t node, const Progress& progress,
                     const Upstream& upstream) {
  Time watermark = input_watermark(plan, node, [&](std::size_t source) {
    const auto found = progress.watermarks.find(plan.sources[source].name);
    return found != progress.watermarks.end() ? found->second : Time::min();
  });
  OperatorTime time{.held_by = upstream.slowest};
  for (const auto& [holder, trails] : plan.nodes[node].held_by) {
    const std::string& state = plan.states[plan.nodes[holder].state.value()].spec.name;
    const auto fired = progress.unfinished.operators.find(state);
    if (fired == progress.unfinished.operators.end() ||
        shifted(fired->second, -trails) >= watermark)
      continue;
    watermark = shifted(fired->second, -trails);
    time.held_by = shown(plan.nodes[holder].name) + ", which has rows left to fire";
  }
  if (watermark == Time::min()) return time;
  time.watermark = watermark;
  const Duration behind = std::max(upstream.latest, watermark) - watermark;
  time.trails_seconds = std::chrono::duration<double>(behind).count();
  return time;
}

}  // namespace

std::vector<std::size_t> holding_back(const Plan& plan, const std::set<std::size_t>& sources,
                                      const Progress& progress, Duration least_lead) {
  std::vector<std::size_t> slowest;
  Time least = Time::max();
  Time lead = Time::min();
  for (const std::size_t index : sources) {
    const auto& [name, spec] = std::tie(plan.sources[index].name, plan.sources[index].event_time);
    for (std::size_t id = 0; spec && id < progress.partitions.size(); ++id) {
      const PartitionProgress& known = progress.partitions[id];
      if (known.source != name || known.retired) continue;
      lead = std::max(lead, shifted(latest_time(known, *spec, true), -spec->lag));
      const bool was_passed = spec->idle && progress.watermarks.at(name) > known.watermark;
      if (was_passed || known.watermark > least) continue;
      if (std::exchange(least, known.watermark) > known.watermark) slowest.clear();
      slowest.push_back(id);
    }
  }
  if (lead <= shifted(least, least_lead)) slowest.clear();
  return slowest;
}

std::string holder_name(const PartitionProgress& known) {
  std::string name = fmt::format("source \"{}\", topic {}, partition {}", known.source,
                                 known.partition.topic, known.partition.number);
  if (known.jumps.empty()) return name;
  return fmt::format("{} (where {} of the {} records that would confirm the time {} have come{})",
                     name, known.jumps.size(), kMaxStrays + 1, time_text(known.jumps.front().time),
                     worded("", "; with max_jump = 'infinity' each is believed at once"));
}

std::set<std::size_t> source_set(const PlanNode& node) {
  std::set<std::size_t> sources;
  for (const auto& [source, trails] : node.sources) sources.insert(source);
  return sources;
}

std::vector<std::optional<OperatorTime>> operator_times(const Plan& plan,
                                                        const Progress& progress) {
  std::vector<std::optional<OperatorTime>> times(plan.nodes.size());
  std::map<std::set<std::size_t>, Upstream> known;
  for (std::size_t node = 0; node < times.size(); ++node) {
    const PlanNode& own = plan.nodes[node];
    const auto is_timed = [&](const Outlet& input) { return plan.nodes[input.node].timed; };
    if (own.function || std::ranges::none_of(own.inputs, is_timed)) continue;
    const auto [upstream, is_new] = known.try_emplace(source_set(own));
    if (is_new) upstream->second = upstream_of(plan, node, progress);
    times[node] = time_of(plan, node, progress, upstream->second);
  }
  return times;
}

}  // namespace tine::detail
