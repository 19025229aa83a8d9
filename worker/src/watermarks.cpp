#include "tine/detail/watermarks.hpp"

#include <algorithm>

namespace tine::detail {

Time input_watermark(const Plan& plan, std::size_t node,
                     const std::function<Time(std::size_t source)>& of_source) {
  Time least = Time::max();
  for (const auto& [source, trails] : plan.nodes[node].sources) {
    if (plan.sources[source].event_time)
      least = std::min(least, shifted(of_source(source), -trails));
  }
  return least == Time::max() ? Time::min() : least;
}

Time latest_time(const PartitionProgress& partition, const EventTimeSpec& spec, bool jumps) {
  const Time believed = shifted(partition.watermark, spec.lag);
  if (!jumps || partition.jumps.empty()) return believed;
  return std::max(believed, std::ranges::max(partition.jumps, {}, &Jump::time).time);
}

Time latest_time(const Plan& plan, std::size_t node, std::span<const PartitionProgress> partitions,
                 bool jumps) {
  Time latest = Time::min();
  for (const auto& [index, trails] : plan.nodes[node].sources) {
    const PlanSource& source = plan.sources[index];
    for (const PartitionProgress& known : partitions) {
      if (!source.event_time || known.retired || known.source != source.name) continue;
      latest = std::max(latest, latest_time(known, *source.event_time, jumps));
    }
  }
  return latest;
}

}  // namespace tine::detail
