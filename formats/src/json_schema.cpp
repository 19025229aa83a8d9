// The JSON Schema of what write_json writes.
#include <boost/json.hpp>
#include <map>

#include "tine/formats/json.hpp"

namespace tine::detail {
namespace {

class JsonSchemaWriter {
  using Object = boost::json::object;
  using Array = boost::json::array;

 public:
  explicit JsonSchemaWriter(const Shape& root) : open_{{&root, "#"}} {}

  Object type_of(const Shape& shape, bool is_root = false) {
    using enum ValueKind;
    const auto string = [](const char* key, const char* value) {
      return Object{{"type", "string"}, {key, value}};
    };
    switch (shape.kind) {
      case nothing:
        return {{"type", "null"}};
      case boolean:
        return {{"type", "boolean"}};
      case real:
        return {{"anyOf", Array{Object{{"type", "number"}},
                                Object{{"enum", Array{"NaN", "Infinity", "-Infinity"}}}}}};
      case text:
        return {{"type", "string"}};
      case binary:
      case opaque:
        return string("contentEncoding", "base64");
      case decimal:
        return string("pattern", R"(^-?[0-9]+(\.[0-9]+)?$)");
      case date:
        return string("format", "date");
      case timestamp:
        return string("format", "date-time");
      case optional:
      case choice: {
        Array choices = parts_of(shape);
        if (shape.kind == optional) choices.insert(choices.begin(), Object{{"type", "null"}});
        return {{shape.kind == optional && shape.parts.front().shape->kind != optional ? "oneOf"
                                                                                       : "anyOf",
                 choices}};
      }
      case list:
        return {{"type", "array"}, {"items", type_of(*shape.parts.front().shape)}};
      case tuple:
        return {{"type", "array"}, {"items", parts_of(shape)}};
      case map:
        return map_of(shape);
      case structure:
        return is_root ? struct_of(shape) : inner_struct(shape);
      default:
        if (shape.kind == time && shape.unit) return string("format", "date-time");
        if (shape.enumerators.empty()) return {{"type", "integer"}};
        Array names;
        for (const auto& [name, number] : shape.enumerators) names.emplace_back(name);
        return {{"type", "string"}, {"enum", names}};
    }
  }

  /// The structs that hold themselves.
  Object definitions;

 private:
  Array parts_of(const Shape& shape) {
    Array parts;
    for (const ShapePart& part : shape.parts) parts.push_back(type_of(*part.shape));
    return parts;
  }

  Object map_of(const Shape& shape) {
    const ValueKind key = shape.parts.front().shape->kind;
    if (key == ValueKind::text || key == ValueKind::integer || key == ValueKind::unsigned_integer) {
      return {{"type", "object"}, {"additionalProperties", type_of(*shape.parts.back().shape)}};
    }
    return {{"type", "array"}, {"items", Object{{"type", "array"}, {"items", parts_of(shape)}}}};
  }

  Object inner_struct(const Shape& shape) {
    const auto [place, is_new] = open_.try_emplace(&shape);
    std::string& reference = place->second;
    if (is_new) {
      Object type = struct_of(shape);
      if (reference.empty()) {
        open_.erase(place);
        return type;
      }
      definitions[reference.substr(reference.rfind('/') + 1)] = std::move(type);
    } else if (reference.empty()) {
      reference = "#/definitions/" + shape.name + std::to_string(++references_);
    }
    return {{"$ref", reference}};
  }

  /// It is closed, so that a registry lets a later version add an optional field.
  Object struct_of(const Shape& shape) {
    Object properties;
    Array required;
    for (const ShapePart& field : shape.parts) {
      properties[field.name] = type_of(*field.shape);
      if (!field.initial) required.emplace_back(field.name);
    }
    return {{"type", "object"},
            {"properties", properties},
            {"required", required},
            {"additionalProperties", false}};
  }

  /// The structs that are being written, each with its reference once one is needed.
  std::map<const Shape*, std::string> open_;
  int references_ = 0;
};

}  // namespace

SchemaText json_schema_of(const Shape& shape, const std::string& name) {
  JsonSchemaWriter writer(shape);
  const std::string title = name.empty() ? shape.name : name;
  boost::json::object schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                             {"title", title}};
  for (const auto& entry : writer.type_of(shape, true)) schema.insert(entry);
  if (!writer.definitions.empty()) schema["definitions"] = writer.definitions;
  return {SchemaText::Type::json, boost::json::serialize(schema), title};
}

}  // namespace tine::detail
