#include "silence_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "event_time.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMostNamed = 20;

/// Each source alone, and those that meet in an operator.
std::set<std::set<std::size_t>> sources_that_meet(const Plan& plan) {
  std::set<std::set<std::size_t>> sets;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (!plan.sources[source].gives_versions) sets.insert({source});
  }
  for (const PlanNode& node : plan.nodes) {
    if (!node.state || node.gives_at_once) continue;
    sets.insert(source_set(node));
  }
  return sets;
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
      names.push_back(holder_name(progress.partitions[id]));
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
