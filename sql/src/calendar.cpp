#include "calendar.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <map>

#include "numbers.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/error.hpp"

namespace tine::sql {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t kFirstDay = -719'162;
constexpr std::int64_t kLastDay = 2'932'896;

std::int64_t offset_at(const TimeZone& zone, std::int64_t instant) {
  const Time time{Duration(floor_quotient(instant, 1000))};
  return 1000 * (zone.to_local(time).time_since_epoch() - time.time_since_epoch()).count();
}

/// A day that the new month lacks becomes its last.
std::int64_t months_later(std::int64_t local, std::int64_t months) {
  const Civil civil(local);
  const std::int64_t index = civil.year * 12 + civil.month - 1 + months;
  const std::int64_t first =
      epoch_day_of(floor_quotient(index, 12), floor_remainder(index, 12) + 1, 1);
  const chrono::year_month_day begins{Date(chrono::days(first))};
  const std::int64_t last = unsigned{(begins.year() / begins.month() / chrono::last).day()};
  return (first + std::min(civil.day, last) - 1) * kMicrosInDay + civil.micros;
}

std::int64_t whole_part(double number) {
  if (!(std::abs(number) < 9e18)) throw Error("interval out of range");
  return static_cast<std::int64_t>(number);
}

}  // namespace

std::int64_t checked_time(Int128 micros) {
  if (micros < kFirstDay * kMicrosInDay || micros >= (kLastDay + 1) * kMicrosInDay)
    throw Error("a time is outside the years 1 to 9999");
  return static_cast<std::int64_t>(micros);
}

std::int64_t checked_date(Int128 days) { return checked_time(days * kMicrosInDay) / kMicrosInDay; }

Civil::Civil(std::int64_t local)
    : epoch_day(floor_quotient(checked_time(local), kMicrosInDay)),
      micros(floor_remainder(local, kMicrosInDay)) {
  const chrono::year_month_day date{Date(chrono::days(epoch_day))};
  year = int{date.year()};
  month = unsigned{date.month()};
  day = unsigned{date.day()};
}

std::int64_t Civil::day_of_year() const { return epoch_day - epoch_day_of(year, 1, 1) + 1; }

std::int64_t epoch_day_of(std::int64_t year, std::int64_t month, std::int64_t day) {
  const chrono::year_month_day date{chrono::year(static_cast<int>(year)),
                                    chrono::month(static_cast<unsigned>(month)),
                                    chrono::day(static_cast<unsigned>(day))};
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31 || !date.ok()) {
    throw Error(
        fmt::format("{:04}-{:02}-{:02} is no day of the years 1 to 9999", year, month, day));
  }
  return Date(date).time_since_epoch().count();
}

const TimeZone& zone_named(std::string_view name) {
  thread_local std::map<std::string, TimeZone, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;
  const bool is_utc = boost::iequals(name, "utc") || boost::iequals(name, "gmt");
  // PostgreSQL takes CET for a fixed offset, and the zone database for a zone with summer time.
  if (!is_utc && name.find('/') == std::string_view::npos) {
    throw Error(fmt::format("there is no time zone {}; write 'UTC', or one such as 'Europe/Berlin'",
                            in_quotes(name.substr(0, 100))));
  }
  constexpr std::size_t kMostKnown = 1000;
  if (known.size() >= kMostKnown) known.clear();
  return known.emplace(name, TimeZone(is_utc ? "UTC" : std::string(name))).first->second;
}

std::int64_t local_time(std::string_view zone, std::int64_t instant) {
  if (zone == "UTC") return instant;
  return checked_time(instant) + offset_at(zone_named(zone), instant);
}

std::int64_t instant_of(std::string_view zone, std::int64_t local) {
  if (zone == "UTC") return local;
  const TimeZone& rules = zone_named(zone);
  const std::int64_t after = offset_at(rules, checked_time(local) + kMicrosInDay);
  if (offset_at(rules, local - after) == after) return local - after;
  return local - offset_at(rules, local - kMicrosInDay);
}

std::int64_t shifted_time(std::string_view zone, std::int64_t instant, const Interval& by) {
  if (by.months != 0)
    instant = instant_of(zone, months_later(local_time(zone, instant), by.months));
  if (by.days != 0) {
    instant =
        instant_of(zone, checked_time(local_time(zone, instant) + Int128{by.days} * kMicrosInDay));
  }
  return checked_time(Int128{instant} + by.micros);
}

Interval interval_of(Int128 micros) {
  return {0, static_cast<std::int64_t>(micros / kMicrosInDay),
          static_cast<std::int64_t>(micros % kMicrosInDay)};
}

Interval scaled(const Interval& interval, double factor, double divisor) {
  if (divisor == 0) throw_division_by_zero();
  const auto part = [&](std::int64_t count) {
    return static_cast<double>(count) * factor / divisor;
  };
  const auto to_micro = [](double number) { return std::rint(number * 1e6) / 1e6; };
  const auto fraction = [](double number) { return number - std::trunc(number); };
  constexpr double kSecondsInDay = 86'400;
  const double spilled_days = to_micro(30 * fraction(part(interval.months)));
  const double seconds =
      to_micro(kSecondsInDay * (fraction(part(interval.days)) + fraction(spilled_days)));
  return {whole_part(part(interval.months)),
          whole_part(part(interval.days)) + whole_part(spilled_days) +
              whole_part(seconds / kSecondsInDay),
          whole_part(std::rint(part(interval.micros) + std::fmod(seconds, kSecondsInDay) * 1e6))};
}

}  // namespace tine::sql
