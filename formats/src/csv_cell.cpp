#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cmath>

#include "tine/detail/parse_number.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/csv.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

constexpr auto kNone = std::string_view::npos;

/// Such as 20240131 or 20240131120000, in the years 1900 to 2099.
bool is_compact_date(std::string_view text) {
  if ((text.size() != 8 && text.size() != 14) || text.find_first_not_of("0123456789") != kNone)
    return false;
  unsigned number = 0;
  std::from_chars(text.data(), text.data() + 8, number);
  const int year = static_cast<int>(number / 10'000);
  return year >= 1900 && year < 2100 &&
         (std::chrono::year(year) / std::chrono::month(number / 100 % 100) /
          std::chrono::day(number % 100))
             .ok();
}

[[noreturn]] void mismatch(const CsvCell& cell, std::string_view expected) {
  throw Error(fmt::format("expected {}, found {}", expected,
                          cell.text.empty() ? "an empty field" : excerpt(cell.text)));
}

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

/// Whether `digits` has the form 12,345,678.
bool is_grouped(std::string_view digits, char mark) {
  const std::size_t first = digits.find(mark);
  if (first == 0 || first > 3 || digits[0] == '0' || (digits.size() - first) % 4 != 0) return false;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const bool at_mark = i % 4 == first;
    if (at_mark ? digits[i] != mark : digits[i] < '0' || digits[i] > '9') return false;
  }
  return true;
}

char decimal_mark(const CsvCell& cell, std::string_view digits, bool whole) {
  if (cell.options.decimal_mark) return *cell.options.decimal_mark;
  const std::size_t last = digits.find_last_of(".,");
  if (last == kNone) return '.';
  const char mark = digits[last];
  if (!is_grouped(digits, mark)) return mark;
  if (digits.find(mark) != last) return other_mark(mark);
  // Semicolons are the sign of a spreadsheet that may group thousands with points.
  if (mark == '.' && !whole && cell.separator != ';') return mark;
  throw Error(fmt::format(
      "{} is ambiguous, as '{}' may mark decimals or thousands; say which with {} or ','",
      excerpt(cell.text), mark,
      worded("tine::csv<T>({.decimal_mark = '.'})", "decimal_mark = '.'")));
}

/// The number as C++ spells it. What is not a number stays not a number.
std::string plain_number(const CsvCell& cell, bool whole) {
  std::string text(cell.text);
  if (!std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) {
    boost::replace_all(text, "\u2212", "-");
    for (const auto* no_break : {"\u00A0", "\u202F"}) boost::replace_all(text, no_break, " ");
  }
  std::string_view digits = text;
  const bool negative = digits.starts_with('-');
  if (negative || (digits.starts_with('+') && !digits.starts_with("+-"))) digits.remove_prefix(1);
  const char decimal = decimal_mark(cell, digits, whole);
  const char group = digits.find(' ') != kNone ? ' ' : other_mark(decimal);
  const std::string_view integer = digits.substr(0, digits.find(decimal));
  if (digits.find(group, is_grouped(integer, group) ? integer.size() : 0) != kNone) return {};
  if (group == ' ' && digits.find(other_mark(decimal)) != kNone) return {};
  std::string plain(negative ? "-" : "");
  for (const char c : digits) {
    if (c != group) plain += c == decimal ? '.' : c;
  }
  return plain;
}

template <class Integer>
Integer to_whole(const CsvCell& cell, Integer min, Integer max) {
  Integer number = 0;
  if (!parse_number(cell.text, number)) {
    std::string plain = plain_number(cell, true);
    if (const std::size_t point = plain.find('.');
        point != kNone && plain.find_first_not_of('0', point + 1) == kNone) {
      plain.resize(point);
    }
    if (!parse_number(plain, number))
      mismatch(cell, fmt::format("an integer from {} to {}", min, max));
  }
  if (number < min || number > max) {
    mismatch(cell, fmt::format("an integer from {} to {}", min, max));
  }
  return number;
}

template <class Real>
Real to_real(const CsvCell& cell) {
  Real number = 0;
  // In a spreadsheet NaN stands for a missing value, and it would spoil every sum.
  if (!parse_number(plain_number(cell, false), number) || !std::isfinite(number))
    mismatch(cell, "a number");
  return number;
}

}  // namespace

bool CsvCell::to_bool() const {
  if (text == "1" || same_name(text, "true") || text == "t" || same_name(text, "yes")) return true;
  if (text == "0" || same_name(text, "false") || text == "f" || same_name(text, "no")) return false;
  mismatch(*this, "true, false, yes, no, 1 or 0");
}

std::int64_t CsvCell::to_signed(std::int64_t min, std::int64_t max) const {
  return to_whole(*this, min, max);
}

std::uint64_t CsvCell::to_unsigned(std::uint64_t max) const {
  return to_whole<std::uint64_t>(*this, 0, max);
}

double CsvCell::to_double() const { return to_real<double>(*this); }
float CsvCell::to_float() const { return to_real<float>(*this); }

std::string CsvCell::to_string() const {
  require_utf8(text);
  std::string value(text);
  if (text.find('\r') != kNone) {
    boost::replace_all(value, "\r\n", "\n");
    std::ranges::replace(value, '\r', '\n');
  }
  return value;
}

Decimal CsvCell::to_decimal() const {
  const std::string plain = plain_number(*this, false);
  if (double unused = 0; !parse_number(plain, unused)) mismatch(*this, "a number");
  return Decimal(plain);
}

Date CsvCell::to_date() const {
  if (text.size() != 8 || !is_compact_date(text)) return parse_date(text);
  return parse_date(fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6)));
}

Bytes CsvCell::to_bytes() const {
  auto bytes = from_base64(text);
  if (!bytes) mismatch(*this, "base64");
  return {std::move(*bytes)};
}

template <class T>
T CsvCell::to_time() const {
  if (!column.unit && is_compact_date(text)) {
    throw Error(
        fmt::format("{} is ambiguous: it could be a date or epoch milliseconds; write it like "
                    "2024-01-31T12:00:00Z",
                    excerpt(text)));
  }
  const bool is_number = text.find_first_not_of("0123456789.,") == kNone;
  const std::string number = is_number ? plain_number(*this, false) : "";
  const std::string_view plain = number.empty() ? text : number;
  try {
    return parse_time<T>(plain, {column.unit, options.utc_offset});
  } catch (const WrongUnit& wrong) {
    throw Error(wrong.with_remedy(column.member));
  } catch (const Error& error) {
    parse_time<T>(plain, {column.unit, std::chrono::minutes(0)});  // If more than a zone is wrong.
    throw Error(fmt::format("{}{}", error.what(), worded(", or set utc_offset in tine::csv", "")));
  }
}
template Time CsvCell::to_time() const;
template Timestamp CsvCell::to_time() const;

std::size_t CsvCell::to_choice(std::span<const std::string_view> names) const {
  auto found = std::ranges::find(names, text);
  const auto alike = [&](std::string_view name) { return same_name(name, text); };
  if (found == names.end() && std::ranges::count_if(names, alike) == 1) {
    found = std::ranges::find_if(names, alike);
  }
  if (found == names.end()) mismatch(*this, fmt::format("one of {}", fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace tine::detail
