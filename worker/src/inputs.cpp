#include "inputs.hpp"

#include <algorithm>
#include <numeric>

namespace tine::detail {

Inputs::Inputs(const Plan& plan) : plan_(plan), groups_(plan.sources.size()) {
  std::iota(groups_.begin(), groups_.end(), 0);
  for (const PlanNode& node : plan.nodes) {
    for (const auto& [source, trails] : node.sources) {
      const std::size_t from = groups_[source];
      const std::size_t to = groups_[node.sources.begin()->first];
      std::ranges::replace(groups_, from, to);
    }
  }
}

void Inputs::reset() {
  known_ = 0;
  for (PartitionStatus& status : partitions) status = {.active_at = status.active_at};
}

void Inputs::begin(const Progress& progress, Time now, bool drift) {
  partitions.resize(progress.partitions.size(), {.active_at = now});
  for (; known_ < partitions.size(); ++known_) {
    const PartitionProgress& known = progress.partitions[known_];
    const auto source = std::ranges::find(plan_.sources, known.source, &PlanSource::name);
    if (source != plan_.sources.end() && !known.retired) {
      partitions[known_].source = source - plan_.sources.begin();
    }
  }

  bool loading = false;
  std::vector<Time> slowest(groups_.size(), Time::max());
  for (std::size_t id = 0; id < partitions.size(); ++id) {
    const PartitionStatus& status = partitions[id];
    if (!status.source) continue;
    const PlanSource& source = plan_.sources[*status.source];
    loading |= source.preload && !status.caught_up;
    if (source.event_time && status.lag > 0) {
      Time& floor = slowest[groups_[*status.source]];
      floor = std::min(floor, progress.partitions[id].watermark);
    }
  }
  for (std::size_t id = 0; id < partitions.size(); ++id) {
    PartitionStatus& status = partitions[id];
    if (!status.source) continue;
    const PlanSource& source = plan_.sources[*status.source];
    if (loading) {
      status.held = !source.preload;
    } else {
      status.held = drift && source.event_time &&
                    progress.partitions[id].watermark >
                        shifted(slowest[groups_[*status.source]], source.event_time->max_drift);
    }
  }
}

std::vector<Time> Inputs::watermarks(const Progress& progress, Time now) const {
  struct Summary {
    std::optional<Time> least_active;
    Time most = Time::min();
    Time active_at = Time::min();
  };
  std::vector<Summary> summaries(plan_.sources.size());
  for (std::size_t id = 0; id < partitions.size(); ++id) {
    const PartitionStatus& status = partitions[id];
    if (!status.source || !plan_.sources[*status.source].event_time) continue;
    const std::optional<Duration> idle = plan_.sources[*status.source].event_time->idle;
    const Time watermark = progress.partitions[id].watermark;
    Summary& summary = summaries[*status.source];
    if (!idle || status.lag > 0 || now - status.active_at < *idle) {
      summary.least_active = std::min(summary.least_active.value_or(Time::max()), watermark);
    }
    summary.most = std::max(summary.most, watermark);
    summary.active_at = std::max(summary.active_at, status.active_at);
  }

  std::vector<Time> watermarks;
  for (std::size_t source = 0; source < summaries.size(); ++source) {
    const Summary& summary = summaries[source];
    Time watermark = Time::min();
    if (summary.least_active) {
      watermark = *summary.least_active;
    } else if (summary.active_at != Time::min()) {
      // A source that is all idle follows the active ones that it meets, or else the wall clock.
      std::optional<Time> others;
      for (std::size_t other = 0; other < summaries.size(); ++other) {
        if (groups_[other] != groups_[source] || !summaries[other].least_active) continue;
        others = std::min(others.value_or(Time::max()), *summaries[other].least_active);
      }
      watermark = others.value_or(shifted(summary.most, now - summary.active_at));
    }
    watermarks.push_back(std::max(watermark, progress.watermarks.at(plan_.sources[source].name)));
  }
  return watermarks;
}

}  // namespace tine::detail
