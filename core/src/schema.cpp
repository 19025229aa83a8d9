#include "tine/detail/schema.hpp"

#include <algorithm>

#include "tine/detail/schema_rules.hpp"

namespace tine::detail {
namespace {

using enum Schema::Kind;

bool takes_no_bytes(const Schema& schema) {
  return (schema.kind == nothing || schema.kind == tuple || schema.kind == structure) &&
         std::ranges::all_of(schema.children, takes_no_bytes);
}

bool has_fitting_children(const Schema& schema) {
  const std::size_t count = schema.children.size();
  if (schema.kind == tuple || schema.kind == structure) return true;
  if (schema.kind == optional || schema.kind == list) return count == 1;
  return count == (schema.kind == map ? 2 : 0);
}

void decode_schema(ByteReader& in, Schema& schema, std::size_t depth) {
  constexpr std::size_t kMaxDepth = 128;
  if (depth > kMaxDepth) throw_damaged("a schema is nested too deeply");
  for_each_member<Schema>([&](auto member) {
    auto& part = schema.*member.pointer;
    if constexpr (std::same_as<decltype(part), std::vector<Schema>&>) {
      part.clear();
      for (std::uint64_t left = in.varint(); left > 0; --left) {
        decode_schema(in, part.emplace_back(), depth + 1);
      }
    } else {
      decode_value(in, part);
    }
  });
  if (schema.kind < nothing || schema.kind > structure || !has_fitting_children(schema)) {
    throw_damaged("a schema is of no known kind");
  }
}

}  // namespace

void decode_value(ByteReader& in, Schema& schema) { decode_schema(in, schema, 0); }

bool repeats_nothing(const Schema& schema) {
  return (schema.kind == list || schema.kind == map) &&
         std::ranges::all_of(schema.children, takes_no_bytes);
}

std::string to_string(const Schema& schema) {
  std::string inner;
  for (const Schema& child : schema.children) {
    if (!inner.empty()) inner += ", ";
    if (!child.field.empty()) inner += child.field + ": ";
    inner += to_string(child);
  }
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
