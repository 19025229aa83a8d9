#include "silence_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tine/detail/time_text.hpp"
#include "tine/detail/watermarks.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

constexpr Duration kLongSilence = std::chrono::minutes(1);
constexpr std::size_t kMostNamed = 20;

/// Each source alone, and those that meet in an operator.
std::set<std::set<std::size_t>> sources_that_meet(const Plan& plan) {
  std::set<std::set<std::size_t>> sets;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (!plan.sources[source].gives_versions) sets.insert({source});
  }
  for (const PlanNode& node : plan.nodes) {
    if (!node.state || node.gives_at_once) continue;
    std::set<std::size_t> met;
    for (const auto& [source, trails] : node.sources) met.insert(source);
    sets.insert(std::move(met));
  }
  return sets;
}

/// The ids of the partitions that have the least watermark, if some record is further ahead.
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

std::string name_of(const PartitionProgress& known) {
  std::string name = fmt::format("source \"{}\", topic {}, partition {}", known.source,
                                 known.partition.topic, known.partition.number);
  if (known.jumps.empty()) return name;
  return fmt::format("{} (where {} of the {} records that would confirm the time {} have come{})",
                     name, known.jumps.size(), kMaxStrays + 1, time_text(known.jumps.front().time),
                     worded("", "; with max_jump = 'infinity' each is believed at once"));
}

}  // namespace

std::vector<std::string> SilenceWatch::warnings(const Plan& plan, const Progress& progress,
                                                Duration elapsed) {
  silences_.resize(progress.partitions.size());
  for (std::size_t id = 0; id < silences_.size(); ++id) {
    const std::int64_t offset = progress.partitions[id].position.offset;
    silences_[id].length += elapsed;
    if (silences_[id].offset != offset) silences_[id] = {offset};
  }
  return warn_of(plan, progress, kLongSilence, Duration(0));
}

std::vector<std::string> SilenceWatch::last_warnings(const Plan& plan, const Progress& progress) {
  silences_.resize(progress.partitions.size());
  return warn_of(plan, progress, Duration(0), kLongSilence);
}

std::vector<std::string> SilenceWatch::warn_of(const Plan& plan, const Progress& progress,
                                               Duration length, Duration least_lead) {
  std::vector<std::string> found;
  for (const std::set<std::size_t>& sources : sources_that_meet(plan)) {
    std::vector<std::string> names;
    Time watermark;
    for (const std::size_t id : holding_back(plan, sources, progress, least_lead)) {
      if (silences_[id].length < length || std::exchange(silences_[id].told, true)) continue;
      names.push_back(name_of(progress.partitions[id]));
      watermark = progress.partitions[id].watermark;
    }
    if (names.empty()) continue;
    if (const std::size_t count = names.size(); count > kMostNamed) {
      names.resize(kMostNamed);
      names.push_back(fmt::format("{} more", count - kMostNamed));
    }
    found.push_back(fmt::format(
        "event time {}, so no later window closes and no later timer fires, since no {} has come "
        "from {}. If partitions can be silent, {}; if the input has ended, "
        "add --close-windows to --until-caught-up",
        watermark == Time::min() ? "has not begun" : "stands still at " + time_text(watermark),
        length > Duration(0) ? "record for a minute" : "later record",
        fmt::join(names, ", nor from "),
        worded("set .idle in event_time", "give the source idle = '1 minute'")));
  }
  return found;
}

}  // namespace tine::detail
