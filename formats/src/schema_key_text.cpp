#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tine/detail/json_document.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

using Json = simdjson::dom::element;
using enum Schema::Kind;

bool has_fields(const Schema& schema) { return schema.kind == tuple || schema.kind == structure; }

[[noreturn]] void mismatch(std::string_view wanted, Json found) {
  throw Error(fmt::format("expected {}, not {:.60}", wanted, simdjson::minify(found)));
}

std::string bytes_of(Json value) {
  const auto bytes = value.is_string() ? from_base64(value.get_string().value()) : std::nullopt;
  std::string again;
  if (bytes) write_json_base64(*bytes, again);
  if (again != simdjson::minify(value)) mismatch("base64", value);
  return *bytes;
}

std::string text_of(Json value) {
  if (Json letters; value["base64"].get(letters) == simdjson::SUCCESS) return bytes_of(letters);
  if (!value.is_string()) mismatch("a string", value);
  return std::string(value.get_string().value());
}

std::int64_t signed_of(Json value) {
  if (!value.is_int64()) mismatch("a whole number of 64 bits", value);
  return value.get_int64();
}

std::uint64_t unsigned_of(Json value) {
  if (!value.is_uint64()) mismatch("a whole number from 0 up", value);
  return value.get_uint64();
}

double real_of(Json value) {
  if (value.is_number()) return value.get_double();
  if (std::string_view digits; value.get(digits) == simdjson::SUCCESS) {
    if (double number = 0; parse_number(digits, number)) return number;
  }
  mismatch("a number", value);
}

std::int64_t enumerator_of(const Schema& schema, Json value) {
  if (!value.is_string() || schema.enumerators.empty()) return signed_of(value);
  std::string names;
  for (const auto& [name, number] : schema.enumerators) {
    if (value.get_string().value() == name) return number;
    names += (names.empty() ? "one of " : ", ") + name;
  }
  mismatch(names, value);
}

void put_key(const Schema& schema, Json value, bool last, std::string& out);

/// The fields that an array or object gives, which must be the leading ones.
std::vector<Json> leading_fields(const Schema& schema, Json value) {
  std::vector<Json> fields;
  if (value.is_array()) {
    for (const Json field : simdjson::dom::array(value)) fields.push_back(field);
  } else if (value.is_object() && schema.kind != tuple) {
    for (const Schema& child : schema.children) {
      Json field;
      if (value.at_key(child.field).get(field) != simdjson::SUCCESS) break;
      fields.push_back(field);
    }
    if (fields.size() != simdjson::dom::object(value).size()) {
      mismatch("its fields, from the first on", value);
    }
  } else {
    mismatch(schema.kind == tuple ? "a JSON array" : "a JSON object or array", value);
  }
  return fields;
}

void put_fields(const Schema& schema, Json value, bool whole, bool last, std::string& out) {
  const std::size_t count = schema.children.size();
  const auto fields = leading_fields(schema, value);
  if (fields.size() > count || (whole && fields.size() < count)) {
    mismatch(fmt::format("{} fields", count), value);
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    put_key(schema.children[i], fields[i], last && i + 1 == count, out);
  }
}

// The third argument only picks the function.
bool primitive_in(const Schema& /*schema*/, Json value, bool) {
  if (!value.is_bool()) mismatch("true or false", value);
  return value.get_bool().value();
}
std::int64_t primitive_in(const Schema& schema, Json value, std::int64_t) {
  std::string_view written;
  if (value.get(written) != simdjson::SUCCESS) {
    // It refuses a count that is plainly of milliseconds.
    return schema.kind == timestamp
               ? Scalar<Timestamp>::to(time_from<Timestamp>(signed_of(value), {}))
               : signed_of(value);
  }
  if (schema.kind == time) return Scalar<Time>::to(parse_time(written, {TimeUnit::milliseconds}));
  if (schema.kind == timestamp) {
    const auto offset =
        schema.codec == kLocalNote ? std::optional(std::chrono::minutes(0)) : std::nullopt;
    return Scalar<Timestamp>::to(parse_time<Timestamp>(written, {TimeUnit::microseconds, offset}));
  }
  if (schema.codec == kTimeOfDayNote)
    return Scalar<Timestamp>::to(parse_time<Timestamp>(fmt::format("1970-01-01T{}Z", written)));
  return schema.kind == date ? Scalar<Date>::to(parse_date(written)) : enumerator_of(schema, value);
}
Decimal primitive_in(const Schema& /*schema*/, Json value, const Decimal&) {
  if (value.is_int64()) return signed_of(value);
  if (!value.is_string()) mismatch("a decimal in quotes, such as \"12.50\"", value);
  return Decimal(value.get_string().value());
}
std::uint64_t primitive_in(const Schema& /*schema*/, Json value, std::uint64_t) {
  return unsigned_of(value);
}
double primitive_in(const Schema& /*schema*/, Json value, double) { return real_of(value); }
std::string primitive_in(const Schema& schema, Json value, std::string_view) {
  return schema.kind == text ? text_of(value) : bytes_of(value);
}

