#include "json_odd_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "tine/detail/json_document.hpp"
#include "tine/detail/parse_number.hpp"

namespace tine::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kStandIn = "\0odd value "sv;
constexpr std::string_view kBetweenValues = "{}[],: \t\r\n";

/// The string, bare word or single mark at the front of `json`.
std::string_view first_token(std::string_view json) {
  if (kBetweenValues.find(json.front()) != std::string_view::npos) return json.substr(0, 1);
  if (json.front() != '"') return json.substr(0, json.find_first_of(kBetweenValues));
  std::size_t at = 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return json.substr(0, at + 1);
}

bool is_odd(std::string_view token, JsonDocument& parser) {
  if (token.size() == 1) return false;
  if (token == "NaN" || token == "Infinity" || token == "-Infinity") return true;
  const auto failure = parser.parse(token).error();
  if (token.front() == '"') return failure != simdjson::SUCCESS && token.back() == '"';
  double number = 0;
  return is_number_error(failure) &&
         std::from_chars(token.begin(), token.end(), number).ptr == token.end();
}

std::size_t place_of(simdjson::dom::element value) {
  return std::bit_cast<simdjson::internal::tape_ref>(value).json_index;
}

}  // namespace

OddValues::OddValues(std::string_view json) {
  JsonDocument parser;
  while (!json.empty()) {
    const std::string_view token = first_token(json);
    json.remove_prefix(token.size());
    if (is_odd(token, parser)) {
      text_ += fmt::format("\"\\u0000{}{}\"", kStandIn.substr(1), originals_.size());
      originals_.push_back(token);
    } else {
      text_ += token;
    }
  }
}

std::optional<std::string_view> OddValues::original(std::string_view string) const {
  std::size_t index = 0;
  if (!string.starts_with(kStandIn) || !parse_number(string.substr(kStandIn.size()), index) ||
      index >= originals_.size()) {
    return std::nullopt;
  }
  return originals_[index];
}

void NumberTexts::add(simdjson::dom::element value, std::string_view& json) {
  if (value.is_array()) {
    for (const auto element : simdjson::dom::array(value)) add(element, json);
  } else if (value.is_object()) {
    for (const auto member : simdjson::dom::object(value)) add(member.value, json);
  } else if (value.is_number()) {
    std::string_view token;
    do {
      token = first_token(json);
      json.remove_prefix(token.size());
    } while (token.front() != '-' && (token.front() < '0' || token.front() > '9'));
    texts_.emplace_back(place_of(value), token);
  }
}

std::string_view NumberTexts::of(simdjson::dom::element number) const {
  return std::ranges::lower_bound(texts_, std::pair(place_of(number), std::string_view()))->second;
}

}  // namespace tine::detail
