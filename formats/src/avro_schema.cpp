#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>

#include "avro_type.hpp"
#include "tine/detail/json_document.hpp"
#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

class AvroSchemaParser {
  using Kind = AvroType::Kind;
  using Logical = AvroType::Logical;
  using Element = simdjson::dom::element;

 public:
  const AvroType& parse(const SchemaText& schema) {
    for (const SchemaText& import : schema.imports) parse(import);
    if (schema.text.size() > kMaxAvroSchemaBytes) throw Error("it is over the limit of 4 MiB");
    JsonDocument document;
    Element root;
    if (const auto failure = document.parse(schema.text).get(root)) {
      throw Error(fmt::format("it is not JSON: {}", simdjson::error_message(failure)));
    }
    return type_of(root, "");
  }

 private:
  static std::string_view text_at(Element object, std::string_view key,
                                  std::string_view otherwise = {}) {
    std::string_view text;
    return object[key].get(text) == simdjson::SUCCESS ? text : otherwise;
  }

  template <class T>
  static T needed(Element object, std::string_view key) {
    T value;
    if (object[key].get(value) != simdjson::SUCCESS) {
      throw Error(fmt::format("{} lacks a sound \"{}\"", excerpt(simdjson::minify(object)), key));
    }
    return value;
  }

  /// A namespace is copied into each name inside it, and a field's name into each level of a path.
  static std::string bounded(std::string name) {
    constexpr std::size_t kMaxNameBytes = 1024;
    if (name.size() <= kMaxNameBytes) return name;
    throw Error(fmt::format("the name {} is longer than {} bytes", excerpt(name), kMaxNameBytes));
  }

  static std::string full_name(std::string_view space, std::string_view name) {
    const bool is_full = space.empty() || name.find('.') != std::string_view::npos;
    return is_full ? std::string(name) : fmt::format("{}.{}", space, name);
  }

  const AvroType& type_of(Element written, std::string_view space) {
    if (written.is_array()) return union_of(written, space);
    const Element type = written.is_object() ? needed<Element>(written, "type") : written;
    if (written.is_object() && !type.is_string()) return type_of(type, space);
    if (!type.is_string()) throw Error(excerpt(simdjson::minify(type)) + " is not a type");
    const std::string_view name = type;
    const auto kind =
        static_cast<Kind>(std::ranges::find(AvroType::kNames, name == "error" ? "record" : name) -
                          AvroType::kNames.begin());
    if (kind > (written.is_object() ? Kind::fixed : Kind::string)) return named(space, name);

    AvroType& made = all_.emplace_back(AvroType{kind});
    if (kind == Kind::record || kind == Kind::enumeration || kind == Kind::fixed) {
      made.name = bounded(full_name(text_at(written, "namespace", space),
                                    needed<std::string_view>(written, "name")));
      by_name_[made.name] = &made;
    }
    add_parts(made, written, space);
    if (written.is_object()) add_meaning(made, written);
    return made;
  }

  const AvroType& named(std::string_view space, std::string_view name) const {
    for (const std::string& candidate : {full_name(space, name), std::string(name)}) {
      if (const auto found = by_name_.find(candidate); found != by_name_.end())
        return *found->second;
    }
    throw Error(fmt::format("it uses the type {}, which it does not define", excerpt(name)));
  }

  const AvroType& union_of(simdjson::dom::array branches, std::string_view space) {
    AvroType& made = all_.emplace_back(AvroType{Kind::choice});
    for (const Element branch : branches) {
      made.parts.push_back({&type_of(branch, space)});
      if (made.parts.back().type->kind == Kind::choice) throw Error("a union holds a union");
    }
    return made;
  }

  void add_parts(AvroType& made, Element written, std::string_view space) {
    if (made.kind == Kind::record) {
      const std::size_t dot = made.name.rfind('.');
      const std::string inner = made.name.substr(0, dot == std::string::npos ? 0 : dot);
      for (const Element field : needed<simdjson::dom::array>(written, "fields")) {
        made.parts.push_back({&type_of(needed<Element>(field, "type"), inner),
                              bounded(std::string(needed<std::string_view>(field, "name")))});
      }
    } else if (made.kind == Kind::enumeration) {
      for (const Element symbol : needed<simdjson::dom::array>(written, "symbols")) {
        if (!symbol.is_string()) throw Error("an enum's symbol is not a string");
        made.symbols.emplace_back(symbol.get_string().value());
      }
    } else if (made.kind == Kind::array || made.kind == Kind::map) {
      made.parts = {
          {&type_of(needed<Element>(written, made.kind == Kind::map ? "values" : "items"), space)}};
    }
    made.size = made.kind == Kind::fixed     ? needed<std::uint64_t>(written, "size")
                : made.kind == Kind::float64 ? sizeof(double)
                : made.kind == Kind::float32 ? sizeof(float)
                                             : 1;
    made.takes_no_bytes = made.kind == Kind::null || made.size == 0 ||
                          (made.kind == Kind::record &&
                           std::ranges::all_of(made.parts, [](const AvroType::Part& field) {
                             return field.type->takes_no_bytes;
                           }));
  }

  /// A logical type that is unknown, or is on the wrong type, is ignored.
  static void add_meaning(AvroType& made, Element written) {
    const std::string_view logical = text_at(written, "logicalType");
    const std::string_view connect = text_at(written, "connect.name");
    const bool is_fixed = made.kind == Kind::fixed;
    if (logical == "decimal" && (is_fixed || made.kind == Kind::bytes)) {
      made.logical = Logical::decimal;
      if (written["scale"].error() == simdjson::SUCCESS)
        made.scale = needed<std::int64_t>(written, "scale");
    } else if (logical == "big-decimal" && made.kind == Kind::bytes) {
      made.logical = Logical::big_decimal;
    } else if (logical == "uuid" && is_fixed && made.size == 16) {
      made.logical = Logical::uuid;
    } else if (logical == "duration" && is_fixed && made.size == 12) {
      made.logical = Logical::duration;
    } else if (made.name == "io.debezium.data.VariableScaleDecimal" && made.parts.size() == 2 &&
               made.parts[0].type->kind == Kind::int32 && made.parts[1].type->kind == Kind::bytes) {
      made.logical = Logical::variable_decimal;
    }
    made.counting = logical == "date" ? Counting{Counting::What::days} : connect_counting(connect);
    for (const auto& [unit, per_second] :
         {std::pair("millis", 1'000), {"micros", 1'000'000}, {"nanos", 1'000'000'000}}) {
      if (logical == fmt::format("time-{}", unit))
        made.counting = {Counting::What::span, per_second};
      if (logical == fmt::format("timestamp-{}", unit) ||
          logical == fmt::format("local-timestamp-{}", unit)) {
        made.counting = {Counting::What::since_epoch, per_second};
      }
    }
  }

  std::deque<AvroType> all_;
  std::map<std::string, const AvroType*> by_name_;
};

}  // namespace

std::shared_ptr<const AvroType> parse_avro_schema(const SchemaText& schema) {
  const auto parser = std::make_shared<AvroSchemaParser>();
  try {
    return {parser, &parser->parse(schema)};
  } catch (const Error& error) {
    throw Error(fmt::format("the Avro schema is malformed: {}", error.what()));
  }
}

}  // namespace tine::detail
