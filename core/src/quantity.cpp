#include "tine/detail/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

struct SpanUnit {
  const char* name;
  std::int64_t millis;
};

constexpr SpanUnit kSpanUnits[] = {
    {"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}};

std::optional<double> scaled(std::string_view text, const std::map<std::string, double>& units,
                             double most) {
  double number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  const auto unit =
      units.find(boost::to_lower_copy(boost::trim_copy(std::string(end, text.end()))));
  if (failure != std::errc() || unit == units.end()) return std::nullopt;
  number *= unit->second;
  return number >= 0 && number <= most ? std::optional(std::round(number)) : std::nullopt;
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  std::map<std::string, double> units{{"", 1}, {"b", 1}};
  double scale = 1;
  for (const std::string letter : {"k", "m", "g", "t"}) {
    scale *= 1024;
    for (const char* ending : {"", "b", "i", "ib"}) units[letter + ending] = scale;
  }
  const auto bytes = scaled(text, units, 1024 * scale);
  if (!bytes) throw Error(fmt::format("\"{}\" is not a size, such as 512M or 2G", text));
  return static_cast<std::uint64_t>(*bytes);
}

Duration parse_duration(std::string_view text, Duration least) {
  // A bare number is refused, since Kafka's users would mean milliseconds and others seconds.
  std::map<std::string, double> units{{"min", 60e3}};
  for (const auto& [unit, millis] : kSpanUnits) units[unit] = static_cast<double>(millis);
  const auto millis = scaled(text == "0" ? "0s" : text, units, 365 * units["d"]);
  if (!millis || *millis < static_cast<double>(least.count())) {
    throw Error(fmt::format("\"{}\" is not a time from {} ms to a year, such as 250ms, 30s or 5m",
                            text, least.count()));
  }
  return Duration(static_cast<Duration::rep>(*millis));
}

std::string duration_text(Duration duration) {
  if (duration == Duration(0)) return "0s";
  const auto* const unit = std::ranges::find_if(
      kSpanUnits, [&](const SpanUnit& one) { return duration.count() % one.millis == 0; });
  return fmt::format("{}{}", duration.count() / unit->millis, unit->name);
}

std::uint32_t parse_count(std::string_view text, std::uint32_t least, std::uint32_t most) {
  std::uint32_t count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc() || end != text.end() || count < least || count > most) {
    throw Error(fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most));
  }
  return count;
}

}  // namespace tine::detail
