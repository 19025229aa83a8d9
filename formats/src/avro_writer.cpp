#include <fmt/core.h>

#include <algorithm>
#include <boost/json.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <cmath>
#include <set>

#include "tine/detail/avro_codec.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

namespace json = boost::json;

bool has_text_keys(const Shape& map) { return map.parts.front().shape->kind == ValueKind::text; }

void put_avro_bytes(std::string& out, std::string_view bytes) {
  put_signed(out, std::ssize(bytes));
  out += bytes;
}

/// Big-endian, in two's complement, at the shape's scale.
std::string units_of(const Shape& shape, const Decimal& number) {
  const Decimal scaled = number.rounded(*shape.scale);
  if (scaled != number) {
    throw Error(fmt::format("{} has more than the {} places of the Avro field {}; round it",
                            number.to_string(), *shape.scale, shape.member));
  }
  std::string bytes;
  Decimal::Units rest = scaled.units();
  do {
    bytes.insert(bytes.begin(), static_cast<char>(rest));
    rest >>= 8;
  } while (rest != ((bytes.front() & 0x80) != 0 ? -1 : 0));
  return bytes;
}

std::int64_t whole_of(const Shape& shape, ByteReader& in) {
  if (shape.kind == ValueKind::unsigned_integer) {
    const std::uint64_t number = in.varint();
    if (number >= kSignBit)
      throw Error(fmt::format("{} in {} is too large for Avro's long", number, shape.member));
    return static_cast<std::int64_t>(number);
  }
  const std::int64_t number = in.signed_varint();
  if (shape.micros_per_count == 1) return number;
  return number / (shape.kind == ValueKind::duration ? shape.micros_per_count / 1000
                                                     : shape.micros_per_count);
}

std::size_t symbol_of(const Shape& shape, ByteReader& in) {
  const std::int64_t number = in.signed_varint();
  const auto found =
      std::ranges::find(shape.enumerators, number, &std::pair<std::string, std::int64_t>::second);
  if (found == shape.enumerators.end())
    throw Error(fmt::format("{} is no enumerator of {}", number, shape.name));
  return static_cast<std::size_t>(found - shape.enumerators.begin());
}

/// A default has each byte as a character.
json::value as_characters(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes)
    boost::nowide::utf::utf_traits<char>::encode(byte, std::back_inserter(text));
  return json::string(text);
}

/// Nothing where Avro has no default for the value: a union's must be of its first branch.
std::optional<json::value> default_of(const Shape& shape, ByteReader& in) {
  using enum ValueKind;
  switch (shape.kind) {
    case optional:
      if (in.byte() != 0) return std::nullopt;
      [[fallthrough]];
    case nothing:
      return json::value();
    case boolean:
      return json::value(in.byte() != 0);
    case real: {
      const auto number = in.raw<double>();
      return std::isfinite(number) ? std::optional(json::value(number)) : std::nullopt;
    }
    case text:
      return json::string(in.sized());
    case binary:
    case opaque:
      return as_characters(in.sized());
    case decimal:
      return as_characters(units_of(shape, read_value<Decimal>(in)));
    case choice:
      return in.varint() == 0 ? default_of(*shape.parts.front().shape, in) : std::nullopt;
    case list:
    case map:
      if (in.varint() != 0) return std::nullopt;
      return shape.kind == map && has_text_keys(shape) ? json::value(json::object())
                                                       : json::array();
    case tuple:
      return std::nullopt;
    case structure: {
      json::object fields;
      for (const ShapePart& field : shape.parts) {
        const auto value = default_of(*field.shape, in);
        if (!value) return std::nullopt;
        fields[field.name] = *value;
      }
      return fields;
    }
    default:
      if (shape.enumerators.empty()) return json::value(whole_of(shape, in));
      return json::string(shape.enumerators[symbol_of(shape, in)].first);
  }
}

