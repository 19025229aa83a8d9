#include "tine/detail/json_read.hpp"
#include "tine/detail/in_quotes.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bitset>
#include <boost/beast/core/detail/base64.hpp>
#include <cmath>

#include "json_document.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/overread.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {

struct JsonNode {
  simdjson::dom::element element;
  const JsonNode* parent = nullptr;
  /// Its key in an object, or else its index in an array.
  std::string_view key;
  std::size_t index = 0;
};

namespace {

std::string path_of(const JsonNode& node) {
  if (node.parent == nullptr) return "";
  const std::string above = path_of(*node.parent);
  if (node.parent->element.is_array()) return fmt::format("{}[{}]", above, node.index);
  return fmt::format("{}{}{}", above, above.empty() ? "" : ".", node.key);
}

[[noreturn, gnu::noinline]] void refuse(const JsonNode& node, std::string_view cause) {
  if (node.parent == nullptr) throw Error(fmt::format("JSON value: {}", cause));
  throw Error(fmt::format("JSON field {}: {}", in_quotes(path_of(node)), cause));
}

std::string describe(simdjson::dom::element element) {
  if (element.is_object()) return "an object";
  if (element.is_array()) {
    return fmt::format("an array of {}", element.get_array().value_unsafe().size());
  }
  if (element.is_string()) return "the string " + excerpt(element.get_string().value_unsafe());
  return simdjson::minify(element);
}

[[noreturn, gnu::noinline]] void mismatch(const JsonNode& node, std::string_view expected) {
  refuse(node, fmt::format("expected {}, found {}", expected, describe(node.element)));
}

template <class T>
T expect(const JsonNode& node, std::string_view expected) {
  T value;
  if (node.element.get(value) != simdjson::SUCCESS) mismatch(node, expected);
  return value;
}

/// Takes 5.0 and 1e3, as far as a double is sure to hold them exactly.
template <class Integer>
[[gnu::cold]] bool get_whole_real(const simdjson::dom::element& element, Integer& number) {
  double real = 0;
  if (element.get(real) != simdjson::SUCCESS || real != std::trunc(real) ||
      std::abs(real) >= 1e14 || (std::is_unsigned_v<Integer> && real < 0)) {
    return false;
  }
  number = static_cast<Integer>(real);
  return true;
}

template <class Integer>
[[gnu::always_inline]] inline bool get_whole(const simdjson::dom::element& element,
                                             Integer& number) {
  return element.get(number) == simdjson::SUCCESS || get_whole_real(element, number);
}

[[noreturn]] void not_whole(const JsonNode& node, std::int64_t min, std::uint64_t max) {
  mismatch(node, node.element.is_number() ? fmt::format("an integer from {} to {}", min, max)
                                          : "an integer");
}

template <class Integer>
Integer whole(const JsonNode& node, Integer min, Integer max) {
  Integer number = 0;
  if (!get_whole(node.element, number) || number < min || number > max) not_whole(node, min, max);
  return number;
}

[[noreturn, gnu::noinline]] void malformed(std::string_view text, simdjson::error_code failure) {
  if (failure == simdjson::UTF8_ERROR) require_utf8(text);
  if (failure == simdjson::DEPTH_ERROR) {
    throw Error(fmt::format("the JSON is nested more than {} levels deep", kMaxJsonDepth));
  }
  throw Error(fmt::format("malformed JSON in {}: {}", excerpt(text),
                          failure == simdjson::NUMBER_ERROR
                              ? "a number is misspelt, or does not fit in 64 bits"
                              : simdjson::error_message(failure)));
}

}  // namespace

bool json_is_null(const JsonNode& node) { return node.element.is_null(); }

void json_null(const JsonNode& node) {
  if (!node.element.is_null()) mismatch(node, "null");
}

bool json_bool(const JsonNode& node) { return expect<bool>(node, "true or false"); }

std::int64_t json_signed(const JsonNode& node, std::int64_t min, std::int64_t max) {
  return whole(node, min, max);
}

std::uint64_t json_unsigned(const JsonNode& node, std::uint64_t max) {
  return whole<std::uint64_t>(node, 0, max);
}

double json_double(const JsonNode& node, double max) {
  if (std::string_view name; node.element.get(name) == simdjson::SUCCESS) {
    if (name == "NaN") return std::numeric_limits<double>::quiet_NaN();
    if (name == "Infinity") return std::numeric_limits<double>::infinity();
    if (name == "-Infinity") return -std::numeric_limits<double>::infinity();
  }
  const auto number = expect<double>(node, "a number");
  // The shortest text for the largest float lies a hair above it.
  if (std::abs(number) / max > 1 + 2e-8) mismatch(node, "a number that fits in a float");
  return std::clamp(number, -max, max);
}

