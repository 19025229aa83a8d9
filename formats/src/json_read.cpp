#include "tine/detail/json_read.hpp"
#include "tine/detail/in_quotes.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bitset>
#include <cmath>

#include "json_node.hpp"
#include "json_odd_values.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/json_document.hpp"
#include "tine/detail/overread.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/registration.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"
#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {

namespace {

/// The node with no parent.
struct JsonRoot : JsonNode {
  JsonParser::Writer writer;
  /// What was parsed.
  std::string_view text;
  const OddValues* odd = nullptr;
  /// Made when it is first needed.
  mutable std::unique_ptr<NumberTexts> numbers;
};

const JsonRoot& root_of(const JsonNode& node) {
  return node.parent == nullptr ? static_cast<const JsonRoot&>(node) : root_of(*node.parent);
}

/// What was written, if `string` only stands in for it.
std::optional<std::string_view> odd_value(const JsonNode& node, std::string_view string) {
  if (!string.starts_with('\0')) return std::nullopt;
  const OddValues* const odd = root_of(node).odd;
  return odd == nullptr ? std::nullopt : odd->original(string);
}

constexpr std::string_view kArrayAdvice =
    "if the input is one JSON array, put each element on a line of its own, as with: jq -c '.[]'";

std::string path_of(const JsonNode& node) {
  if (node.parent == nullptr) return "";
  const std::string above = path_of(*node.parent);
  if (node.parent->element.is_array()) return fmt::format("{}[{}]", above, node.index);
  return fmt::format("{}{}{}", above, above.empty() ? "" : ".", node.key);
}

std::string describe(const JsonNode& node) {
  const simdjson::dom::element element = node.element;
  if (element.is_object()) return "an object";
  if (element.is_array()) {
    return fmt::format("an array of {}{}{}", element.get_array().value_unsafe().size(),
                       node.parent == nullptr ? "; " : "",
                       node.parent == nullptr ? kArrayAdvice : "");
  }
  if (!element.is_string()) return simdjson::minify(element);
  const std::string_view text = element.get_string().value_unsafe();
  const auto odd = odd_value(node, text);
  return odd ? excerpt(*odd) : "the string " + excerpt(text);
}

/// For a string or a key of `node`.
std::string_view sound_text(const JsonNode& node, std::string_view text) {
  const auto odd = odd_value(node, text);
  if (!odd) [[likely]] {
    return text;
  }
  if (!odd->starts_with('"')) mismatch(node, "a string");
  try {
    require_utf8(odd->substr(1));
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }
  json_refuse(node, fmt::format("the string {} is malformed: it has half of a surrogate pair, an "
                                "unknown escape or a bare control character",
                                excerpt(odd->substr(1, odd->size() - 2))));
}

template <class T>
T expect(const JsonNode& node, std::string_view expected) {
  T value;
  if (node.element.get(value) != simdjson::SUCCESS) mismatch(node, expected);
  return value;
}

/// Takes 5.0 and 1e3, as far as a double is sure to hold them exactly, and numbers in quotes.
template <class Integer>
[[gnu::cold, gnu::noinline]] bool get_whole_otherwise(const simdjson::dom::element& element,
                                                      Integer& number) {
  double real = 0;
  if (std::string_view text; element.get(text) == simdjson::SUCCESS) {
    if (parse_number(text, number)) return true;
    if (!parse_number(text, real)) return false;
  } else if (element.get(real) != simdjson::SUCCESS) {
    return false;
  }
  if (real != std::trunc(real) || std::abs(real) >= 1e14 ||
      (std::is_unsigned_v<Integer> && real < 0)) {
    return false;
  }
  number = static_cast<Integer>(real);
  return true;
}

template <class Integer>
[[gnu::always_inline]] inline bool get_whole(const simdjson::dom::element& element,
                                             Integer& number) {
  return element.get(number) == simdjson::SUCCESS || get_whole_otherwise(element, number);
}

[[noreturn, gnu::noinline]] void not_whole(const JsonNode& node, std::int64_t min,
                                           std::uint64_t max) {
  mismatch(node, fmt::format("an integer from {} to {}", min, max));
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
  std::string cause =
      is_number_error(failure) ? "a number is misspelt" : simdjson::error_message(failure);
  const std::string_view start = text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  if (start.starts_with('[') && !start.ends_with(']')) {
    cause = fmt::format("an array does not end in this record; {}", kArrayAdvice);
  } else if (start == "{") {
    cause = "an object does not end in this record; put each on one line, as with: jq -c .";
  }
  throw Error(fmt::format("malformed JSON in {}: {}", excerpt(text), cause));
}

[[gnu::noinline]] void read_with_odd_values(JsonDocument& parser, std::string_view text,
                                            simdjson::error_code failure, JsonRoot& root,
                                            JsonRead read, void* target) {
  if (failure == simdjson::DEPTH_ERROR) malformed(text, failure);
  const OddValues odd(text);
  if (!odd.empty()) failure = parser.parse(odd.text()).get(root.element);
  if (failure != simdjson::SUCCESS) malformed(text, failure);
  root.odd = &odd;
  root.text = odd.text();
  read(root, target);
  root.odd = nullptr;
}

using FieldSet = std::bitset<kMaxJsonFields>;

/// Reads the members that no key named exactly from the keys that are spelt alike.
[[gnu::noinline]] void read_alike(const JsonNode& node, std::span<const JsonField> fields,
                                  FieldSet& seen, void* target) {
  const FieldSet exact = seen;
  for (const auto [key, element] : expect<simdjson::dom::object>(node, "an object")) {
    for (std::size_t index = 0; index < fields.size(); ++index) {
      const auto* const aliases = fields[index].aliases;
      const bool is_alias =
          aliases != nullptr && !key.empty() && std::ranges::count(*aliases, key) > 0;
      if (exact[index] || !(is_alias || same_name(fields[index].name, key))) continue;
      if (std::ranges::count(fields, key, &JsonField::name) > 0) break;
      const JsonNode child{element, &node, key, 0, &fields[index]};
      if (seen[index]) json_repeated_key(child);
      seen[index] = true;
      fields[index].read(child, target);
    }
  }
}

bool is_change_event(simdjson::dom::element root) {
  const auto event = root["payload"].is_object() ? root["payload"].value_unsafe() : root;
  return event["op"].is_string() && event["source"].is_object();
}

[[gnu::noinline]] void check_missing(const JsonNode& node, std::span<const JsonField> fields,
                                     const FieldSet& seen, bool has_keys) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].required && !seen[i]) {
      if (root_of(node).writer == JsonParser::Writer::any_release) return;
      if (node.parent == nullptr && is_change_event(node.element))
        json_refuse(node, mirror_advice());
      json_refuse(
          {.parent = &node, .key = fields[i].name},
          "it is missing; only a std::optional member may be left out, or one whose tine::field "
          "has_default");
    }
  }
  if (seen.any() || (!has_keys && node.parent != nullptr)) return;
  if (node.parent == nullptr && is_change_event(node.element)) json_refuse(node, mirror_advice());
  std::vector<std::string_view> names;
  for (const JsonField& field : fields) names.push_back(field.name);
  json_refuse(node, fmt::format("the object has none of the fields that the job reads: {}",
                                fmt::join(names, ", ")));
}

