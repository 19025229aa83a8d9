#include "tine/detail/time_text.hpp"

#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

#include "tine/error.hpp"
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

}  // namespace

Time parse_time(std::string_view text, std::optional<std::chrono::minutes> utc_offset) {
  Duration::rep millis = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), millis);
  if (failure == std::errc() && end == text.end()) return Time(Duration(millis));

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
    if (const auto offset = zone_offset(std::string(text.substr(zone_at)))) return *local - *offset;
  }
  throw Error(fmt::format(
      "{} is not a time; write epoch milliseconds, or ISO 8601 like 2024-01-31T12:00:00Z",
      excerpt(text)));
}

}  // namespace tine::detail
