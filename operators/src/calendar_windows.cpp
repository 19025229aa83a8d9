#include <cctz/civil_time.h>

#include "tine/detail/change_kernels.hpp"
#include "window_assigner.hpp"

namespace tine::detail {
namespace {

class Calendar final : public WindowAssigner {
  using Unit = CalendarWindows::Unit;

 public:
  explicit Calendar(const CalendarWindows& windows)
      : unit_(windows.unit), zone_(windows.zone), offset_(windows.options.offset) {}

  Time first_end_after(Time time) const override { return bounds_of(time).second; }
  Time next_end(Time end) const override { return first_end_after(end + kWellInside); }
  Time start_of(Time end) const override { return bounds_of(end - kWellInside).first; }
  void assign(std::span<const Time> times, Bounds* panes) const override {
    Bounds latest;
    for (const Time time : times) {
      if (time < latest.first || time >= latest.second) latest = bounds_of(time);
      *panes++ = latest;
    }
  }
  std::int64_t most_overlapping() const override { return 1; }

 private:
  /// A stored end may be an hour off, if the zone's rules have changed since.
  static constexpr Duration kWellInside = std::chrono::hours(12);
  static constexpr cctz::civil_day kEpoch{1970, 1, 1};

  Bounds bounds_of(Time time) const {
    const auto local = floor<std::chrono::days>(zone_.to_local(time) - offset_);
    cctz::civil_day first = kEpoch + local.time_since_epoch().count();
    if (unit_ == Unit::week) first = cctz::prev_weekday(first + 1, cctz::weekday::monday);
    if (unit_ == Unit::month) first = cctz::civil_month(first);
    // Clocks that are put back show the day before again, but its window has ended.
    Bounds bounds{Time(), beginning_of(first)};
    do {
      first = unit_ == Unit::month ? cctz::civil_day(cctz::civil_month(first) + 1)
                                   : first + (unit_ == Unit::week ? 7 : 1);
      bounds = {bounds.second, beginning_of(first)};
    } while (bounds.second <= time);
    return bounds;
  }

  Time beginning_of(cctz::civil_day day) const {
    return zone_.from_local(TimeZone::LocalTime(std::chrono::days(day - kEpoch) + offset_));
  }

  Unit unit_;
  TimeZone zone_;
  Duration offset_;
};

}  // namespace

std::pair<Time, Time> window_at(const CalendarWindows& windows, Time time) {
  WindowAssigner::Bounds bounds;
  Calendar(windows).assign({&time, 1}, &bounds);
  return bounds;
}

std::shared_ptr<const WindowAssigner> calendar_assigner(const CalendarWindows& windows) {
  return std::make_shared<Calendar>(windows);
}

}  // namespace tine::detail
