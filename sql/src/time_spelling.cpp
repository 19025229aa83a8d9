#include "time_spelling.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "calendar.hpp"
#include "numbers.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::sql {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// Takes pieces off the front of a text.
struct TimeScanner {
  bool take(std::string_view any_of) {
    if (rest.empty() || any_of.find(rest.front()) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }
  std::string_view run_of(std::string_view letters, std::size_t most = std::string_view::npos) {
    const std::string_view run = rest.substr(0, std::min(rest.find_first_not_of(letters), most));
    rest.remove_prefix(run.size());
    return run;
  }
  bool number(std::size_t least, std::size_t most, std::int64_t& value) {
    const std::string_view digits = run_of(kDigits, most);
    return digits.size() >= least && parse_number(digits, value);
  }
  void skip_spaces() { run_of(" \t\r\n"); }

  /// HH:MM[:SS[.F]], in microseconds.
  std::optional<std::int64_t> clock(std::size_t hour_digits) {
    std::int64_t hours = 0;
    std::int64_t minutes = 0;
    std::int64_t seconds = 0;
    double fraction = 0;
    if (!number(1, hour_digits, hours) || !take(":") || !number(1, 2, minutes)) return {};
    if (take(":")) {
      if (!number(1, 2, seconds)) return {};
      if (take(".,") && !parse_number("0." + std::string(run_of(kDigits)), fraction)) return {};
    }
    if (minutes > 59 || seconds > 60) return {};
    return ((hours * 60 + minutes) * 60 + seconds) * kMicrosInSecond + std::llrint(fraction * 1e6);
  }

  /// All that is left, as the zone of that local time.
  std::optional<std::int64_t> offset(std::int64_t local) {
    const bool is_west = rest.starts_with('-');
    if (!take("+-")) {
      if (boost::iequals(rest, "z") || boost::iequals(rest, "utc")) return 0;
      if (rest.find('/') == std::string_view::npos) return {};
      return local - instant_of(rest, local);
    }
    std::array<std::int64_t, 3> parts{};
    for (std::int64_t& part : parts) {
      if (!number(1, 2, part)) return {};
      // Java writes the zone's name after the offset.
      if (rest.starts_with('[') && rest.ends_with(']')) rest = {};
      if (rest.empty()) break;
      take(":");
    }
    if (!rest.empty() || parts[0] > 15 || parts[1] > 59 || parts[2] > 59) return {};
    return ((parts[0] * 60 + parts[1]) * 60 + parts[2]) * (is_west ? -1 : 1) * kMicrosInSecond;
  }

  std::string_view rest;
};

TimeScanner scanner_of(std::string_view text) {
  TimeScanner in{text.substr(0, text.find_last_not_of(" \t\r\n") + 1)};
  in.skip_spaces();
  return in;
}

struct IntervalUnit {
  /// With a space on each side.
  std::string_view names;
  Interval one;
};

constexpr std::array<IntervalUnit, 11> kIntervalUnits{
    {{" microsecond microseconds usec usecs us ", {0, 0, 1}},
     {" millisecond milliseconds msec msecs ms ", {0, 0, 1000}},
     {" second seconds sec secs s ", {0, 0, kMicrosInSecond}},
     {" minute minutes min mins m ", {0, 0, kMicrosInMinute}},
     {" hour hours hr hrs h ", {0, 0, kMicrosInHour}},
     {" day days d ", {0, 1, 0}},
     {" week weeks w ", {0, 7, 0}},
     {" month months mon mons ", {1, 0, 0}},
     {" year years yr yrs y ", {12, 0, 0}},
     {" decade decades ", {120, 0, 0}},
     {" century centuries ", {1200, 0, 0}}}};

void add_interval(Interval& total, const Interval& part, int sign) {
  total = {checked_whole(total.months + Int128{part.months} * sign),
           checked_whole(total.days + Int128{part.days} * sign),
           checked_whole(total.micros + Int128{part.micros} * sign)};
}

bool add_quantity(Interval& total, std::string_view digits, int sign, std::string_view unit) {
  const auto found = std::ranges::find_if(kIntervalUnits, [&](const IntervalUnit& known) {
    return known.names.find(fmt::format(" {} ", unit)) != std::string_view::npos;
  });
  const std::size_t point = std::min(digits.find('.'), digits.size());
  std::int64_t whole = 0;
  double fraction = 0;
  if (found == kIntervalUnits.end() || digits.find_first_of(kDigits) == std::string_view::npos ||
      !parse_number(fmt::format("0{}", digits.substr(0, point)), whole) ||
      !parse_number(fmt::format("0{}", digits.substr(point)), fraction)) {
    return false;
  }
  const auto& [months, days, micros] = found->one;
  add_interval(total,
               {checked_whole(Int128{months} * whole), checked_whole(Int128{days} * whole),
                checked_whole(Int128{micros} * whole)},
               sign);
  // A fraction of a year is whole months, and one of a month whole days and then hours.
  const Interval finer{0, months * 30 + days, micros};
  add_interval(total,
               months > 1 ? Interval{std::llrint(static_cast<double>(months) * fraction)}
                          : scaled(finer, fraction),
               sign);
  return true;
}

}  // namespace

