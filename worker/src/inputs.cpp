#include "inputs.hpp"

#include <algorithm>
#include <numeric>

namespace tine::detail {
namespace {

/// After an outage, producers get this long to send what they could not, or `idle` if it is less.
constexpr Duration kLongestCatchUp = std::chrono::seconds(10);

bool is_idle(const ReaderStatus& status, const std::optional<Duration>& idle) {
  return idle && status.lag == 0 && status.quiet_until - status.active_at >= *idle &&
         shifted(status.quiet_since, std::min(*idle, kLongestCatchUp)) <= status.quiet_until;
}

/// Where time would go on from in an idle partition whose first records are not confirmed.
Time unconfirmed_watermark(const PartitionProgress& partition, const ReaderStatus& status,
                           Duration lag) {
  if (partition.jumps.empty()) return Time::max();
  const Time least = std::ranges::min(partition.jumps, {}, &Jump::time).time;
  return shifted(std::min(least, status.active_at), -lag);
}

}  // namespace

Inputs::Inputs(const Plan& plan) : plan_(plan), groups_(plan.sources.size()), tables_first_(plan) {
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
  for (PartitionStatus& status : partitions) status = {{.active_at = status.active_at}};
}

void Inputs::begin(const Progress& progress, Time now, bool whole) {
  partitions.resize(progress.partitions.size(), {{.active_at = now}});
  if (known_ < partitions.size()) tables_first_.reset();
  for (; known_ < partitions.size(); ++known_) {
    const PartitionProgress& known = progress.partitions[known_];
    const auto source = std::ranges::find(plan_.sources, known.source, &PlanSource::name);
    if (source != plan_.sources.end() && !known.retired) {
      partitions[known_].source = source - plan_.sources.begin();
    }
  }

  bool loading = false;
  for (PartitionStatus& status : partitions) {
    status.waits = status.stops_at_mark = status.sets_mark = false;
    loading |= status.source && plan_.sources[*status.source].preload && !status.caught_up;
  }
  if (!loading && !whole) tables_first_.begin(partitions, now);

  std::vector<Time> slowest(groups_.size(), Time::max());
  for (std::size_t id = 0; id < partitions.size(); ++id) {
    const PartitionStatus& status = partitions[id];
    if (!status.source) continue;
    const PlanSource& source = plan_.sources[*status.source];
    if (source.event_time && status.lag > 0 && !status.waits) {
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
      status.held = !whole && !status.waits && source.event_time &&
                    progress.partitions[id].watermark >
                        shifted(slowest[groups_[*status.source]], source.event_time->max_drift);
    }
  }
}

std::vector<Time> Inputs::watermarks(const Progress& progress) const {
  struct Summary {
    std::optional<Time> least_active;
    Time most = Time::min();
    Time least_unconfirmed = Time::max();
    Time active_at = Time::min();
    Time quiet_until = Time::max();
  };
  std::vector<Summary> summaries(plan_.sources.size());
  for (std::size_t id = 0; id < partitions.size(); ++id) {
    const PartitionStatus& status = partitions[id];
    if (!status.source || !plan_.sources[*status.source].event_time) continue;
    const EventTimeSpec& spec = *plan_.sources[*status.source].event_time;
    const PartitionProgress& known = progress.partitions[id];
    Summary& summary = summaries[*status.source];
    if (!is_idle(status, spec.idle)) {
      summary.least_active = std::min(summary.least_active.value_or(Time::max()), known.watermark);
    }
    summary.most = std::max(summary.most, known.watermark);
    summary.least_unconfirmed =
        std::min(summary.least_unconfirmed, unconfirmed_watermark(known, status, spec.lag));
    summary.quiet_until = std::min(summary.quiet_until, status.quiet_until);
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
      // With nothing else to go by, and no more records coming, the earliest of all is believed.
      const bool goes_by_first =
          summary.most == Time::min() && summary.least_unconfirmed != Time::max();
      const Time from = goes_by_first ? summary.least_unconfirmed : summary.most;
      watermark = others.value_or(shifted(from, summary.quiet_until - summary.active_at));
    }
    watermarks.push_back(std::max(watermark, progress.watermarks.at(plan_.sources[source].name)));
  }
  return watermarks;
}

}  // namespace tine::detail
