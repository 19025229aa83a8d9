// Tine has one JSON type, so each function also goes by its name for PostgreSQL's `json`.
#include <fmt/core.h>

#include "functions.hpp"
#include "jsonb.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

using Found = std::optional<std::string_view>;

template <bool kAsText>
Value given(const Call& x, const Found& json) {
  if (!json || (kAsText && *json == "null")) return {};
  return kAsText ? x.give(jsonb::text_of(*json)) : text_value(*json);
}

template <bool kAsText>
Value by_key(const Call& x) {
  return given<kAsText>(x, jsonb::member(x.text(0), x.text(1)));
}

template <bool kAsText>
Value by_index(const Call& x) {
  // PostgreSQL keeps a scalar as an array of one.
  const bool is_scalar = x.text(0).find_first_of("[{") != 0;
  if (is_scalar && (x.whole(1) == 0 || x.whole(1) == -1)) return given<kAsText>(x, x.text(0));
  return given<kAsText>(x, jsonb::element(x.text(0), x.whole(1)));
}

/// The path is an array, or the other arguments.
template <bool kAsText>
Value by_path(const Call& x) {
  Found json = x.text(0);
  for (const Value& step :
       x.type(1).kind == Kind::array ? x[1].items() : std::span(x.args + 1, x.size() - 1)) {
    if (step.is_null || !json) return {};
    std::int64_t index = 0;
    json = json->starts_with('[') && parse_number(step.text(), index)
               ? jsonb::element(*json, index)
               : jsonb::member(*json, step.text());
  }
  return given<kAsText>(x, json);
}

std::vector<std::string_view> parts_in(const Call& x, std::string_view kind) {
  if (jsonb::kind_of(x.text(0)) != kind)
    throw Error(
        fmt::format("{} needs a JSON {}, not {}", x.expr.name, kind, jsonb::kind_of(x.text(0))));
  return jsonb::parts_of(x.text(0));
}

template <bool kAsText>
Value array_elements(const Call& x) {
  std::vector<Value> elements;
  for (const std::string_view element : parts_in(x, "array"))
    elements.push_back(given<kAsText>(x, element));
  return x.give(elements);
}

Value object_keys(const Call& x) {
  const std::vector<std::string_view> parts = parts_in(x, "object");
  std::vector<Value> keys;
  for (std::size_t at = 0; at < parts.size(); at += 2) keys.push_back(given<true>(x, parts[at]));
  return x.give(keys);
}

template <bool kAsText>
Value each_member(const Call& x) {
  const std::vector<std::string_view> parts = parts_in(x, "object");
  std::vector<Value> members;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2)
    members.push_back(
        x.give(std::array{given<true>(x, parts[at]), given<kAsText>(x, parts[at + 1])}));
  return x.give(members);
}

template <Kind kValue>
void of_members(std::span<const Expr> /*args*/, Type& result) {
  result = array_of({Kind::record, {named({Kind::text}, "key"), named({kValue}, "value")}});
}

Value has_key(const Call& x) {
  const std::string_view json = x.text(0);
  if (json.starts_with('{')) return flag_value(jsonb::member(json, x.text(1)).has_value());
  return flag_value(jsonb::contains(json, jsonb::of_string(x.text(1))));
}

Value build_object(const Call& x) {
  if (x.size() % 2 == 0) throw Error("an object is built of keys and values by turns");
  std::vector<std::pair<std::string, std::string>> members;
  std::size_t bytes = 0;
  for (std::size_t at = 0; at + 1 < x.size(); at += 2) {
    if (x[at].is_null) throw Error("an object's key cannot be NULL");
    members.emplace_back(jsonb::text_of(jsonb_of(x.type(at), x[at], x.zone())),
                         jsonb_of(x.type(at + 1), x[at + 1], x.zone()));
    check_size(bytes += members.back().first.size() + members.back().second.size());
  }
  return x.give(jsonb::of_members(std::move(members)));
}

Value build_array(const Call& x) {
  TextParts elements;
  for (std::size_t at = 0; at + 1 < x.size(); ++at)
    elements.add(jsonb_of(x.type(at), x[at], x.zone()));
  return x.give(jsonb::of_elements(elements.all()));
}

Value jsonb_joined(const Call& x) {
  const bool are_objects = x.text(0).starts_with('{') && x.text(1).starts_with('{');
  std::vector<std::string> parts;
  for (const std::string_view json : {x.text(0), x.text(1)}) {
    const auto own =
        are_objects || json.starts_with('[') ? jsonb::parts_of(json) : std::vector{json};
    parts.insert(parts.end(), own.begin(), own.end());
  }
  if (!are_objects) return x.give(jsonb::of_elements(parts));
  std::vector<std::pair<std::string, std::string>> members;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2)
    members.emplace_back(jsonb::text_of(parts[at]), parts[at + 1]);
  return x.give(jsonb::of_members(std::move(members)));
}

Value without_key(const Call& x) {
  const std::vector<std::string_view> parts = parts_in(x, "object");
  std::vector<std::pair<std::string, std::string>> members;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2) {
    if (std::string key = jsonb::text_of(parts[at]); key != x.text(1))
      members.emplace_back(std::move(key), parts[at + 1]);
  }
  return x.give(jsonb::of_members(std::move(members)));
}

}  // namespace

std::span<const Function> json_functions() {
  using X = const Call&;
  using enum Expr::Is;
  static constexpr Function kAll[] = {
      {"->", "jsonb text > jsonb", by_key<false>},
      {"->>", "jsonb text > text", by_key<true>},
      {"->", "jsonb int4 > jsonb", by_index<false>},
      {"->>", "jsonb int4 > text", by_index<true>},
      {"#>", "jsonb text[] > jsonb", by_path<false>},
      {"#>>", "jsonb text[] > text", by_path<true>},
      {"jsonb_extract_path", "jsonb text ... > jsonb", by_path<false>},
      {"jsonb_extract_path_text", "jsonb text ... > text", by_path<true>},
      {"?", "jsonb text > bool", has_key},
      {"@>", "jsonb jsonb > bool",
       [](X x) { return flag_value(jsonb::contains(x.text(0), x.text(1))); }},
      {"<@", "jsonb jsonb > bool",
       [](X x) { return flag_value(jsonb::contains(x.text(1), x.text(0))); }},
      {"||", "jsonb jsonb > jsonb", jsonb_joined},
      {"-", "jsonb text > jsonb", without_key},
      {"jsonb_typeof", "jsonb > text", [](X x) { return text_value(jsonb::kind_of(x.text(0))); }},
      {"jsonb_array_length", "jsonb > int4",
       [](X x) { return whole_value(std::ssize(parts_in(x, "array"))); }},
      {"jsonb_array_elements", "jsonb > jsonb[]", array_elements<false>},
      {"jsonb_array_elements_text", "jsonb > text[]", array_elements<true>},
      {"jsonb_object_keys", "jsonb > text[]", object_keys},
      {"jsonb_each", "jsonb > any", each_member<false>, strict, of_members<Kind::jsonb>},
      {"jsonb_each_text", "jsonb > any", each_member<true>, strict, of_members<Kind::text>},
      {"jsonb_build_object", "any ... zone > jsonb", build_object, total},
      {"jsonb_build_array", "any ... zone > jsonb", build_array, total},
      {"to_jsonb to_json row_to_json", "any zone > jsonb",
       [](X x) { return x.give(jsonb_of(x.type(0), x[0], x.zone())); }},
  };
  return kAll;
}

}  // namespace tine::sql
