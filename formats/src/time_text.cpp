#include "tine/detail/time_text.hpp"

#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <sstream>

#include "tine/detail/parse_number.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

using Fields = ::date::fields<std::chrono::nanoseconds>;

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
    ::date::from_stream(in, format, fields, static_cast<std::string*>(nullptr), offset);
    return !in.fail() && in.rdbuf()->in_avail() <= 0;
  });
}

std::optional<Timestamp> local_time(std::string text) {
  // The library would take 01-02-24 for a day of the year 1.
  if (text.size() < 8 || text.find_first_not_of("0123456789") < 4) return std::nullopt;
  if (text.size() > 10 && (text[10] == ' ' || text[10] == 't')) text[10] = 'T';
  std::ranges::replace(text, ',', '.');
  Fields fields;
  if (!scan(text, {"%FT%T", "%FT%R", "%Y%m%dT%H%M%S", "%F"}, fields) || !fields.ymd.ok() ||
      !fields.tod.in_conventional_range()) {
    return std::nullopt;
  }
  return ::date::sys_days(fields.ymd) + floor<Timestamp::duration>(fields.tod.to_duration());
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

/// Follows the count of a date that has no year of four digits.
constexpr std::string_view kDays = " days";

struct UnitFacts {
  std::string_view name;
  std::int64_t per_second;
};
constexpr std::array<UnitFacts, 4> kUnits{{{"seconds", 1},
                                           {"milliseconds", 1'000},
                                           {"microseconds", 1'000'000},
                                           {"nanoseconds", 1'000'000'000}}};

template <class T>
constexpr TimeUnit kOwnUnit =
    std::same_as<T, Time> ? TimeUnit::milliseconds : TimeUnit::microseconds;

template <class T>
const UnitFacts& facts_of(std::optional<TimeUnit> unit) {
  return kUnits[static_cast<std::size_t>(unit.value_or(kOwnUnit<T>))];
}

/// The end of the year 9999 is in no unit's.
bool is_of_our_era(double count, const UnitFacts& unit) {
  const auto scale = static_cast<double>(unit.per_second);
  return count >= kEraBegins * scale && count < kEraEnds * scale;
}

/// T's own unit is believed if it is stated, so that any time can be given.
template <class T, class Number>
void check_unit(Number count, std::optional<TimeUnit> stated) {
  const UnitFacts& taken = facts_of<T>(stated);
  if (stated == kOwnUnit<T> || is_of_our_era(static_cast<double>(count), taken)) return;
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

/// A long double has the digits for the microseconds of a count of seconds.
template <class T>
T time_from_fraction(long double count, std::optional<TimeUnit> unit) {
  check_unit<T>(count, unit);
  // The nearest number may lie just below the millisecond that was written.
  const long double micros = roundl(count * 1e6L / facts_of<T>(unit).per_second);
  if (!(std::abs(micros) < 9e18L)) refuse_count(count);
  return floor<typename T::duration>(
      Timestamp(Timestamp::duration(static_cast<std::int64_t>(micros))));
}

/// With so many digits after the seconds.
template <class T>
std::string iso_text(T time, int digits) {
  if (time < T(::date::sys_days(::date::year(0) / 1 / 1)) ||
      time >= T(::date::sys_days(::date::year(10'000) / 1 / 1))) {
    return std::to_string(time.time_since_epoch().count());
  }
  const auto day = floor<::date::days>(time);
  const ::date::hh_mm_ss clock(time - day);
  return fmt::format("{}T{:02}:{:02}:{:02}.{:0{}}Z", date_text(day), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count(),
                     digits);
}

/// Java writes the zone's name after the offset, as in +01:00[Europe/Paris]. The offset says all.
std::string_view without_zone_name(std::string_view zone) {
  return zone.ends_with(']') ? zone.substr(0, zone.find('[')) : zone;
}

}  // namespace

std::string WrongUnit::with_remedy(std::string_view member) const {
  return fmt::format(
      fmt::runtime(worded("{0}; if that is its unit, say so after the struct: template <> inline "
                          "constexpr tine::Field "
                          "tine::field<&STRUCT::{1}>{{.unit = tine::TimeUnit::{2}}};",
                          "{0}; if that is its unit, give the source time_unit = '{2}'")),
      what(), member, unit_);
}

template <class T>
T time_from(std::int64_t count, std::optional<TimeUnit> unit) {
  check_unit<T>(count, unit);
  constexpr std::int64_t kOwn = T::period::den;
  const std::int64_t given = facts_of<T>(unit).per_second;
  std::int64_t own = count;
  if (given > kOwn) {
    own = count / (given / kOwn) - (count % (given / kOwn) < 0 ? 1 : 0);
  } else if (given < kOwn && __builtin_mul_overflow(count, kOwn / given, &own)) {
    refuse_count(count);
  }
  return T(typename T::duration(own));
}
template Time time_from(std::int64_t, std::optional<TimeUnit>);
template Timestamp time_from(std::int64_t, std::optional<TimeUnit>);

std::string time_text(Time time) { return iso_text(time, 3); }
std::string timestamp_text(Timestamp time) { return iso_text(time, 6); }

std::string local_timestamp_text(Timestamp time) {
  std::string text = timestamp_text(time);
  if (text.ends_with('Z')) text.pop_back();
  return text;
}

std::string clock_text(std::chrono::microseconds span) {
  const auto count = static_cast<std::uint64_t>(span.count());
  const std::uint64_t micros = span.count() < 0 ? 0 - count : count;
  const std::uint64_t seconds = micros / 1'000'000;
  std::string text =
      fmt::format("{}{:02}:{:02}:{:02}.{:06}", span.count() < 0 ? "-" : "", seconds / 3600,
                  seconds / 60 % 60, seconds % 60, micros % 1'000'000);
  text.resize(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string date_text(Date day) {
  using std::chrono::year;
  if (day < Date(year(0) / 1 / 1) || day > Date(year(9999) / 12 / 31)) {
    return fmt::format("{}{}", day.time_since_epoch().count(), kDays);
  }
  const std::chrono::year_month_day civil(day);
  return fmt::format("{:04}-{:02}-{:02}", int{civil.year()}, unsigned{civil.month()},
                     unsigned{civil.day()});
}

Date parse_date(std::string_view text) {
  if (std::int64_t days = 0;
      text.ends_with(kDays) && parse_number(text.substr(0, text.size() - kDays.size()), days)) {
    return Date(std::chrono::days(days));
  }
  const bool is_dashed = text.size() == 10 && text[4] == '-' && text[7] == '-';
  if (const auto day = is_dashed ? local_time(std::string(text)) : std::nullopt) {
    return floor<std::chrono::days>(*day);
  }
  throw Error(fmt::format("{} is not a date; write it like 2024-01-31", excerpt(text)));
}

template <class T>
T parse_time(std::string_view text, const TimeSpelling& spelling) {
  const auto& [unit, utc_offset] = spelling;
  if (std::int64_t count = 0; parse_number(text, count)) return time_from<T>(count, unit);
  if (double count = 0; parse_number(text, count) && std::isfinite(count)) {
    long double exact = count;
    if (!std::same_as<T, Time>) parse_number(text, exact);
    return time_from_fraction<T>(exact, unit);
  }

  constexpr std::size_t kDateLength = 10;
  const std::size_t zone_at = std::min(text.find_first_of("+-ZzU", kDateLength), text.size());
  std::string_view clock = text.substr(0, zone_at);
  if (clock.ends_with(' ')) clock.remove_suffix(1);
  if (const auto local = local_time(std::string(clock))) {
    if (zone_at == text.size()) {
      if (utc_offset) return floor<typename T::duration>(*local - *utc_offset);
      throw Error(fmt::format(
          "{} names no time zone, so it is ambiguous; write it like 2024-01-31T12:00:00Z or "
          "2024-01-31T13:00:00+01:00",
          excerpt(text)));
    }
    const std::string zone(without_zone_name(text.substr(zone_at)));
    if (const auto offset = zone_offset(zone)) return floor<typename T::duration>(*local - *offset);
  }
  throw Error(fmt::format("{} is not a time; write epoch {}, or ISO 8601 like 2024-01-31T12:00:00Z",
                          excerpt(text), facts_of<T>(unit).name));
}
template Time parse_time(std::string_view, const TimeSpelling&);
template Timestamp parse_time(std::string_view, const TimeSpelling&);

}  // namespace tine::detail
