#include "connect_json.hpp"

#include <fmt/core.h>

#include "json_node.hpp"
#include "shape_fill.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/wording.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// A part of the schema that comes with a value. Each of its answers is empty if there is none.
class ConnectSchema {
 public:
  ConnectSchema(DecimalStrings strings, std::optional<simdjson::dom::element> element = {})
      : strings_(strings), element_(element) {}

  bool has_text_decimals() const {
    return element_ ? (*this)["type"].text() != "bytes" : strings_ == DecimalStrings::text;
  }

  explicit operator bool() const { return element_.has_value(); }

  ConnectSchema operator[](std::string_view key) const {
    simdjson::dom::element inner;
    return element_ && (*element_)[key].get(inner) == simdjson::SUCCESS
               ? ConnectSchema(strings_, inner)
               : ConnectSchema(strings_);
  }

  std::string_view text() const {
    return element_ && element_->is_string() ? element_->get_string().value_unsafe() : "";
  }

  ConnectSchema field(std::string_view name) const {
    const ConnectSchema fields = (*this)["fields"];
    if (!fields || !fields.element_->is_array()) return {strings_};
    for (const simdjson::dom::element one : simdjson::dom::array(*fields.element_)) {
      if (ConnectSchema(strings_, one)["field"].text() == name) return ConnectSchema(strings_, one);
    }
    return {strings_};
  }

 private:
  DecimalStrings strings_;
  std::optional<simdjson::dom::element> element_;
};

/// Names the node in what `fill` throws.
template <class Fill>
void fill_at(const JsonNode& node, Fill fill) {
  try {
    fill();
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }
}

std::optional<JsonNode> member_of(const JsonNode& node, std::string_view key) {
  simdjson::dom::element inner;
  if (node.element[key].get(inner) != simdjson::SUCCESS) return std::nullopt;
  return JsonNode{inner, &node, key};
}

Decimal connect_decimal(const JsonNode& node, const ConnectSchema& schema, const Shape& shape) {
  if (node.element.is_number()) return json_decimal(node);
  std::int64_t scale = shape.scale.value_or(0);
  std::string units;
  if (node.element.is_object()) {
    const auto places = member_of(node, "scale");
    const auto value = member_of(node, "value");
    if (!places || !value) mismatch(node, "a decimal");
    scale = json_signed(*places, -1000, 1000);
    units = json_base64(*value);
  } else if (schema.has_text_decimals()) {
    return json_decimal(node);
  } else if (const std::string_view written = json_string(node);
             written.size() % 4 != 0 || !from_base64(written)) {
    mismatch(node,
             fmt::format("a decimal in base64; for decimal.handling.mode=string, write {}",
                         worded("tine::debezium(...).with_text_decimals()", "decimals = 'text'")));
  } else if (parse_number(schema["parameters"]["scale"].text(), scale) || shape.scale) {
    units = json_base64(node);
  } else {
    json_refuse(
        node,
        fmt::format(
            fmt::runtime(worded(
                "a decimal in base64 does not say its scale; state the column's after the struct: "
                "template <> inline constexpr tine::Field tine::field<&STRUCT::{}>{{.scale = 2}}; "
                "or if it is plain digits, write tine::debezium(...).with_text_decimals()",
                "a decimal in base64 does not say its scale; declare {} with the column's, as in "
                "numeric(10, 2), or if it is plain digits, give the source decimals = 'text'")),
            shape.member));
  }
  Decimal number;
  fill_at(node, [&] { number = decimal_of(units, scale); });
  return number;
}

void read_connect_scalar(const JsonNode& node, const ConnectSchema& schema, const Shape& shape,
                         std::string& out) {
  const std::string_view name = schema["name"].text();
  if (shape.kind == ValueKind::decimal || name.ends_with("Decimal")) {
    const Decimal number = connect_decimal(node, schema, shape);
    fill_at(node, [&] { fill_decimal(shape, number, out); });
  } else if (shape.kind == ValueKind::boolean) {
    put_primitive(out, json_bool(node));
  } else if (shape.kind == ValueKind::integer) {
    put_signed(out, json_signed(node, shape.least, static_cast<std::int64_t>(shape.most)));
  } else if (shape.kind == ValueKind::unsigned_integer) {
    put_varint(out, json_unsigned(node, shape.most));
  } else if (shape.kind == ValueKind::real) {
    put_primitive(out, json_double(node, shape.is_float ? std::numeric_limits<float>::max()
                                                        : std::numeric_limits<double>::max()));
  } else if (shape.kind == ValueKind::binary || shape.kind == ValueKind::opaque ||
             schema["type"].text() == "bytes") {
    const std::string bytes = json_base64(node);
    fill_at(node, [&] { fill_bytes(shape, bytes, out); });
  } else if (node.element.is_string()) {
    const std::string_view written = json_string(node);
    fill_at(node, [&] { fill_text(shape, written, out); });
  } else if (node.element.is_int64()) {
    fill_at(node,
            [&] { fill_whole(shape, node.element.get_int64(), connect_counting(name), out); });
  } else {
    mismatch(node, type_text(shape));
  }
}