/// A number's digits as they were written, or a string.
std::optional<std::string_view> text_in(const JsonNode& node) {
  if (std::string_view text; node.element.get(text) == simdjson::SUCCESS) {
    return odd_value(node, text).value_or(text);
  }
  if (!node.element.is_number()) return std::nullopt;
  const JsonRoot& root = root_of(node);
  if (!root.numbers) root.numbers = std::make_unique<NumberTexts>(root.element, root.text);
  return root.numbers->of(node.element);
}

/// Nearly every time is a count of milliseconds between 1990 and 2100.
bool is_in_era(std::int64_t millis) {
  return millis >= kEraBegins * 1000 && millis < kEraEnds * 1000;
}

template <class T>
[[gnu::noinline]] T time_in(const JsonNode& node, TimeUnit own_unit) {
  const JsonNode* member = &node;
  while (member->field == nullptr && member->parent != nullptr) member = member->parent;
  std::optional<TimeUnit> unit = member->field != nullptr ? member->field->unit : std::nullopt;
  // Tine writes a member that has a unit as text.
  if (root_of(node).writer != JsonParser::Writer::anyone) unit = own_unit;
  try {
    if (std::int64_t count = 0; node.element.get(count) == simdjson::SUCCESS) [[likely]] {
      return time_from<T>(count, unit);
    }
    if (const auto text = text_in(node)) return parse_time<T>(*text, {unit});
  } catch (const WrongUnit& wrong) {
    json_refuse(node,
                wrong.with_remedy(member->field != nullptr ? member->field->member : "MEMBER"));
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }
  mismatch(node, "a number since the epoch or an ISO 8601 time");
}

}  // namespace