std::optional<WrittenTime> read_time(std::string_view text) {
  TimeScanner in = scanner_of(text);
  std::int64_t year = 0;
  std::int64_t month = 0;
  std::int64_t day = 0;
  if (!in.number(4, 4, year) || !in.take("-/") || !in.number(1, 2, month) || !in.take("-/") ||
      !in.number(1, 2, day)) {
    return {};
  }
  WrittenTime time{epoch_day_of(year, month, day) * kMicrosInDay};
  if (in.rest.empty()) return time;
  if (!in.take("Tt ")) return {};
  in.skip_spaces();
  const auto clock = in.clock(2);
  if (!clock || *clock > kMicrosInDay) return {};
  time.local += *clock;
  in.skip_spaces();
  if (!in.rest.empty() && !(time.offset = in.offset(time.local))) return {};
  return time;
}

std::optional<std::int64_t> read_time_of_day(std::string_view text) {
  TimeScanner in = scanner_of(text);
  const auto clock = in.clock(2);
  return in.rest.empty() && clock <= kMicrosInDay ? clock : std::nullopt;
}

std::optional<Interval> read_interval(std::string_view text) {
  const std::string lower = boost::to_lower_copy(std::string(text), std::locale::classic());
  TimeScanner in = scanner_of(lower);
  const bool is_ago = in.rest.ends_with(" ago");
  if (is_ago) in.rest.remove_suffix(4);
  const bool is_iso = in.take("p");
  bool is_in_clock = false;
  Interval total;
  do {
    is_in_clock |= is_iso && in.take("t");
    const int sign = in.rest.starts_with('-') != is_ago ? -1 : 1;
    in.take("+-");
    if (TimeScanner ahead = in; const auto clock = ahead.clock(9)) {
      add_interval(total, {0, 0, *clock}, sign);
      in = ahead;
    } else {
      const std::string_view digits = in.run_of("0123456789.");
      in.skip_spaces();
      std::string_view unit = in.run_of("abcdefghijklmnopqrstuvwxyz", is_iso ? 1 : 20);
      if (is_iso && !is_in_clock && unit == "m") unit = "mon";
      if (unit.empty() && in.rest.empty() && !is_iso) unit = "s";
      if (!add_quantity(total, digits, sign, unit)) return {};
    }
    in.run_of(" ,");
  } while (!in.rest.empty());
  return total;
}

std::string local_text(std::int64_t local, char between) {
  const Civil civil(local);
  return date_text(Date(std::chrono::days(civil.epoch_day))) + between +
         time_of_day_text(civil.micros);
}

std::string time_of_day_text(std::int64_t micros) {
  return clock_text(std::chrono::microseconds(micros));
}

std::string offset_text(std::int64_t offset, bool has_minutes) {
  std::string text = (offset < 0 ? '-' : '+') + time_of_day_text(std::abs(offset));
  while (text.ends_with(":00") && text.size() > (has_minutes ? 6 : 3)) text.resize(text.size() - 3);
  return text;
}

std::string interval_text(const Interval& interval) {
  std::vector<std::string> parts;
  bool follows_minus = false;
  const auto plus = [&](std::int64_t count) {
    return std::exchange(follows_minus, count < 0) && count > 0 ? "+" : "";
  };
  for (const auto& [count, unit] :
       {std::pair(interval.months / 12, "year"), std::pair(interval.months % 12, "mon"),
        std::pair(interval.days, "day")}) {
    if (count != 0)
      parts.push_back(fmt::format("{}{} {}{}", plus(count), count, unit, count == 1 ? "" : "s"));
  }
  if (interval.micros != 0 || parts.empty())
    parts.push_back(plus(interval.micros) + time_of_day_text(interval.micros));
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace tine::sql
