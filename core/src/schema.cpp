#include "tine/detail/schema.hpp"

namespace tine::detail {
namespace {

using enum Schema::Kind;

bool has_fitting_children(const Schema& schema) {
  const std::size_t count = schema.children.size();
  if (schema.kind == tuple || schema.kind == structure) return true;
  if (schema.kind == choice) return count > 0;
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
  if (static_cast<std::size_t>(schema.kind) >= kKinds.size() || !has_fitting_children(schema)) {
    throw_damaged("a schema is of no known kind");
  }
}

}  // namespace

void decode_value(ByteReader& in, Schema& schema) { decode_schema(in, schema, 0); }

std::string to_string(const Schema& schema) {
  std::string inner;
  for (const Schema& child : schema.children) {
    if (!inner.empty()) inner += ", ";
    if (!child.field.empty()) inner += child.field + ": ";
    inner += to_string(child);
  }
  const KindFacts& facts = kKinds.at(static_cast<std::size_t>(schema.kind));
  if (schema.kind == opaque) inner = schema.codec;
  if (schema.children.empty() && schema.kind != opaque && schema.kind != integer &&
      !schema.codec.empty())
    inner = " (" + schema.codec + ")";
  return std::string(facts.name).append(inner).append(facts.closing);
}

Schema& add_child(Schema& parent, std::string_view field) {
  return parent.children.emplace_back(Schema{.field = std::string(field)});
}

void add_enumerator(Schema& schema, std::string_view name, std::int64_t number) {
  schema.enumerators.emplace_back(name, number);
}

Schema described(Describe describe) {
  Schema schema;
  describe(schema);
  return schema;
}

}  // namespace tine::detail
