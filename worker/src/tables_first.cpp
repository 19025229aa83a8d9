#include "tables_first.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

/// A stream is read for this long in each round, or for as long as it has waited.
constexpr Duration kLeastTurn{1000};

}  // namespace

TablesFirst::TablesFirst(const Plan& plan) {
  for (std::size_t stream = 0; stream < plan.sources.size(); ++stream) {
    for (const std::size_t table : tables_.emplace_back(plan.sources[stream].tables)) {
      Round joined{.sources = {stream, table}};
      std::erase_if(rounds_, [&](const Round& other) {
        if (!other.sources.contains(stream) && !other.sources.contains(table)) return false;
        joined.sources.insert(other.sources.begin(), other.sources.end());
        return true;
      });
      rounds_.push_back(std::move(joined));
    }
  }
}

void TablesFirst::reset() {
  for (Round& round : rounds_) round.is_on = false;
}

void TablesFirst::begin(std::span<PartitionStatus> partitions, Time now) {
  for (Round& round : rounds_) take_turn(round, partitions, now);
}

void TablesFirst::take_turn(Round& round, std::span<PartitionStatus> partitions, Time now) const {
  std::vector<PartitionStatus*> members;
  bool has_records = false;
  bool is_over = true;
  for (PartitionStatus& status : partitions) {
    if (!status.source || !round.sources.contains(*status.source)) continue;
    members.push_back(&status);
    status.stops_at_mark = !tables_[*status.source].empty();
    if (!status.stops_at_mark) continue;
    has_records |= status.lag > 0 || status.mark != Mark::reached;
    is_over &= status.mark == Mark::reached;
  }
  // Between two rounds the streams are polled, which is how they learn of more records.
  if (round.is_on && is_over) {
    round.is_on = false;
  } else if (round.is_on ? round.ends && now >= *round.ends : has_records) {
    round = {std::move(round.sources), true, now};
    for (PartitionStatus* status : members) status->mark = Mark::unset;
  }
  if (!round.is_on) return;

  std::vector<Mark> least(tables_.size(), Mark::reached);
  for (const PartitionStatus* status : members) {
    least[*status->source] = std::min(least[*status->source], status->mark);
  }
  bool any_waits = false;
  for (PartitionStatus* status : members) {
    const std::size_t source = *status->source;
    status->sets_mark =
        status->mark == Mark::unset && std::ranges::none_of(round.sources, [&](std::size_t stream) {
          return tables_[stream].contains(source) && least[stream] < Mark::ahead;
        });
    if (!status->stops_at_mark) continue;
    const bool has_tables = std::ranges::all_of(
        tables_[source], [&](std::size_t table) { return least[table] == Mark::reached; });
    status->waits = !has_tables || status->mark != Mark::ahead;
    any_waits |= !has_tables;
  }
  if (!any_waits && !round.ends) round.ends = now + std::max(kLeastTurn, now - round.began);
}

}  // namespace tine::detail
