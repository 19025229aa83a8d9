#include "silence_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tine::detail {

std::vector<std::string> SilenceWatch::warnings(const Plan& plan, const Progress& progress,
                                                Clock::time_point now) {
  std::vector<std::string> found;
  for (const PlanSource& source : plan.sources) {
    if (!source.event_time || source.event_time->idle) continue;
    const PartitionProgress* slowest = nullptr;
    Time lead = Time::min();
    for (const PartitionProgress& known : progress.partitions) {
      if (known.source != source.name || known.retired) continue;
      if (slowest == nullptr || known.watermark < slowest->watermark) slowest = &known;
      lead = std::max(lead, known.watermark);
    }
    if (slowest == nullptr) continue;

    Silence& silence = silences_[source.name];
    if (silence.partition != slowest->partition || silence.offset != slowest->position.offset) {
      silence = {slowest->partition, slowest->position.offset, now, lead};
    }
    if (now - silence.since < std::chrono::minutes(1) || lead == silence.lead) continue;
    if (std::exchange(silence.told, true)) continue;
    found.push_back(fmt::format(
        "source \"{}\": topic {}, partition {} has given no record for a minute, so event time "
        "stands still and no window closes; if partitions can be silent, set .idle in event_time",
        source.name, slowest->partition.topic, slowest->partition.number));
  }
  return found;
}

}  // namespace tine::detail