class AvroSchemaWriter {
 public:
  json::value type_of(const Shape& shape, const std::string& name = {}) {
    using enum ValueKind;
    const auto logical = [](const char* type, const char* meaning) {
      return json::object{{"type", type}, {"logicalType", meaning}};
    };
    switch (shape.kind) {
      case nothing:
        return "null";
      case boolean:
        return "boolean";
      case real:
        return shape.is_float ? "float" : "double";
      case text:
        return "string";
      case binary:
      case opaque:
        return "bytes";
      case time:
        return logical("long", "timestamp-millis");
      case timestamp:
        return logical("long", "timestamp-micros");
      case date:
        return logical("int", "date");
      case decimal:
        return json::object{{"type", "bytes"},
                            {"logicalType", "decimal"},
                            {"precision", Decimal::kMaxDigits},
                            {"scale", scale_of(shape)}};
      case optional:
      case choice:
        return union_of(shape);
      case list:
        return json::object{{"type", "array"}, {"items", type_of(*shape.parts.front().shape)}};
      case map:
        if (has_text_keys(shape))
          return json::object{{"type", "map"}, {"values", type_of(*shape.parts.back().shape)}};
        return json::object{{"type", "array"}, {"items", record_of(shape, "Entry")}};
      case tuple:
      case structure:
        return record_of(shape, !name.empty() ? name : shape.kind == tuple ? "Tuple" : shape.name);
      default:
        if (!shape.enumerators.empty()) return enum_of(shape);
        return shape.most <= std::numeric_limits<std::int32_t>::max() ? "int" : "long";
    }
  }

 private:
  static int scale_of(const Shape& shape) {
    if (shape.scale && *shape.scale >= 0 && *shape.scale <= Decimal::kMaxDigits)
      return *shape.scale;
    throw Error(fmt::format(
        fmt::runtime(worded("an Avro decimal has a fixed scale, from 0 to 38; say which after the "
                            "struct: template <> "
                            "inline constexpr tine::Field tine::field<&STRUCT::{}>{{.scale = 2}};",
                            "an Avro decimal has a fixed scale; cast {} to a type that has one, "
                            "such as numeric(18, 2)")),
        shape.member));
  }

  static std::string_view checked(std::string_view name, bool has_dots = false) {
    bool begins = true;
    bool is_sound = true;
    for (const unsigned char letter : name) {
      is_sound &= std::isalpha(letter) != 0 || letter == '_' ||
                  (!begins && (std::isdigit(letter) != 0 || (has_dots && letter == '.')));
      begins = letter == '.';
    }
    if (!is_sound || begins)
      throw Error(fmt::format("{} cannot be a name in Avro, which takes letters, digits and _",
                              excerpt(name)));
    return name;
  }

  /// A name with no namespace cannot be referred to from inside one, so it takes that one.
  std::string new_name(std::string wanted) {
    checked(wanted, true);
    if (wanted.find('.') == std::string::npos) wanted = space_ + wanted;
    std::string name = wanted;
    for (int number = 2; !taken_.insert(name).second; ++number)
      name = fmt::format("{}{}", wanted, number);
    return name;
  }

  json::value record_of(const Shape& shape, const std::string& wanted) {
    if (const auto known = records_.find(&shape);
        known != records_.end() && can_name(known->second))
      return json::string(known->second);
    const std::string name = records_[&shape] = new_name(wanted);
    const std::string outer = std::exchange(space_, name.substr(0, name.rfind('.') + 1));
    json::array fields;
    for (const ShapePart& part : shape.parts) {
      const std::string own = shape.kind == ValueKind::structure ? part.name
                              : shape.kind == ValueKind::tuple   ? fmt::format("_{}", fields.size())
                              : fields.empty()                   ? "key"
                                                                 : "value";
      json::object field{{"name", checked(own)}, {"type", type_of(*part.shape)}};
      ByteReader initial(part.initial ? *part.initial : std::string_view());
      if (const auto value = part.initial ? default_of(*part.shape, initial) : std::nullopt)
        field["default"] = *value;
      if (!part.aliases.empty()) field["aliases"] = json::value_from(part.aliases);
      fields.push_back(std::move(field));
    }
    space_ = outer;
    return json::object{{"type", "record"}, {"name", name}, {"fields", std::move(fields)}};
  }

  bool can_name(const std::string& name) const {
    return space_.empty() || name.find('.') != std::string::npos;
  }

