#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tine/detail/json_document.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

using Json = simdjson::dom::element;
using enum Schema::Kind;

/// Takes the first step off a dotted path.
std::string_view next_step(std::string_view& path) {
  const std::string_view step = path.substr(0, path.find('.'));
  path.remove_prefix(std::min(step.size() + 1, path.size()));
  return step;
}

bool has_order(const Schema& schema) {
  return schema.kind != map && schema.kind != opaque && schema.kind != choice &&
         std::ranges::all_of(schema.children, has_order);
}

void put_real_rank(double number, std::string& out) {
  if (std::isnan(number)) return put_ordered(out, 0);
  put_key_real(out, number);
}

/// Reads a value and writes it as a key.
void put_rank(const Schema& schema, ByteReader& in, std::string& out) {
  if (schema.kind == real) return put_real_rank(in.raw<double>(), out);
  if (is_scalar(schema)) {
    return with_primitive(schema.kind, [&](auto stored) {
      read_primitive(in, stored);
      put_key_primitive(out, stored, false);
    });
  }
  for (std::uint64_t left = repeats(schema) ? read_count(schema, in) : 1; left > 0; --left) {
    if (repeats(schema)) encode_key(true, out);
    for (const Schema& child : schema.children) put_rank(child, in, out);
  }
  if (repeats(schema)) encode_key(false, out);
}

/// The part of a type that the value at this place in its JSON has.
const Schema& part_at(const Schema& schema, std::size_t place) {
  if (schema.kind == optional) return part_at(schema.children.front(), place);
  if (schema.children.empty()) return schema;
  return repeats(schema) ? schema.children.back() : schema.children[place % schema.children.size()];
}

void put_json_rank(const Schema& schema, Json value, std::string& out) {
  if (schema.kind == optional) return put_json_rank(schema.children.front(), value, out);
  encode_key(!value.is_null(), out);
  std::size_t place = 0;
  if (value.is_number()) {
    put_real_rank(value.get_double(), out);
    // Integers that round to one double still differ.
    if (value.is_int64()) {
      put_ordered_signed(out, value.get_int64());
    } else if (value.is_uint64()) {
      put_ordered(out, value.get_uint64());
    }
  } else if (value.is_bool()) {
    encode_key(value.get_bool().value(), out);
  } else if (value.is_string() && schema.kind == decimal) {
    encode_key(Decimal(value.get_string().value()), out);
  } else if (value.is_string()) {
    put_key_text(out, value.get_string().value(), false);
  } else if (value.is_array()) {
    for (const Json element : simdjson::dom::array(value)) {
      put_json_rank(part_at(schema, place++), element, out);
    }
  } else if (value.is_object()) {
    for (const auto member : simdjson::dom::object(value)) {
      put_json_rank(part_at(schema, place++), member.value, out);
    }
  }
}

const Schema& field_of(const Schema& schema, std::string_view field) {
  if (field.empty()) return schema;
  if (schema.kind == optional) return field_of(schema.children.front(), field);
  const std::string_view step = next_step(field);
  std::size_t place = 0;
  if (!parse_number(step, place)) {
    place = std::ranges::find(schema.children, step, &Schema::field) - schema.children.begin();
  }
  return field_of(part_at(schema, place), field);
}

Json field_of(Json value, std::string_view field) {
  Json at = value;
  for (std::string_view rest = field; !rest.empty() && !at.is_null();) {
    if (at.at_pointer(fmt::format("/{}", next_step(rest))).get(at) != simdjson::SUCCESS) {
      throw Error(fmt::format("a window's result, {:.200}, has no field \"{}\"",
                              simdjson::minify(value), field));
    }
  }
  return at;
}

}  // namespace

ValueOrder::ValueOrder(const Schema& schema, std::string_view field) : schema_(&schema) {
  const Schema* at = &schema;
  for (std::string_view rest = field; !rest.empty();) {
    const std::string_view step = next_step(rest);
    for (; at->kind == optional; at = &at->children.at(0)) path_.push_back(0);
    std::size_t index = 0;
    const auto named = [&] {
      return at->kind == structure ? at->children[index].field == step
                                   : at->kind == tuple && std::to_string(index) == step;
    };
    while (index < at->children.size() && !named()) ++index;
    if (index == at->children.size()) {
      throw Error(fmt::format("a value of type {} has no field \"{}\"", to_string(schema), field));
    }
    path_.push_back(index);
    at = &at->children[index];
  }
  if (!has_order(*at)) {
    throw Error(fmt::format("values of type {} have no order{}", to_string(*at),
                            at->kind == structure ? "; pick a field to order them by" : ""));
  }
}

void ValueOrder::append_rank(std::string_view value, std::string& out) const {
  ByteReader in(value);
  const Schema* at = schema_;
  for (const std::size_t index : path_) {
    if (at->kind == optional && in.byte() == 0) return;
    for (std::size_t before = 0; before < index; ++before) take_value(at->children[before], in);
    at = &at->children[index];
  }
  put_rank(*at, in, out);
}

void append_windows_rank(const Schema& windows, std::string_view json, std::string_view field,
                         std::string& out) {
  JsonDocument document;
  const Schema& ranked = field_of(windows.children.at(0).children.back(), field);
  std::string best;
  for (const Json window : simdjson::dom::array(document.parse(json))) {
    std::string rank;
    put_json_rank(ranked, field_of(window["value"], field), rank);
    best = std::max(best, rank);
  }
  out += best;
}

}  // namespace tine::detail