[[gnu::noinline]] void json_refuse(const JsonNode& node, std::string_view cause) {
  if (node.parent == nullptr) throw Error(fmt::format("JSON value: {}", cause));
  throw Error(fmt::format("JSON field {}: {}", in_quotes(path_of(node)), cause));
}

[[gnu::noinline]] void mismatch(const JsonNode& node, std::string_view expected) {
  json_refuse(node, fmt::format("expected {}, found {}", expected, describe(node)));
}

JsonKind json_kind(const JsonNode& node) {
  const simdjson::dom::element element = node.element;
  if (std::string_view text; element.get(text) == simdjson::SUCCESS)
    return odd_value(node, text).value_or("\"").starts_with('"') ? JsonKind::string
                                                                 : JsonKind::number;
  if (element.is_number()) return JsonKind::number;
  return element.is_null()    ? JsonKind::null
         : element.is_bool()  ? JsonKind::boolean
         : element.is_array() ? JsonKind::array
                              : JsonKind::object;
}

const JsonField& json_field(const JsonNode& node) { return *node.field; }

std::string_view json_number_text(const JsonNode& node) {
  const auto text = text_in(node);
  if (!text) mismatch(node, "a number");
  return *text;
}

bool json_is_null(const JsonNode& node) { return node.element.is_null(); }

void json_null(const JsonNode& node) {
  if (!node.element.is_null()) mismatch(node, "null");
}

bool json_bool(const JsonNode& node) { return expect<bool>(node, "true or false"); }

[[gnu::flatten]] std::int64_t json_signed(const JsonNode& node, std::int64_t min,
                                          std::int64_t max) {
  return whole(node, min, max);
}

[[gnu::flatten]] std::uint64_t json_unsigned(const JsonNode& node, std::uint64_t max) {
  return whole<std::uint64_t>(node, 0, max);
}

double json_double(const JsonNode& node, double max) {
  double number = 0;
  if (std::string_view text; node.element.get(text) != simdjson::SUCCESS) {
    number = expect<double>(node, "a number");
  } else if (!parse_number(odd_value(node, text).value_or(text), number)) {
    mismatch(node, "a number");
  } else if (!std::isfinite(number)) {
    return number;
  }
  // The shortest text for the largest float lies a hair above it.
  if (std::abs(number) / max > 1 + 2e-8) mismatch(node, "a number that fits in a float");
  return std::clamp(number, -max, max);
}

std::string_view json_string(const JsonNode& node) {
  return sound_text(node, expect<std::string_view>(node, "a string"));
}

std::string json_base64(const JsonNode& node) {
  auto bytes = from_base64(expect<std::string_view>(node, "a base64 string"));
  if (!bytes) mismatch(node, "a base64 string");
  return std::move(*bytes);
}

