// to_char, to_date and to_timestamp. A pattern that is not known here is refused, since PostgreSQL
// might know it.
#include <fmt/core.h>

#include <array>
#include <boost/algorithm/string.hpp>

#include "calendar.hpp"
#include "functions.hpp"
#include "time_spelling.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/formats/text.hpp"

namespace tine::sql {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames{
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
constexpr std::array<std::string_view, 7> kDayNames{"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                    "Friday", "Saturday", "Sunday"};

/// Each comes before those that it begins with.
constexpr std::array<std::string_view, 27> kTimeFields{
    "YYYY", "YY",   "IYYY", "IW", "ID", "MONTH", "MON", "MM", "MI", "MS", "DAY", "DY",  "DDD", "DD",
    "D",    "HH24", "HH12", "HH", "SS", "US",    "AM",  "PM", "Q",  "WW", "TZH", "TZM", "OF"};

struct FormatPiece {
  /// One of kTimeFields, or empty for text that stands for itself.
  std::string_view field;
  std::string_view written;
  bool is_unpadded = false;
};

std::vector<FormatPiece> pieces_of(std::string_view format) {
  std::vector<FormatPiece> pieces;
  for (std::string_view rest = format; !rest.empty();) {
    const bool is_unpadded = boost::istarts_with(rest, "FM");
    if (is_unpadded) rest.remove_prefix(2);
    const auto field = std::ranges::find_if(
        kTimeFields, [&](auto name) { return boost::istarts_with(rest, name); });
    std::size_t taken = 1;
    if (field != kTimeFields.end() && !boost::istarts_with(rest, "SSSS")) {
      taken = field->size();
      pieces.push_back({*field, rest.substr(0, taken), is_unpadded});
    } else if (rest.starts_with('"')) {
      pieces.push_back({{}, rest.substr(1, rest.find('"', 1) - 1)});
      taken = std::min(pieces.back().written.size() + 2, rest.size());
    } else if (rest.empty() || std::isalpha(static_cast<unsigned char>(rest[0])) != 0 ||
               rest[0] == '\\') {
      throw Error(
          fmt::format("the format {} has an unknown pattern at {}; put letters that stand for "
                      "themselves in double quotes",
                      excerpt(format), excerpt(rest)));
    } else {
      pieces.push_back({{}, rest.substr(0, 1)});
    }
    rest.remove_prefix(taken);
  }
  return pieces;
}

/// With the width that it is padded to.
std::pair<std::int64_t, int> number_in(std::string_view field, const Civil& civil) {
  const std::int64_t hour = civil.micros / kMicrosInHour;
  if (field == "YYYY") return {civil.year, 4};
  if (field == "YY") return {civil.year % 100, 2};
  if (field == "IYYY") return {civil.week_middle().year, 4};
  if (field == "IW") return {civil.week(), 2};
  if (field == "ID") return {civil.weekday(), 1};
  if (field == "MM") return {civil.month, 2};
  if (field == "DDD") return {civil.day_of_year(), 3};
  if (field == "DD") return {civil.day, 2};
  if (field == "D") return {civil.weekday() % 7 + 1, 1};
  if (field == "Q") return {(civil.month + 2) / 3, 1};
  if (field == "WW") return {(civil.day_of_year() + 6) / 7, 2};
  if (field == "HH24") return {hour, 2};
  if (field == "MI") return {civil.micros / kMicrosInMinute % 60, 2};
  if (field == "SS") return {civil.micros / kMicrosInSecond % 60, 2};
  if (field == "MS") return {civil.micros / 1000 % 1000, 3};
  if (field == "US") return {civil.micros % kMicrosInSecond, 6};
  return {(hour + 11) % 12 + 1, 2};
}

std::string piece_text(const FormatPiece& piece, const Civil& civil, std::int64_t offset) {
  const auto& [field, written, is_unpadded] = piece;
  if (field.empty()) return std::string(written);
  if (field == "OF") return offset_text(offset);
  if (field.starts_with("TZ"))
    return offset_text(offset, true).substr(field == "TZH" ? 0 : 4, field == "TZH" ? 3 : 2);
  std::string_view word;
  if (field.starts_with("MON")) word = kMonthNames.at(static_cast<std::size_t>(civil.month - 1));
  if (field == "DAY" || field == "DY")
    word = kDayNames.at(static_cast<std::size_t>(civil.weekday() - 1));
  if (field == "AM" || field == "PM") word = civil.micros < 12 * kMicrosInHour ? "AM" : "PM";
  if (word.empty()) {
    const auto [number, width] = number_in(field, civil);
    return fmt::format("{:0{}}", number, is_unpadded && field != "MS" && field != "US" ? 1 : width);
  }
  const bool is_whole = field == "MONTH" || field == "DAY";
  const std::string name =
      fmt::format("{:{}}", is_whole ? word : word.substr(0, 3), is_whole && !is_unpadded ? 9 : 1);
  const bool is_capitalised = written[0] == field[0] && written[1] != field[1];
  return is_capitalised ? name : in_case(name, written[0] == field[0]);
}

Value time_to_char(const Call& x) {
  const std::int64_t local = local_time(x.size() > 2 ? x.zone() : "UTC", x.whole(0));
  const Civil civil(local);
  std::string text;
  for (const FormatPiece& piece : pieces_of(x.text(1)))
    text += piece_text(piece, civil, local - x.whole(0));
  return x.text(1).empty() ? Value() : x.give(text);
}

/// Reads text that fits its format exactly.
std::int64_t local_from_format(std::string_view text, std::string_view format) {
  const auto misfit = [&] {
    return Error(fmt::format("{} does not fit the format {}", excerpt(text), excerpt(format)));
  };
  std::int64_t year = 1;
  std::int64_t month = 1;
  std::int64_t day = 1;
  std::int64_t micros = 0;
  std::string_view rest = text;
  const auto number = [&](std::size_t digits, std::int64_t most, bool is_fraction = false) {
    const std::size_t size = std::min({rest.find_first_not_of("0123456789"), digits, rest.size()});
    std::int64_t value = 0;
    if (!parse_number(rest.substr(0, size), value) || value > most) throw misfit();
    rest.remove_prefix(size);
    for (std::size_t place = size; is_fraction && place < 6; ++place) value *= 10;
    return value;
  };
  for (const auto& [field, written, is_unpadded] : pieces_of(format)) {
    if (field.empty()) {
      if (!rest.starts_with(written)) throw misfit();
      rest.remove_prefix(written.size());
    } else if (field == "YYYY" || field == "MM" || field == "DD") {
      (field == "YYYY" ? year : field == "MM" ? month : day) = number(field.size(), 9999);
    } else if (field == "HH24") {
      micros += number(2, 23) * kMicrosInHour;
    } else if (field.starts_with("HH")) {
      micros += number(2, 12) % 12 * kMicrosInHour;
    } else if ((field == "AM" || field == "PM") && !boost::icontains(format, "HH24")) {
      const bool is_afternoon = boost::istarts_with(rest, "PM");
      if (!is_afternoon && !boost::istarts_with(rest, "AM")) throw misfit();
      micros += is_afternoon ? 12 * kMicrosInHour : 0;
      rest.remove_prefix(2);
    } else if (field == "MI" || field == "SS") {
      micros += number(2, 59) * (field == "MI" ? kMicrosInMinute : kMicrosInSecond);
    } else if (field == "MS" || field == "US") {
      micros += number(field == "MS" ? 3 : 6, kMicrosInSecond, true);
    } else if (field.starts_with("MON")) {
      const auto spelt = [&](std::string_view name) {
        return field == "MON" ? name.substr(0, 3) : name;
      };
      const auto found = std::ranges::find_if(
          kMonthNames, [&](auto name) { return boost::istarts_with(rest, spelt(name)); });
      if (found == kMonthNames.end()) throw misfit();
      month = found - kMonthNames.begin() + 1;
      rest.remove_prefix(spelt(*found).size());
    } else {
      throw Error(fmt::format("the pattern {} is not supported for reading a time", field));
    }
  }
  if (!rest.empty()) throw misfit();
  return epoch_day_of(year, month, day) * kMicrosInDay + micros;
}

Value number_to_char(const Call& x) {
  std::string_view format = x.text(1);
  const bool is_unpadded = boost::istarts_with(format, "FM");
  if (is_unpadded) format.remove_prefix(2);
  const std::string_view before = format.substr(0, format.find('.'));
  const bool has_point = before.size() < format.size();
  const std::string_view after = format.substr(has_point ? before.size() + 1 : before.size());
  if (before.empty() || before.starts_with(',') ||
      before.find_first_not_of("90,") != std::string_view::npos ||
      after.find_first_not_of("90") != std::string_view::npos || (has_point && after.empty())) {
    throw Error(
        "a number's format may have FM, and then 9, 0, commas and a point, as in 'FM9,990.00'");
  }
  const Decimal number = x.decimal(0).rounded(static_cast<int>(after.size()), Rounding::half_up);
  const std::string digits = (number < 0 ? -number : number).to_string();
  std::string whole = digits.substr(0, digits.find('.'));
  std::string text = digits.substr(whole.size());
  if (is_unpadded && has_point) {
    const std::size_t kept_places = after.find_last_of('0') + 1;
    text.resize(std::max(text.find_last_not_of('0'), kept_places) + 1);
  }
  if (whole == "0" && has_point && !(is_unpadded && text == ".")) whole.clear();
  const bool overflows =
      whole.size() + static_cast<std::size_t>(std::ranges::count(before, ',')) > before.size();
  if (overflows)
    throw Error(
        fmt::format("{} does not fit the format {}", number.to_string(), excerpt(x.text(1))));
  for (std::size_t at = before.size(); at-- > 0 && (!whole.empty() || at >= before.find('0'));) {
    const bool takes_digit = before[at] != ',' && !whole.empty();
    text.insert(0, 1, takes_digit ? whole.back() : before[at] == ',' ? ',' : '0');
    if (takes_digit) whole.pop_back();
  }
  if (number < 0) text.insert(0, "-");
  return x.give(is_unpadded ? text : fmt::format("{:>{}}", text, format.size() + 1));
}

}  // namespace

std::span<const Function> formatting_functions() {
  using X = const Call&;
  static constexpr Function kAll[] = {
      {"to_char", "timestamptz pattern zone > text", time_to_char},
      {"to_char", "timestamp pattern > text", time_to_char},
      {"to_char", "numeric pattern > text", number_to_char},
      {"to_date", "text text > date",
       [](X x) {
         return whole_value(floor_quotient(local_from_format(x.text(0), x.text(1)), kMicrosInDay));
       }},
      {"to_timestamp", "text text zone > timestamptz",
       [](X x) {
         return whole_value(instant_of(x.zone(), local_from_format(x.text(0), x.text(1))));
       }},
  };
  return kAll;
}

}  // namespace tine::sql