void read_connect(const JsonNode& node, const ConnectSchema& schema, const Shape& shape,
                  std::string& out);

void read_connect_struct(const JsonNode& node, const ConnectSchema& schema, const Shape& shape,
                         std::string& out) {
  if (!node.element.is_object()) mismatch(node, "an object");
  if (shape.is_closed && simdjson::dom::object(node.element).size() > shape.parts.size()) {
    json_refuse(node, fmt::format("it has more fields: {:.200}", simdjson::minify(node.element)));
  }
  for (const ShapePart& field : shape.parts) {
    std::optional<JsonNode> found = member_of(node, field.name);
    int best = found ? 3 : 0;
    const simdjson::dom::object object = node.element;
    for (auto entry = object.begin(); best < 2 && entry != object.end(); ++entry) {
      const int fit = fit_of_name(field, entry.key());
      if (fit > best) found = {entry.value(), &node, entry.key()};
      best = std::max(best, fit);
    }
    if (found) {
      read_connect(*found, schema.field(found->key), *field.shape, out);
    } else if (field.initial) {
      out += *field.initial;
    } else {
      json_refuse(node, missing_text(field));
    }
  }
}

/// A map is an object, or else an array of pairs.
void read_connect_items(const JsonNode& node, const ConnectSchema& schema, const Shape& shape,
                        std::string& out) {
  PendingCount count(out);
  std::size_t index = 0;
  const Shape& first = *shape.parts.front().shape;
  const Shape& last = *shape.parts.back().shape;
  if (shape.kind == ValueKind::map && node.element.is_object()) {
    for (const auto [key, value] : simdjson::dom::object(node.element)) {
      const JsonNode entry{value, &node, key, index++};
      const std::string_view name = json_key(entry);
      fill_at(entry, [&] { fill_map_key(first, name, out); });
      read_connect(entry, schema["values"], last, out);
    }
    return count.set(index);
  }
  if (!node.element.is_array()) mismatch(node, type_text(shape));
  for (const auto element : simdjson::dom::array(node.element)) {
    const JsonNode item{element, &node, {}, index++};
    if (shape.kind == ValueKind::list) {
      read_connect(item, schema["items"], first, out);
      continue;
    }
    if (!element.is_array() || element.get_array().value_unsafe().size() != 2)
      mismatch(item, "a key and a value");
    read_connect({element.at(0), &item, {}, 0}, schema["keys"], first, out);
    read_connect({element.at(1), &item, {}, 1}, schema["values"], last, out);
  }
  count.set(index);
}

void read_connect(const JsonNode& node, const ConnectSchema& schema, const Shape& shape,
                  std::string& out) {
  using enum ValueKind;
  const bool is_null = node.element.is_null();
  if (shape.kind == optional) {
    put_primitive(out, !is_null);
    if (!is_null) read_connect(node, schema, *shape.parts.front().shape, out);
  } else if (is_null) {
    json_refuse(node, "it is null; make the member a std::optional");
  } else if (shape.kind == structure) {
    read_connect_struct(node, schema, shape, out);
  } else if (shape.kind == list || shape.kind == map) {
    read_connect_items(node, schema, shape, out);
  } else {
    read_connect_scalar(node, schema, shape, out);
  }
}

}  // namespace

bool read_connect_json(JsonParser& parser, std::string_view text, const Shape& shape,
                       DecimalStrings strings, std::string& out) {
  struct Reading {
    const Shape& shape;
    DecimalStrings strings;
    std::string& out;
    bool has_value = false;
  } reading{shape, strings, out};
  const JsonRead read = [](const JsonNode& root, void* target) {
    auto& [wanted, decimals, encoded, has_value] = *static_cast<Reading*>(target);
    const auto schema = member_of(root, "schema");
    const auto payload = schema ? member_of(root, "payload") : std::nullopt;
    const JsonNode& value = payload ? *payload : root;
    has_value = !value.element.is_null();
    const bool has_schema = payload && schema->element.is_object();
    if (has_value)
      read_connect(value, {decimals, has_schema ? std::optional(schema->element) : std::nullopt},
                   wanted, encoded);
  };
  parser.parse(text, JsonParser::Writer::anyone, read, &reading);
  return reading.has_value;
}

}  // namespace tine::detail
