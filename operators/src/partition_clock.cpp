#include "tine/detail/partition_clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tine/detail/quantity.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

/// No watermark gets further ahead of the wall clock, unless the job says how far.
constexpr Duration kMaxAhead = std::chrono::hours(24);

}  // namespace

std::int64_t WatermarkMoves::offset_of(std::uint32_t partition, Time watermark) const {
  const auto found = std::ranges::find_if(moves_, [&](const Move& move) {
    return move.partition == partition && move.watermark == watermark;
  });
  return found == moves_.end() ? -1 : found->offset;
}

PartitionClock::PartitionClock(std::uint32_t id, PartitionProgress& partition,
                               const Setting& setting)
    : id_(id),
      partition_(partition),
      spec_(setting.spec),
      closed_ahead_(setting.closed_ahead),
      moves_(setting.moves),
      now_(setting.now),
      latest_believable_(
          std::min(shifted(now_, spec_.max_ahead.value_or(kMaxAhead)), Time(kFarthest))),
      latest_allowed_(spec_.max_ahead ? latest_believable_ : Time(kFarthest)),
      latest_(shifted(partition.watermark, spec_.lag)),
      // The source is ahead of the partition only after idleness, or if the partition is new.
      near_through_(shifted(std::max(latest_, shifted(setting.source_watermark, spec_.lag)),
                            spec_.max_jump)) {
  moves_.note(id_, partition.watermark, partition.moved_by);
}

void PartitionClock::observe_with_care(const Jump& record) {
  std::vector<Jump>& jumps = partition_.jumps;
  // With nothing to go by, time is taken to start at the epoch, as it does in most unit tests.
  const bool is_near = near_through_ == Time::min()
                           ? abs(record.time.time_since_epoch()) <= spec_.max_jump
                           : record.time <= near_through_;
  if (is_near) {
    believe(record);
    // One that is far behind is no sign that time has stayed where it was.
    if (record.time >= shifted(partition_.watermark, -spec_.max_jump)) jumps.clear();
  } else if (!jumps.empty() && jumps.back().offset == record.offset) {
    jumps.back().time = std::min(jumps.back().time, record.time);
  } else if (jumps.size() < kMaxStrays) {
    jumps.push_back(record);
  } else {
    believe(std::min(record, std::ranges::min(jumps, {}, &Jump::time),
                     [](const Jump& left, const Jump& right) { return left.time < right.time; }));
    jumps.push_back(record);
    for (const Jump& again : std::exchange(jumps, {})) observe_with_care(again);
  }
}

Time PartitionClock::watermark_at(Time time) const {
  const auto after = closed_ahead_->upper_bound(time);
  if (after == closed_ahead_->begin() || std::prev(after)->second <= time) {
    return partition_.watermark;
  }
  return std::max(partition_.watermark, std::prev(after)->second);
}

void PartitionClock::refuse(Time time) const {
  if (time < now_) throw Error(fmt::format("its event time, {}, is too far back", time_text(time)));
  throw Error(fmt::format(
      "its event time, {}, is more than max_ahead ({}) past the clock's {}{}; if such times are "
      "right, raise {}",
      time_text(time), duration_text(spec_.max_ahead.value_or(kMaxAhead)), time_text(now_),
      time > latest_allowed_ ? "" : ", as are those of the records before it",
      worded(".max_ahead in event_time", "the source's max_ahead")));
}

}  // namespace tine::detail
