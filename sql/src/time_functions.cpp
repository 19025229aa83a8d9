#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <cmath>

#include "calendar.hpp"
#include "functions.hpp"
#include "numbers.hpp"
#include "tine/detail/in_quotes.hpp"

namespace tine::sql {
namespace {

Interval opposite(const Interval& span) {
  return {-span.months, -span.days, checked_whole(-Int128{span.micros})};
}

Interval interval_sum(const Interval& left, const Interval& right) {
  return {left.months + right.months, left.days + right.days,
          checked_whole(Int128{left.micros} + right.micros)};
}

/// The zone of a function's time, which only a timestamptz has.
std::string_view zone_for(const Call& x, std::size_t time_at) {
  return x.type(time_at).kind == Kind::timestamptz ? x.zone() : "UTC";
}

/// A date is its midnight.
std::int64_t micros_at(const Call& x, std::size_t at) {
  return x.type(at).kind == Kind::date ? checked_date(x.whole(at)) * kMicrosInDay : x.whole(at);
}

template <std::size_t kTimeAt, bool kBack>
Value moved(const Call& x) {
  const Interval& by = x.interval(1 - kTimeAt);
  if (x.type(kTimeAt).kind == Kind::time) {
    const std::int64_t micros = by.micros % kMicrosInDay;
    return whole_value(
        floor_remainder(x.whole(kTimeAt) + (kBack ? -micros : micros), kMicrosInDay));
  }
  return whole_value(
      shifted_time(zone_for(x, kTimeAt), micros_at(x, kTimeAt), kBack ? opposite(by) : by));
}

Value time_between(const Call& x) { return x.give(interval_of(Int128{x.whole(0)} - x.whole(1))); }
Value days_later(const Call& x) { return whole_value(checked_date(x.whole(0) + x.whole(1))); }

/// In lower case and in the singular.
std::string unit_named(std::string_view written) {
  std::string unit = boost::to_lower_copy(std::string(written), std::locale::classic());
  if (unit.ends_with('s')) unit.pop_back();
  return unit;
}

[[noreturn]] void refuse_unit(const Call& x) {
  throw Error(fmt::format("{} of a {} has no unit {}", x.expr.name, name_of(x.type(1)),
                          in_quotes(x.text(0))));
}

/// For a unit up to the hour.
std::optional<std::int64_t> micros_in(std::string_view unit) {
  if (unit == "microsecond") return 1;
  if (unit == "millisecond") return 1000;
  if (unit == "second") return kMicrosInSecond;
  if (unit == "minute") return kMicrosInMinute;
  if (unit == "hour") return kMicrosInHour;
  return std::nullopt;
}

Value date_trunc(const Call& x) {
  const std::string unit = unit_named(x.text(0));
  const std::string_view zone = zone_for(x, 1);
  const std::int64_t local = local_time(zone, x.whole(1));
  if (const auto step = micros_in(unit))
    return whole_value(x.whole(1) - floor_remainder(checked_time(local), *step));
  const Civil civil(local);
  std::int64_t day = civil.epoch_day;
  if (unit == "week") {
    day -= civil.weekday() - 1;
  } else if (unit == "month" || unit == "quarter" || unit == "year") {
    const std::int64_t months = unit == "month" ? 1 : unit == "quarter" ? 3 : 12;
    day = epoch_day_of(civil.year, civil.month - (civil.month - 1) % months, 1);
  } else if (unit != "day") {
    refuse_unit(x);
  }
  return whole_value(instant_of(zone, day * kMicrosInDay));
}

Value date_bin(const Call& x) {
  if (x.interval(0).months != 0 || x.interval(0).length() <= 0)
    throw Error("the stride of date_bin must be above zero, and have no months");
  const std::int64_t since = checked_time(x.whole(1)) - checked_time(x.whole(2));
  return whole_value(checked_time(Int128{x.whole(1)} -
                                  floor_remainder(since, checked_whole(x.interval(0).length()))));
}

std::optional<Decimal> clock_part(std::string_view unit, std::int64_t micros) {
  if (unit == "hour") return micros / kMicrosInHour;
  if (unit == "minute") return micros / kMicrosInMinute % 60;
  if (!micros_in(unit)) return std::nullopt;
  return Decimal::from_units(micros % kMicrosInMinute, unit == "second"        ? 6
                                                       : unit == "millisecond" ? 3
                                                                               : 0);
}

std::optional<Decimal> calendar_part(std::string_view unit, const Civil& civil) {
  if (unit == "year") return civil.year;
  if (unit == "quarter") return (civil.month + 2) / 3;
  if (unit == "month") return civil.month;
  if (unit == "day") return civil.day;
  if (unit == "dow") return civil.weekday() % 7;
  if (unit == "isodow") return civil.weekday();
  if (unit == "doy") return civil.day_of_year();
  if (unit == "week") return civil.week();
  if (unit == "isoyear") return civil.week_middle().year;
  return std::nullopt;
}

std::optional<Decimal> interval_part(std::string_view unit, const Interval& span) {
  if (unit == "year") return span.months / 12;
  if (unit == "month") return span.months % 12;
  if (unit == "day") return span.days;
  if (unit != "epoch") return clock_part(unit, span.micros);
  // Here a year has 365.25 days.
  return Decimal::from_units(span.length() + Int128{span.months / 12} * 126 * kMicrosInHour, 6);
}

Decimal part_of_time(const Call& x) {
  const std::string unit = unit_named(x.text(0));
  const Kind kind = x.type(1).kind;
  std::optional<Decimal> part;
  if (kind == Kind::interval) {
    part = interval_part(unit, x.interval(1));
  } else if (unit == "epoch") {
    part = kind == Kind::date ? Decimal(x.whole(1) * 86'400) : Decimal::from_units(x.whole(1), 6);
  } else if (kind == Kind::time) {
    part = clock_part(unit, x.whole(1));
  } else {
    const Civil civil(local_time(zone_for(x, 1), micros_at(x, 1)));
    part = calendar_part(unit, civil);
    if (!part && kind != Kind::date) part = clock_part(unit, civil.micros);
  }
  if (!part) refuse_unit(x);
  return *part;
}

Value extract(const Call& x) { return x.give(part_of_time(x)); }
Value date_part(const Call& x) { return real_value(part_of_time(x).to_double()); }

void scale_of_unit(std::span<const Expr> args, Type& result) {
  if (!args[0].is_constant()) return;
  const std::string unit = unit_named(args[0].value.text());
  const bool has_micros = unit == "second" || (unit == "epoch" && args[1].type.kind != Kind::date);
  result.scale = has_micros ? 6 : unit == "millisecond" ? 3 : 0;
}

std::int64_t micros_of_seconds(double seconds) {
  if (!(std::abs(seconds) < 9e12)) throw Error(fmt::format("{} seconds are out of range", seconds));
  return std::llrint(seconds * 1e6);
}

Value from_epoch(const Call& x) {
  // PostgreSQL counts from the year 2000, which decides how the fraction is rounded.
  constexpr std::int64_t kYear2000 = 946'684'800;
  return whole_value(
      checked_time(micros_of_seconds(x.real(0) - kYear2000) + kYear2000 * kMicrosInSecond));
}

Value make_timestamp(const Call& x) {
  if (x.whole(3) < 0 || x.whole(3) > 23 || x.whole(4) < 0 || x.whole(4) > 59 ||
      !(x.real(5) >= 0 && x.real(5) <= 60))
    throw Error(fmt::format("{}:{}:{} is no time of day", x.whole(3), x.whole(4), x.real(5)));
  return whole_value(epoch_day_of(x.whole(0), x.whole(1), x.whole(2)) * kMicrosInDay +
                     x.whole(3) * kMicrosInHour + x.whole(4) * kMicrosInMinute +
                     micros_of_seconds(x.real(5)));
}

}  // namespace

std::span<const Function> time_functions() {
  using X = const Call&;
  constexpr auto kStrict = Expr::Is::strict;
  static constexpr Function kAll[] = {
      {"+", "timestamptz interval zone > timestamptz", moved<0, false>},
      {"+", "interval timestamptz zone > timestamptz", moved<1, false>},
      {"-", "timestamptz interval zone > timestamptz", moved<0, true>},
      {"+", "timestamp interval > timestamp", moved<0, false>},
      {"+", "interval timestamp > timestamp", moved<1, false>},
      {"-", "timestamp interval > timestamp", moved<0, true>},
      {"+", "date interval > timestamp", moved<0, false>},
      {"+", "interval date > timestamp", moved<1, false>},
      {"-", "date interval > timestamp", moved<0, true>},
      {"+", "time interval > time", moved<0, false>},
      {"-", "time interval > time", moved<0, true>},
      {"+", "date int4 > date", days_later},
      {"+", "int4 date > date", days_later},
      {"-", "date int4 > date",
       [](X x) { return whole_value(checked_date(x.whole(0) - x.whole(1))); }},
      {"+", "date time > timestamp",
       [](X x) { return whole_value(checked_time(micros_at(x, 0) + x.whole(1))); }},
      {"-", "date date > int4", [](X x) { return whole_value(x.whole(0) - x.whole(1)); }},
      {"-", "timestamptz timestamptz > interval", time_between},
      {"-", "timestamp timestamp > interval", time_between},
      {"-", "time time > interval",
       [](X x) {
         return x.give(Interval{0, 0, x.whole(0) - x.whole(1)});
       }},
      {"+", "interval interval > interval",
       [](X x) { return x.give(interval_sum(x.interval(0), x.interval(1))); }},
      {"-", "interval interval > interval",
       [](X x) { return x.give(interval_sum(x.interval(0), opposite(x.interval(1)))); }},
      {"-", "interval > interval", [](X x) { return x.give(opposite(x.interval(0))); }},
      {"*", "interval float8 > interval",
       [](X x) { return x.give(scaled(x.interval(0), x.real(1))); }},
      {"*", "float8 interval > interval",
       [](X x) { return x.give(scaled(x.interval(1), x.real(0))); }},
      {"/", "interval float8 > interval",
       [](X x) { return x.give(scaled(x.interval(0), 1, x.real(1))); }},
      {"timezone", "pattern timestamptz > timestamp",
       [](X x) { return whole_value(local_time(x.text(0), x.whole(1))); }},
      {"timezone", "pattern timestamp > timestamptz",
       [](X x) { return whole_value(instant_of(x.text(0), x.whole(1))); }},
      {"date_trunc", "pattern timestamptz zone > timestamptz", date_trunc},
      {"date_trunc", "pattern timestamptz pattern > timestamptz", date_trunc},
      {"date_trunc", "pattern timestamp > timestamp", date_trunc},
      {"date_bin", "interval timestamptz timestamptz > timestamptz", date_bin},
      {"date_bin", "interval timestamp timestamp > timestamp", date_bin},
      {"extract", "pattern timestamptz zone > numeric", extract, kStrict, scale_of_unit},
      {"extract", "pattern timestamp > numeric", extract, kStrict, scale_of_unit},
      {"extract", "pattern date > numeric", extract, kStrict, scale_of_unit},
      {"extract", "pattern time > numeric", extract, kStrict, scale_of_unit},
      {"extract", "pattern interval > numeric", extract, kStrict, scale_of_unit},
      {"date_part", "pattern timestamptz zone > float8", date_part},
      {"date_part", "pattern timestamp > float8", date_part},
      {"date_part", "pattern date > float8", date_part},
      {"date_part", "pattern time > float8", date_part},
      {"date_part", "pattern interval > float8", date_part},
      {"to_timestamp", "float8 > timestamptz", from_epoch},
      {"make_date", "int4 int4 int4 > date",
       [](X x) { return whole_value(epoch_day_of(x.whole(0), x.whole(1), x.whole(2))); }},
      {"make_timestamp", "int4 int4 int4 int4 int4 float8 > timestamp", make_timestamp},
  };
  return kAll;
}

}  // namespace tine::sql
