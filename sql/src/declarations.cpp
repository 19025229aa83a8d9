#include "tine/sql/declarations.hpp"

#include <fmt/core.h>

#include "tine/detail/parse_number.hpp"

namespace tine::sql {
namespace {

/// The numbers in a type's parentheses.
std::vector<int> modifiers_of(const Node& type_name) {
  std::vector<int> numbers;
  for (const Node& modifier : type_name["typmods"]) {
    if (!parse_number(modifier["ival"].text, numbers.emplace_back()))
      modifier.fail("expected a whole number");
  }
  return numbers;
}

Type built_in_type(Kind kind, const Node& type_name) {
  Type type{kind};
  const std::vector<int> numbers = modifiers_of(type_name);
  if (numbers.empty()) return type;
  if (kind == Kind::numeric && numbers.size() <= 2) {
    type.length = numbers[0];
    type.scale = numbers.size() > 1 ? numbers[1] : 0;
    if (numbers[0] < 1 || numbers[0] > Decimal::kMaxDigits || type.scale < 0 ||
        type.scale > type.length)
      type_name.fail("a numeric has from 1 to 38 digits, and at most so many places");
  } else if (kind == Kind::text && numbers.size() == 1 && numbers[0] > 0) {
    type.length = numbers[0];
  } else if (kind < Kind::timestamp || kind > Kind::time || numbers != std::vector{6}) {
    type_name.fail(fmt::format("write {} without a precision or fields", name_of(type)));
  }
  return type;
}

}  // namespace

std::vector<std::string> Declarations::names() const {
  std::vector<std::string> all;
  for (const auto& [name, input] : inputs) all.push_back(name);
  for (const auto& [name, view] : views) all.push_back(name);
  return all;
}

Type Declarations::type_of(const Node& type_name) const {
  type_name.allow_only({"names", "typmods", "typemod", "arrayBounds"});
  const std::string& name = type_name["names"].last_word();
  Type type;
  if (const auto declared = types.find(name); declared != types.end()) {
    type_name.allow_only({"names", "typemod", "arrayBounds"});
    type = declared->second;
  } else if (const auto kind = kind_named(name)) {
    type = built_in_type(*kind, type_name);
  } else if (name == "uuid" || name == "bpchar" || name == "string") {
    type_name.fail(
        fmt::format("there is no type {}; write text", name == "bpchar" ? "char" : name));
  } else {
    std::vector<std::string> known{"int", "bytea"};
    for (int at = 1; at < static_cast<int>(Kind::array); ++at)
      known.push_back(name_of(Type{static_cast<Kind>(at)}));
    for (const auto& [own, record] : types) known.push_back(own);
    type_name.fail(
        fmt::format("there is no type \"{}\"{}", name,
                    name == "double" ? "; write double precision" : suggestion(name, known)));
  }
  for (std::size_t left = type_name["arrayBounds"].size(); left > 0; --left)
    type = placed(type_name.place, [&] { return array_of(type); });
  return type;
}

}  // namespace tine::sql