[[gnu::flatten]] Time json_time(const JsonNode& node) {
  if (std::int64_t count = 0; node.field != nullptr && !node.field->unit &&
                              node.element.get(count) == simdjson::SUCCESS && is_in_era(count)) {
    return Time(Duration(count));
  }
  return time_in<Time>(node, TimeUnit::milliseconds);
}

[[gnu::flatten]] Timestamp json_timestamp(const JsonNode& node) {
  if (std::int64_t count = 0; node.field != nullptr && node.field->unit == TimeUnit::milliseconds &&
                              node.element.get(count) == simdjson::SUCCESS && is_in_era(count)) {
    return Time(Duration(count));
  }
  return time_in<Timestamp>(node, TimeUnit::microseconds);
}

Date json_date(const JsonNode& node) {
  const auto text = expect<std::string_view>(node, "a date like \"2024-01-31\"");
  try {
    return parse_date(text);
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }
}

Decimal json_decimal(const JsonNode& node) {
  if (node.element.is_int64()) return node.element.get_int64().value_unsafe();
  const auto text = text_in(node);
  if (!text) mismatch(node, "a decimal number");
  try {
    return Decimal(*text);
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }
}

void json_any_of(const JsonNode& node, std::span<const JsonRead> choices, void* target) {
  for (const JsonRead read : choices) {
    try {
      return read(node, target);
    } catch (const Error&) {
      continue;
    }
  }
  mismatch(node, "one of the variant's types");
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
  FieldSet seen;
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
    child.field = &fields[index];
    if (seen[index]) json_repeated_key(child);
    seen[index] = true;
    fields[index].read(child, target);
    next = index + 1;
    ++found;
  }
  if (found == fields.size()) return;
  if (found < object.size()) read_alike(node, fields, seen, target);
  check_missing(node, fields, seen, object.size() > 0);
}

void json_object(const JsonNode& node, JsonRead entry, void* target) {
  for (const auto [key, element] : expect<simdjson::dom::object>(node, "an object")) {
    entry({element, &node, key}, target);
  }
}

std::string_view json_key(const JsonNode& entry) { return sound_text(entry, entry.key); }

void json_number_key(const JsonNode& entry, JsonRead read, void* target) {
  thread_local JsonDocument parser;
  JsonNode key = entry;
  if (parser.parse(entry.key).get(key.element) != simdjson::SUCCESS) {
    json_refuse(entry, "expected an integer as the key");
  }
  read(key, target);
}

void json_repeated_key(const JsonNode& entry) {
  json_refuse(entry, "the key appears twice, so its value is ambiguous");
}

struct JsonParser::Buffers : JsonDocument {};

JsonParser::JsonParser() = default;
JsonParser::JsonParser(const JsonParser& /*other*/) {}
JsonParser::~JsonParser() = default;

[[gnu::flatten]] void JsonParser::parse(std::string_view text, Writer writer, JsonRead read,
                                        void* target) {
  if (!buffers_) buffers_ = std::make_unique<Buffers>();
  const bool is_framed = text.size() > kFrameBytes && text.front() == '\0';
  if (is_framed) text.remove_prefix(kFrameBytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.empty()) malformed(text, simdjson::EMPTY);
  JsonRoot root;
  root.writer = writer;
  root.text = text;
  // The parser reads past the end, though what it finds there does not matter.
  const bool needs_copy = !may_overread(&text.back(), 1 + simdjson::SIMDJSON_PADDING);
  const auto failure = buffers_->parse(text, needs_copy).get(root.element);
  if (failure != simdjson::SUCCESS) {
    if (is_framed && text.find_first_of("{[") != 0) {
      throw Error(
          fmt::format("the record has a schema registry's frame, but is not JSON; if it is Avro, "
                      "read it with {}",
                      worded("tine::avro<T>()", "format = 'avro'")));
    }
    return read_with_odd_values(*buffers_, text, failure, root, read, target);
  }
  read(root, target);
}

}  // namespace tine::detail