void put_key(const Schema& schema, Json value, bool last, std::string& out) {
  if (is_scalar(schema)) {
    with_primitive(schema.kind, [&](auto zero) {
      put_key_primitive(out, primitive_in(schema, value, zero), last);
    });
  } else if (has_fields(schema)) {
    put_fields(schema, value, true, last, out);
  } else if (schema.kind == optional) {
    encode_key(!value.is_null(), out);
    if (!value.is_null()) put_key(schema.children.at(0), value, last, out);
  } else if (schema.kind == list) {
    if (!value.is_array()) mismatch("a JSON array", value);
    for (const Json element : simdjson::dom::array(value)) {
      encode_key(true, out);
      put_key(schema.children.at(0), element, false, out);
    }
    encode_key(false, out);
  } else if (schema.kind == map || schema.kind == choice) {
    throw_damaged("a key is of no known kind");
  } else if (!value.is_null()) {
    mismatch("null", value);
  }
}

Json as_string(std::string_view written, JsonDocument& document) {
  std::string json;
  write_json_string_or_base64(written, json);
  return document.parse(json);
}

/// Text that is not JSON stands for a string, unless it sets out to be JSON.
Json parsed(std::string_view written, JsonDocument& document) {
  Json value;
  const simdjson::error_code failure = document.parse(written).get(value);
  if (failure == simdjson::SUCCESS) return value;
  if (written.find_first_of("[{\"") != 0) return as_string(written, document);
  throw Error(fmt::format("it is not JSON: {}", simdjson::error_message(failure)));
}

/// Text, base64 and decimals need no quotes, even where they look like JSON.
Json parsed_as(const Schema& schema, std::string_view written, JsonDocument& document) {
  if (schema.kind == optional && written != "null")
    return parsed_as(schema.children.front(), written, document);
  const bool is_string = primitive_of(schema.kind) == Primitive::bytes || schema.kind == decimal;
  return is_string && !written.starts_with('"') ? as_string(written, document)
                                                : parsed(written, document);
}

std::string encoded_text(const Schema& schema, std::string_view written, bool whole) {
  if (schema.kind == text) return std::string(written);
  try {
    JsonDocument document;
    std::string out;
    if (!has_fields(schema) || schema.children.empty() || (whole && schema.children.size() > 1)) {
      put_key(schema, parsed_as(schema, written, document), true, out);
    } else if (written.find_first_of("[{") == 0) {
      put_fields(schema, parsed(written, document), whole, true, out);
    } else {
      const Schema& first = schema.children.front();
      put_key(first, parsed_as(first, written, document), schema.children.size() == 1, out);
    }
    return out;
  } catch (const Error& error) {
    throw Error(fmt::format("{} does not fit a key of type {}: {}", excerpt(written),
                            to_string(schema), error.what()));
  }
}

}  // namespace

std::string key_from_text(const Schema& schema, std::string_view written) {
  return encoded_text(schema, written, true);
}

std::string bound_from_text(const Schema& schema, std::string_view written) {
  return encoded_text(schema, written, false);
}

std::string prefix_from_text(const Schema& schema, std::string_view written) {
  if (primitive_of(schema.kind) != Primitive::bytes && !has_fields(schema)) {
    throw Error(
        fmt::format("a key of type {} has no prefixes; ask for a range, from one key to another",
                    to_string(schema)));
  }
  return bound_from_text(schema, written);
}

}  // namespace tine::detail
