#pragma once

#include <chrono>

namespace tine {

using Duration = std::chrono::milliseconds;

/// Milliseconds since the Unix epoch, UTC.
using Time = std::chrono::sys_time<Duration>;

/// The same in microseconds, as databases keep it. Event time goes by its millisecond.
using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

/// A day of the calendar, in no time zone: Date(2024y / 1 / 31).
using Date = std::chrono::sys_days;

namespace detail {

/// Adds without overflow. Time::min() and Time::max() stand for the infinities, and stay put.
constexpr Time shifted(Time time, Duration by) {
  if (time == Time::min() || time == Time::max()) return time;
  Duration::rep sum = 0;
  if (__builtin_add_overflow(time.time_since_epoch().count(), by.count(), &sum)) {
    return by.count() > 0 ? Time::max() : Time::min();
  }
  return Time(Duration(sum));
}

}  // namespace detail
}  // namespace tine