  json::value enum_of(const Shape& shape) {
    const auto [known, is_new] = enums_.try_emplace({shape.name, shape.enumerators});
    if (!is_new && can_name(known->second)) return json::string(known->second);
    json::array symbols;
    for (const auto& [symbol, number] : shape.enumerators) symbols.emplace_back(symbol);
    json::object type{{"type", "enum"},
                      {"name", known->second = new_name(shape.name)},
                      {"symbols", std::move(symbols)}};
    if (shape.fallback) {
      ByteReader in(*shape.fallback);
      type["default"] = shape.enumerators[symbol_of(shape, in)].first;
    }
    return type;
  }

  json::value union_of(const Shape& shape) {
    json::array branches;
    const Shape* choices = &shape;
    if (shape.kind == ValueKind::optional) {
      branches.emplace_back("null");
      if (shape.parts.front().shape->kind == ValueKind::choice) choices = shape.parts.front().shape;
    }
    for (const ShapePart& part : choices->parts) branches.push_back(type_of(*part.shape));
    std::set<std::string> kinds;
    for (const json::value& branch : branches) {
      const json::object* const object = branch.if_object();
      const json::value& kind =
          object == nullptr ? branch : object->at(object->contains("name") ? "name" : "type");
      if (kind.is_array() || !kinds.insert(json::serialize(kind)).second) {
        throw Error(fmt::format(
            "Avro has no union {}, since its branches must be of different types, and no unions",
            excerpt(json::serialize(branches))));
      }
    }
    return branches;
  }

  /// With its dot.
  std::string space_;
  std::set<std::string> taken_;
  std::map<const Shape*, std::string> records_;
  std::map<std::pair<std::string, decltype(Shape::enumerators)>, std::string> enums_;
};

void write_items(const Shape& shape, ByteReader& in, std::string& out) {
  const auto count = static_cast<std::int64_t>(in.varint());
  if (count > 0) put_signed(out, count);
  for (std::int64_t left = count; left > 0; --left) {
    for (const ShapePart& part : shape.parts) write_avro(*part.shape, in, out);
  }
  put_signed(out, 0);
}

/// `first` is the index of the variant's first branch in its union.
void write_choice(const Shape& shape, std::int64_t first, ByteReader& in, std::string& out) {
  const std::size_t index = read_choice(in, shape.parts.size());
  put_signed(out, first + static_cast<std::int64_t>(index));
  write_avro(*shape.parts[index].shape, in, out);
}

}  // namespace

SchemaText avro_schema_of(const Shape& shape, const std::string& name) {
  return {SchemaText::Type::avro, json::serialize(AvroSchemaWriter().type_of(shape, name)),
          name.empty() ? shape.name : name};
}

void write_avro_text(std::string_view text, std::string& out) {
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; }))
    require_utf8(text);
  put_avro_bytes(out, text);
}

void write_avro(const Shape& shape, ByteReader& in, std::string& out) {
  using enum ValueKind;
  switch (shape.kind) {
    case boolean:
      return put_raw(out, in.byte());
    case real:
      return shape.is_float ? put_raw(out, static_cast<float>(in.raw<double>()))
                            : put_raw(out, in.raw<double>());
    case text:
      return write_avro_text(in.sized(), out);
    case binary:
    case opaque:
      return put_avro_bytes(out, in.sized());
    case decimal:
      return put_avro_bytes(out, units_of(shape, read_value<Decimal>(in)));
    case optional: {
      const Shape& inner = *shape.parts.front().shape;
      if (in.byte() == 0) return put_signed(out, 0);
      if (inner.kind == choice) return write_choice(inner, 1, in, out);
      put_signed(out, 1);
      return write_avro(inner, in, out);
    }
    case choice:
      return write_choice(shape, 0, in, out);
    case list:
    case map:
      return write_items(shape, in, out);
    case nothing:
    case tuple:
    case structure:
      for (const ShapePart& part : shape.parts) write_avro(*part.shape, in, out);
      return;
    default:
      put_signed(out, shape.enumerators.empty() ? whole_of(shape, in)
                                                : static_cast<std::int64_t>(symbol_of(shape, in)));
  }
}

}  // namespace tine::detail
