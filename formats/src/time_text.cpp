#include "tine/detail/time_text.hpp"

#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <sstream>

#include "tine/detail/parse_number.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

using Fields = date::fields<std::chrono::nanoseconds>;

/// Whether the whole of `text` has one of the formats.
bool scan(const std::string& text, std::initializer_list<const char*> formats, Fields& fields,
          std::chrono::minutes* offset = nullptr) {
  // Making a stream costs more than the parse does.
  thread_local std::istringstream in;
  return std::ranges::any_of(formats, [&](const char* format) {
    in.clear();
    in.str(text);
    fields = {};
    fields.has_tod = true;
    date::from_stream(in, format, fields, static_cast<std::string*>(nullptr), offset);
    return !in.fail() && in.rdbuf()->in_avail() <= 0;
  });
}

std::optional<Time> local_time(std::string text) {
  // The library would take 01-02-24 for a day of the year 1.
  if (text.size() < 8 || text.find_first_not_of("0123456789") < 4) return std::nullopt;
  if (text.size() > 10 && (text[10] == ' ' || text[10] == 't')) text[10] = 'T';
  std::ranges::replace(text, ',', '.');
  Fields fields;
  if (!scan(text, {"%FT%T", "%FT%R", "%Y%m%dT%H%M%S", "%F"}, fields) || !fields.ymd.ok() ||
      !fields.tod.in_conventional_range()) {
    return std::nullopt;
  }
  return date::sys_days(fields.ymd) + std::chrono::floor<Duration>(fields.tod.to_duration());
}

std::optional<std::chrono::minutes> zone_offset(const std::string& zone) {
  std::chrono::minutes offset{0};
  if (zone == "Z" || zone == "z" || zone == "UTC") return offset;
  Fields unused;
  if (!scan(zone, {"%Ez", "%z"}, unused, &offset) || abs(offset) > std::chrono::hours(18)) {
    return std::nullopt;
  }
  return offset;
}

struct UnitFacts {
  std::string_view name;
  std::int64_t per_second;
};
constexpr std::array<UnitFacts, 4> kUnits{{{"seconds", 1},
                                           {"milliseconds", 1'000},
                                           {"microseconds", 1'000'000},
                                           {"nanoseconds", 1'000'000'000}}};

const UnitFacts& facts_of(std::optional<TimeUnit> unit) {
  return kUnits[static_cast<std::size_t>(unit.value_or(TimeUnit::milliseconds))];
}

/// From 1990 to 2100. No two units overlap there, and the end of the year 9999 is in none.
bool is_of_our_era(double count, const UnitFacts& unit) {
  const auto scale = static_cast<double>(unit.per_second);
  return count >= 631'152'000 * scale && count < 4'102'444'800 * scale;
}

/// Stated milliseconds are believed, so that any time can be given.
template <class Number>
void check_unit(Number count, std::optional<TimeUnit> stated) {
  const UnitFacts& taken = facts_of(stated);
  if (stated == TimeUnit::milliseconds || is_of_our_era(static_cast<double>(count), taken)) return;
  for (const UnitFacts& unit : kUnits) {
    if (!is_of_our_era(static_cast<double>(count), unit)) continue;
    throw WrongUnit(fmt::format("{} looks like {} since 1970, but is taken as {}", count, unit.name,
                                taken.name),
                    unit.name);
  }
}

[[noreturn]] void refuse_count(auto count) {
  throw Error(fmt::format("{} is out of range for a time", count));
}

/// Java writes the zone's name after the offset, as in +01:00[Europe/Paris]. The offset says all.
std::string_view without_zone_name(std::string_view zone) {
  return zone.ends_with(']') ? zone.substr(0, zone.find('[')) : zone;
}

}  // namespace

std::string WrongUnit::with_remedy(std::string_view member) const {
  return fmt::format(
      "{}; if that is its unit, say so after the struct: template <> inline constexpr tine::Field "
      "tine::field<&STRUCT::{}>{{.unit = tine::TimeUnit::{}}};",
      what(), member, unit_);
}

Time time_from(std::int64_t count, std::optional<TimeUnit> unit) {
  check_unit(count, unit);
  if (unit == TimeUnit::nanoseconds) return Time(floor<Duration>(std::chrono::nanoseconds(count)));
  if (unit == TimeUnit::microseconds) {
    return Time(floor<Duration>(std::chrono::microseconds(count)));
  }
  Duration::rep millis = count;
  if (unit == TimeUnit::seconds && __builtin_mul_overflow(count, 1000, &millis)) {
    refuse_count(count);
  }
  return Time(Duration(millis));
}

Time time_from(double count, std::optional<TimeUnit> unit) {
  check_unit(count, unit);
  // The nearest double may lie just below the millisecond that was written.
  const long double micros = roundl(count * 1e6L / facts_of(unit).per_second);
  if (!(std::abs(micros) < 9e18L)) refuse_count(count);
  return Time(floor<Duration>(std::chrono::microseconds(static_cast<std::int64_t>(micros))));
}

std::string time_text(Time time) {
  const date::sys_days first = date::year(0) / 1 / 1;
  const date::sys_days end = date::year(10'000) / 1 / 1;
  if (time < first || time >= end) return std::to_string(time.time_since_epoch().count());
  const auto day = floor<date::days>(time);
  const date::year_month_day civil(day);
  const date::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{civil.year()},
                     unsigned{civil.month()}, unsigned{civil.day()}, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

Time parse_time(std::string_view text, const TimeSpelling& spelling) {
  const auto& [unit, utc_offset] = spelling;
  if (std::int64_t count = 0; parse_number(text, count)) return time_from(count, unit);
  if (double count = 0; parse_number(text, count) && std::isfinite(count)) {
    return time_from(count, unit);
  }

  constexpr std::size_t kDateLength = 10;
  const std::size_t zone_at = std::min(text.find_first_of("+-ZzU", kDateLength), text.size());
  std::string_view clock = text.substr(0, zone_at);
  if (clock.ends_with(' ')) clock.remove_suffix(1);
  if (const auto local = local_time(std::string(clock))) {
    if (zone_at == text.size()) {
      if (utc_offset) return *local - *utc_offset;
      throw Error(fmt::format(
          "{} names no time zone, so it is ambiguous; write it like 2024-01-31T12:00:00Z or "
          "2024-01-31T13:00:00+01:00",
          excerpt(text)));
    }
    const std::string zone(without_zone_name(text.substr(zone_at)));
    if (const auto offset = zone_offset(zone)) return *local - *offset;
  }
  throw Error(fmt::format(
      "{} is not a time; write epoch milliseconds, or ISO 8601 like 2024-01-31T12:00:00Z",
      excerpt(text)));
}

}  // namespace tine::detail
