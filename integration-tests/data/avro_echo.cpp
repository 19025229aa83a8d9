// Reads Avro into a type that is described at run time, and writes it again. Each line in is
// {"writer": SCHEMA, "reader": TYPE, "data": [HEX]}, and each out is {"schema": SCHEMA, "data":
// [HEX]}.
#include <boost/algorithm/hex.hpp>
#include <boost/json.hpp>
#include <iostream>

#include "tine/detail/avro_codec.hpp"
#include "tine/detail/avro_schema.hpp"

namespace {

namespace json = boost::json;
using namespace tine::detail;

std::string text_at(const json::value& object, const char* key) {
  return json::value_to<std::string>(object.at(key));
}

const Shape& shape_from(Shapes& all, const json::object& type,
                        std::map<std::string, const Shape*>& named) {
  if (type.contains("ref")) return *named.at(text_at(type, "ref"));
  const auto kind = std::ranges::find(kKinds, text_at(type, "kind"), &KindFacts::name);
  Shape& shape = add_shape(all, static_cast<ValueKind>(kind - kKinds.begin()));
  if (type.contains("name")) named[shape.name = text_at(type, "name")] = &shape;
  if (type.contains("scale")) shape.scale = type.at("scale").to_number<int>();
  if (shape.kind == ValueKind::duration) shape.micros_per_count = 1000;
  shape.is_float = type.contains("float");
  if (type.contains("symbols")) {
    for (const json::value& symbol : type.at("symbols").as_array()) {
      add_enumerator(shape, symbol.as_string(), 3 * std::ssize(shape.enumerators));
    }
  }
  if (!type.contains("parts")) return shape;
  for (const json::value& part : type.at("parts").as_array()) {
    const json::object& given = part.as_object();
    add_part(shape, shape_from(all, given, named));
    ShapePart& added = shape.parts.back();
    if (given.contains("field")) added.name = text_at(given, "field");
    if (given.contains("alias")) added.aliases = {text_at(given, "alias")};
    if (given.contains("initial"))
      added.initial = boost::algorithm::unhex(text_at(given, "initial"));
  }
  return shape;
}

json::value echo(const json::value& request) {
  std::map<std::string, const Shape*> named;
  const auto shape = make_shape([&](Shapes& all) -> const Shape& {
    return shape_from(all, request.at("reader").as_object(), named);
  });
  const std::string writer = json::serialize(request.at("writer"));
  const tine::RawHeader header{kAvroSchemaHeader, writer};
  AvroDecoder decoder(shape);
  json::array data;
  for (const json::value& hex : request.at("data").as_array()) {
    const std::string bytes = boost::algorithm::unhex(std::string(hex.as_string()));
    try {
      ByteReader value(decoder.decode(bytes, {.headers = {&header, 1}}));
      std::string again;
      write_avro(*shape, value, again);
      data.emplace_back(boost::algorithm::hex(again));
    } catch (const tine::Error& error) {
      data.push_back(json::object{{"error", error.what()}});
    }
  }
  return {{"schema", avro_schema_of(*shape).text}, {"data", data}};
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << echo(json::parse(line, {}, {.max_depth = 200})) << '\n';
  }
}
