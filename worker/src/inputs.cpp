#include "inputs.hpp"

#include "tine/detail/lag.hpp"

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
  known_.clear();
  for (PartitionStatus& status : partitions) status = {{.active_at = status.active_at}};
}

void Inputs::begin(const Progress& from, Time now, bool whole) {
  const std::size_t count = from.partitions.size();
  partitions.resize(count, {{.active_at = now}});
  progress.resize(count);
  blocks_.resize((count + kBlockSize - 1) / kBlockSize);
  if (known_.size() < count) tables_first_.reset();
  for (const std::uint32_t id : from.partitions.changed_since(known_)) {
    const PartitionProgress& known = progress[id] = from.partitions[id];
    const auto source = std::ranges::find(plan_.sources, known.source, &PlanSource::name);
    if (source != plan_.sources.end() && !known.retired &&
        (!from.fill || from.fill->ends.contains(id))) {
      partitions[id].source = source - plan_.sources.begin();
    }
    note(id);
  }
  known_ = from.partitions;

  std::vector<Summary> sources = summaries();
  whole_ = whole;
  loading_ = false;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    loading_ |= plan_.sources[source].preload && !sources[source].caught_up;
  }
  if (tables_first_.has_rounds()) {
    for (PartitionStatus& status : partitions) {
      status.waits = status.stops_at_mark = status.sets_mark = false;
    }
    if (!loading_ && !whole && !from.fill) tables_first_.begin(partitions, now);
    for (std::vector<Summary>& block : blocks_) block.clear();
    sources = summaries();
  }
  slowest_.assign(groups_.size(), Time::max());
  for (std::size_t source = 0; source < sources.size(); ++source) {
    slowest_[groups_[source]] = std::min(slowest_[groups_[source]], sources[source].slowest);
  }
}

bool Inputs::holds(std::uint32_t id) const {
  const PartitionStatus& status = partitions[id];
  const PlanSource& source = plan_.sources[*status.source];
  if (loading_) return !source.preload;
  return !whole_ && !status.waits && source.event_time &&
         known_[id].watermark >
             shifted(slowest_[groups_[*status.source]], source.event_time->max_drift);
}

void Inputs::Summary::add(const Summary& other) {
  caught_up &= other.caught_up;
  lag = total_lag(lag, other.lag);
  slowest = std::min(slowest, other.slowest);
  if (other.least_active) {
    least_active = std::min(least_active.value_or(Time::max()), *other.least_active);
  }
  most = std::max(most, other.most);
  least_unconfirmed = std::min(least_unconfirmed, other.least_unconfirmed);
  active_at = std::max(active_at, other.active_at);
  quiet_until = std::min(quiet_until, other.quiet_until);
}

Inputs::Summary Inputs::summary_of(std::size_t id) const {
  const PartitionStatus& status = partitions[id];
  Summary summary{status.caught_up, status.knows_lag ? status.lag : kUnknownLag};
  const std::optional<EventTimeSpec>& spec = plan_.sources[*status.source].event_time;
  if (!spec) return summary;
  const PartitionProgress& known = progress[id];
  if (status.lag > 0 && !status.waits) summary.slowest = known.watermark;
  if (!is_idle(status, spec->idle)) summary.least_active = known.watermark;
  summary.most = known.watermark;
  summary.least_unconfirmed = unconfirmed_watermark(known, status, spec->lag);
  summary.active_at = status.active_at;
  summary.quiet_until = status.quiet_until;
  return summary;
}

std::vector<Inputs::Summary> Inputs::summaries() {
  std::vector<Summary> all(plan_.sources.size());
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    std::vector<Summary>& block = blocks_[index];
    if (block.empty()) {
      block.resize(all.size());
      const std::size_t end = std::min((index + 1) * kBlockSize, partitions.size());
      for (std::size_t id = index * kBlockSize; id < end; ++id) {
        if (const auto source = partitions[id].source) block[*source].add(summary_of(id));
      }
    }
    for (std::size_t source = 0; source < all.size(); ++source) all[source].add(block[source]);
  }
  return all;
}

bool Inputs::caught_up() { return std::ranges::all_of(summaries(), &Summary::caught_up); }

std::int64_t Inputs::lag() {
  std::int64_t all = 0;
  for (const Summary& summary : summaries()) all = total_lag(all, summary.lag);
  return all;
}

std::vector<Time> Inputs::watermarks(const Progress& before) {
  const std::vector<Summary> summaries = this->summaries();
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
    watermarks.push_back(std::max(watermark, before.watermarks.at(plan_.sources[source].name)));
  }
  return watermarks;
}

}  // namespace tine::detail
