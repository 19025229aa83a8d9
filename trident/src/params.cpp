#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>

#include "tine/detail/parse_number.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/topology.hpp"

// The text of a --param, for each type that it can have.
namespace tine::detail {

void parse_param(const std::string& text, std::string& value) { value = text; }
void parse_param(const std::string& text, Duration& value) {
  value = parse_duration(text, Duration(0));
}
void parse_param(const std::string& text, Time& value) { value = parse_time(text); }
void parse_param(const std::string& text, Date& value) { value = parse_date(text); }
void parse_param(const std::string& text, Decimal& value) { value = Decimal(text); }

void refuse_duration(Duration unit) {
  throw Error(fmt::format("expected a multiple of {} that fits its type", duration_text(unit)));
}

void parse_param(const std::string& text, bool& value) {
  const std::string word = boost::to_lower_copy(text);
  value = word == "true" || word == "1";
  if (!value && word != "false" && word != "0") throw Error("expected true or false");
}

void parse_param(const std::string& text, double& value) {
  if (!parse_number(text, value) || !std::isfinite(value))
    throw Error("expected a number, such as 2.5");
}

std::int64_t parse_integer(const std::string& text, std::int64_t least, std::uint64_t most) {
  if (std::uint64_t positive = 0; parse_number(text, positive) && positive <= most) {
    return static_cast<std::int64_t>(positive);
  }
  if (std::int64_t negative = 0;
      parse_number(text, negative) && negative <= 0 && negative >= least) {
    return negative;
  }
  throw Error(fmt::format("expected a whole number from {} to {}", least, most));
}

Param describe_param(const std::string& name, const std::string& otherwise) {
  return {name, "TEXT", fmt::format("\"{}\"", otherwise)};
}

Param describe_param(const std::string& name, bool otherwise) {
  return {name, "true|false", fmt::to_string(otherwise)};
}

Param describe_param(const std::string& name, double otherwise) {
  return {name, "NUMBER", fmt::to_string(otherwise)};
}

Param describe_param(const std::string& name, Duration otherwise) {
  return {name, "DURATION", duration_text(otherwise)};
}

Param describe_param(const std::string& name, Time otherwise) {
  return {name, "TIMESTAMP", fmt::to_string(otherwise.time_since_epoch().count())};
}

Param describe_param(const std::string& name, Date otherwise) {
  return {name, "DATE", date_text(otherwise)};
}

Param describe_param(const std::string& name, const Decimal& otherwise) {
  return {name, "NUMBER", otherwise.to_string()};
}

}  // namespace tine::detail
