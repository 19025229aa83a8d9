#include "tine/detail/schema.hpp"

namespace tine::detail {

std::string to_string(const Schema& schema) {
  std::string inner;
  for (const Schema& child : schema.children) {
    if (!inner.empty()) inner += ", ";
    if (!child.field.empty()) inner += child.field + ": ";
    inner += to_string(child);
  }
  using enum Schema::Kind;
  switch (schema.kind) {
    case nothing:
      return "nothing";
    case boolean:
      return "bool";
    case integer:
      return "int";
    case unsigned_integer:
      return "unsigned";
    case real:
      return "double";
    case text:
      return "string";
    case time:
      return "time";
    case duration:
      return "duration";
    case enumeration:
      return "enum";
    case opaque:
      return "codec " + schema.codec;
    case optional:
      return "optional<" + inner + ">";
    case list:
      return "list<" + inner + ">";
    case map:
      return "map<" + inner + ">";
    case tuple:
      return "(" + inner + ")";
    case structure:
      return "{" + inner + "}";
  }
  throw_damaged("a schema is of no known kind");
}

}  // namespace tine::detail
