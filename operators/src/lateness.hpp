#pragma once

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// Keeps the arithmetic on event times from overflowing.
inline constexpr Duration kLongestSpan = std::chrono::years(1000);

inline bool is_span(Duration span) { return span >= Duration(0) && span <= kLongestSpan; }

/// The one judge of what is late, and of what becomes of it, for an operator in one batch.
class Lateness {
 public:
  static constexpr Time kOnTime = Time::max();

  /// `output` is the operator's stream of late values.
  Lateness(Operator& owner, Duration grace, std::size_t output)
      : owner_(owner),
        grace_(grace),
        output_(output),
        before_(owner.context().watermark_before(owner.node_id())) {
    owner.set_late_output(output);
  }

  /// The watermark that a value is judged by: that of its own partition just before it.
  Time watermark(const Meta& meta) const { return std::max(meta.watermark, before_); }
  /// What ends by this time has closed at that watermark, or for that value.
  Time closed_by(Time watermark) const { return shifted(watermark, -grace_); }
  Time closed_through(const Meta& meta) const { return closed_by(watermark(meta)); }
  bool has_missed(const Meta& meta, Time end) const { return end <= closed_through(meta); }
  /// For an operator that goes by the value's own time.
  bool has_missed(const Meta& meta) const { return has_missed(meta, end_of(meta)); }
  static Time end_of(const Meta& meta) { return meta.time + Duration(1); }

  /// Whether the job neither takes late values nor drops them.
  bool rejects() const { return !owner_.has_readers(output_) && !owner_.node().drops_late; }
  /// Counts a value that has missed `end`, or makes it a bad record. Returns whether the job takes
  /// it, and then the caller emits it.
  bool set_aside(const Meta& meta, Time end) const;

  /// Gives `on_time` the runs of the chunk between the late values, and sets those aside.
  /// `missed(index)` returns the end that a value has missed, or kOnTime.
  template <class Missed, class OnTime>
  void sift(Chunk chunk, Missed missed, OnTime on_time) const {
    std::size_t run = 0;
    for (std::size_t at = 0; at < chunk.size; ++at) {
      const Time end = missed(at);
      if (end == kOnTime) [[likely]] {
        continue;
      }
      if (run < at) on_time(run, at);
      run = at + 1;
      if (set_aside(*chunk.meta(at), end)) owner_.emit(output_, chunk.part(at, run));
    }
    if (run < chunk.size) on_time(run, chunk.size);
  }

  /// The same by each value's own time. `on_time` is given chunks.
  void sift(Chunk chunk, const std::function<void(Chunk)>& on_time) const;

 private:
  Operator& owner_;
  Duration grace_;
  std::size_t output_;
  Time before_;
};

}  // namespace tine::detail
