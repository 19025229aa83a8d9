#pragma once

#include <array>

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// Which records moved the watermarks that one thread's latest records met.
class WatermarkMoves {
 public:
  void note(std::uint32_t partition, Time watermark, std::int64_t offset) {
    moves_[next_++ % moves_.size()] = {watermark, offset, partition};
  }
  /// -1 if that is not known.
  std::int64_t offset_of(std::uint32_t partition, Time watermark) const;

 private:
  struct Move {
    Time watermark;
    std::int64_t offset = -1;
    std::uint32_t partition = 0;
  };
  std::array<Move, 1024> moves_;
  std::size_t next_ = 0;
};

/// Moves a partition's watermark with its records' times. A time more than `max_jump` ahead counts
/// only once more than kMaxStrays records in a row have been, and then the least of them does. So
/// the watermark depends on the partition's records alone, and not on where batches were cut.
class PartitionClock {
 public:
  struct Setting {
    const EventTimeSpec& spec;
    /// Of the source, before this batch.
    Time source_watermark;
    /// May be null.
    const TimeSpans* closed_ahead;
    /// The wall clock.
    Time now;
    WatermarkMoves& moves;
  };

  PartitionClock(std::uint32_t id, PartitionProgress& partition, const Setting& setting);

  /// Takes in a record, and returns the watermark that it is judged by. `unread_from` is as in
  /// RawRecord. Throws Error for a time that makes it a bad record.
  Time observe(Time time, Time unread_from, std::int64_t offset) {
    if (time > latest_allowed_ || time < -kFarthest + Time()) [[unlikely]] {
      refuse(time);
    }
    const Time before = closed_ahead_ == nullptr ? partition_.watermark : watermark_at(time);
    if (unread_from != Time::min()) time = std::min(time, unread_from);
    if (time > near_through_ || !partition_.jumps.empty() || partition_.watermark == Time::min())
        [[unlikely]] {
      observe_with_care({time, offset});
    } else {
      believe({time, offset});
    }
    return before;
  }

 private:
  /// From the epoch. It is far enough from the limits of Time for any window's arithmetic.
  static constexpr Duration kFarthest{std::int64_t{1} << 60};

  void believe(const Jump& record) {
    if (record.time <= latest_) return;
    if (record.time > latest_believable_) [[unlikely]] {
      refuse(record.time);
    }
    latest_ = record.time;
    near_through_ = std::max(near_through_, shifted(latest_, spec_.max_jump));
    partition_.watermark = shifted(latest_, -spec_.lag);
    partition_.moved_by = record.offset;
    moves_.note(id_, partition_.watermark, record.offset);
  }

  void observe_with_care(const Jump& record);
  Time watermark_at(Time time) const;
  [[noreturn]] void refuse(Time time) const;

  std::uint32_t id_;
  PartitionProgress& partition_;
  const EventTimeSpec& spec_;
  const TimeSpans* closed_ahead_;
  WatermarkMoves& moves_;
  Time now_;
  Time latest_believable_;
  Time latest_allowed_;
  /// The latest time that was believed.
  Time latest_;
  /// A later time is a jump.
  Time near_through_;
};

}  // namespace tine::detail
