#pragma once

#include <chrono>

#include "tine/sql/value.hpp"
#include "tine/time_zone.hpp"

// Times are microseconds since the epoch. A local one is what a zone's clocks show, counted as if
// the zone were UTC. Each function throws Error for a time outside the years 1 to 9999.
namespace tine::sql {

inline constexpr std::int64_t kMicrosInSecond = 1'000'000;
inline constexpr std::int64_t kMicrosInMinute = 60 * kMicrosInSecond;
inline constexpr std::int64_t kMicrosInHour = 60 * kMicrosInMinute;
inline constexpr std::int64_t kMicrosInDay = 24 * kMicrosInHour;

constexpr std::int64_t floor_quotient(std::int64_t number, std::int64_t divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}
constexpr std::int64_t floor_remainder(std::int64_t number, std::int64_t divisor) {
  return number - floor_quotient(number, divisor) * divisor;
}

std::int64_t checked_time(Int128 micros);
/// The same for epoch days.
std::int64_t checked_date(Int128 days);

struct Civil {
  explicit Civil(std::int64_t local);

  /// From 1 for Monday.
  std::int64_t weekday() const { return floor_remainder(epoch_day + 3, 7) + 1; }
  std::int64_t day_of_year() const;
  /// The Thursday of its week, whose year is the week's.
  Civil week_middle() const { return Civil((epoch_day + 4 - weekday()) * kMicrosInDay); }
  std::int64_t week() const { return (week_middle().day_of_year() + 6) / 7; }

  std::int64_t epoch_day;
  std::int64_t year;
  std::int64_t month;
  std::int64_t day;
  /// Since midnight.
  std::int64_t micros;
};

/// Throws Error unless there is such a day.
std::int64_t epoch_day_of(std::int64_t year, std::int64_t month, std::int64_t day);

/// Valid until the next call on this thread.
const TimeZone& zone_named(std::string_view name);
std::int64_t local_time(std::string_view zone, std::int64_t instant);
/// A time that the clocks show twice is the later one, and one that they skip is read as before
/// they moved.
std::int64_t instant_of(std::string_view zone, std::int64_t local);

/// Months and days go by the zone's calendar.
std::int64_t shifted_time(std::string_view zone, std::int64_t instant, const Interval& by);
/// In days and hours.
Interval interval_of(Int128 micros);
/// Fractions of months and days spill into the parts below.
Interval scaled(const Interval& interval, double factor, double divisor = 1);

}  // namespace tine::sql