std::string_view json_string(const JsonNode& node) {
  return expect<std::string_view>(node, "a string");
}

std::string json_base64(const JsonNode& node) {
  namespace base64 = boost::beast::detail::base64;
  const auto text = expect<std::string_view>(node, "a base64 string");
  std::string bytes(text.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (read % 4 == 1 || text.find_first_not_of('=', read) != std::string_view::npos) {
    mismatch(node, "a base64 string");
  }
  bytes.resize(written);
  return bytes;
}

Time json_time(const JsonNode& node) {
  if (std::int64_t millis = 0; get_whole(node.element, millis)) return Time(Duration(millis));
  const auto text = expect<std::string_view>(node, "whole epoch milliseconds or an ISO 8601 time");
  try {
    return parse_time(text);
  } catch (const Error& error) {
    refuse(node, error.what());
  }
}

std::size_t json_choice(const JsonNode& node, std::span<const std::string_view> names) {
  if (std::string_view name; node.element.get(name) == simdjson::SUCCESS) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  }
  mismatch(node, fmt::format("one of {}", fmt::join(names, ", ")));
}

void json_array(const JsonNode& node, JsonRead item, void* target) {
  std::size_t index = 0;
  for (const auto element : expect<simdjson::dom::array>(node, "an array")) {
    item({.element = element, .parent = &node, .index = index++}, target);
  }
}

void json_tuple(const JsonNode& node, std::span<const JsonRead> items, void* target) {
  simdjson::dom::array array;
  if (node.element.get(array) != simdjson::SUCCESS || array.size() != items.size()) {
    mismatch(node, fmt::format("an array of {}", items.size()));
  }
  std::size_t index = 0;
  for (const auto element : array) {
    items[index]({.element = element, .parent = &node, .index = index}, target);
    ++index;
  }
}

[[gnu::flatten]] void json_struct(const JsonNode& node, std::span<const JsonField> fields,
                                  void* target) {
  std::bitset<kMaxJsonFields> seen;
  std::size_t found = 0;
  // Fields mostly come in the order in which they are declared.
  std::size_t next = 0;
  JsonNode child{.parent = &node};
  const auto object = expect<simdjson::dom::object>(node, "an object");
  for (auto entry = object.begin(), end = object.end(); entry != end; ++entry) {
    const std::string_view key = entry.key();
    std::size_t index = next;
    if (index == fields.size() || !same_bytes(fields[index].name, key)) {
      for (index = 0; index < fields.size() && !same_bytes(fields[index].name, key);) ++index;
      if (index == fields.size()) continue;
    }
    child.element = entry.value();
    child.key = key;
    if (seen[index]) json_repeated_key(child);
    seen[index] = true;
    fields[index].read(child, target);
    next = index + 1;
    ++found;
  }
  if (found == fields.size()) return;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].required && !seen[i]) {
      refuse({.parent = &node, .key = fields[i].name},
             "it is missing; only a std::optional member may be left out");
    }
  }
}

void json_object(const JsonNode& node, JsonRead entry, void* target) {
  for (const auto [key, element] : expect<simdjson::dom::object>(node, "an object")) {
    entry({element, &node, key}, target);
  }
}

std::string_view json_key(const JsonNode& entry) { return entry.key; }

void json_number_key(const JsonNode& entry, JsonRead read, void* target) {
  thread_local simdjson::dom::parser parser;
  JsonNode key = entry;
  if (parser.parse(entry.key.data(), entry.key.size()).get(key.element) != simdjson::SUCCESS) {
    refuse(entry, "expected an integer as the key");
  }
  read(key, target);
}

void json_repeated_key(const JsonNode& entry) {
  refuse(entry, "the key appears twice, so its value is ambiguous");
}

struct JsonParser::Buffers : JsonDocument {};

JsonParser::JsonParser() = default;
JsonParser::JsonParser(const JsonParser& /*other*/) {}
JsonParser::~JsonParser() = default;

[[gnu::flatten]] void JsonParser::parse(std::string_view text, JsonRead read, void* target) {
  if (!buffers_) buffers_ = std::make_unique<Buffers>();
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.empty()) malformed(text, simdjson::EMPTY);
  JsonNode root;
  // The parser reads past the end, though what it finds there does not matter.
  const bool needs_copy = !may_overread(&text.back(), 1 + simdjson::SIMDJSON_PADDING);
  const auto failure = buffers_->parse(text, needs_copy).get(root.element);
  if (failure != simdjson::SUCCESS) malformed(text, failure);
  read(root, target);
}

}  // namespace tine::detail
