#include "tine/detail/schema_walk.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

bool takes_no_bytes(const Schema& schema) {
  return !is_scalar(schema) && !repeats(schema) && schema.kind != ValueKind::choice &&
         std::ranges::all_of(schema.children, takes_no_bytes);
}

/// Moves to the bytes at the end of a key, whose encoding depends on whether more follows. If it
/// ends in none, this moves past the key and returns false.
bool seek_last_bytes(const Schema& schema, ByteReader& in) {
  if (primitive_of(schema.kind) == Primitive::bytes) return true;
  if (schema.kind == ValueKind::optional)
    return in.byte() != 0 && seek_last_bytes(schema.children.front(), in);
  if (repeats(schema) || schema.children.empty()) {
    skip_key(schema, in);
    return false;
  }
  for (std::size_t at = 0; at + 1 < schema.children.size(); ++at) skip_key(schema.children[at], in);
  return seek_last_bytes(schema.children.back(), in);
}

std::string recoded_key(const Schema& schema, ByteReader& in, bool was_last) {
  const std::string_view start = in.rest();
  const bool ends_in_bytes = seek_last_bytes(schema, in);
  std::string key(start.substr(0, start.size() - in.rest().size()));
  if (ends_in_bytes) put_key_text(key, read_key_text(in, was_last), !was_last);
  return key;
}

}  // namespace

bool repeats_nothing(const Schema& schema) {
  return (schema.kind == ValueKind::list || schema.kind == ValueKind::map) &&
         std::ranges::all_of(schema.children, takes_no_bytes);
}

std::string_view take_value(const Schema& schema, ByteReader& in) {
  const std::string_view start = in.rest();
  if (is_scalar(schema)) {
    with_primitive(schema.kind, [&](auto stored) { read_primitive(in, stored); });
  } else if (schema.kind == ValueKind::choice) {
    take_value(schema.children[read_choice(in, schema.children.size())], in);
  } else if (repeats_nothing(schema)) {
    in.varint();
  } else {
    for (std::uint64_t left = repeats(schema) ? read_count(schema, in) : 1; left > 0; --left) {
      for (const Schema& child : schema.children) take_value(child, in);
    }
  }
  return start.substr(0, start.size() - in.rest().size());
}

void put_value_as_key(const Schema& schema, ByteReader& in, std::string& out, bool last) {
  if (is_scalar(schema)) {
    return with_primitive(schema.kind, [&](auto stored) {
      read_primitive(in, stored);
      put_key_primitive(out, stored, last);
    });
  }
  const bool is_list = schema.kind == ValueKind::list;
  const std::uint64_t count = repeats(schema) ? read_count(schema, in) : 1;
  for (std::uint64_t left = count; left > 0; --left) {
    if (repeats(schema)) put_primitive(out, true);
    for (const Schema& child : schema.children) {
      put_value_as_key(child, in, out, last && !is_list && &child == &schema.children.back());
    }
  }
  if (is_list || count == 0) put_primitive(out, false);
}

void skip_key(const Schema& schema, ByteReader& in) {
  if (is_scalar(schema)) {
    with_primitive(schema.kind, [&](auto zero) { read_key_primitive(in, false, zero); });
  } else if (schema.kind == ValueKind::optional) {
    if (in.byte() != 0) skip_key(schema.children.at(0), in);
  } else if (repeats(schema)) {
    while (in.byte() != 0) skip_key(schema.children.at(0), in);
  } else {
    for (const Schema& child : schema.children) skip_key(child, in);
  }
}

std::string key_as_prefix(const Schema& schema, std::string_view key) {
  ByteReader in(key);
  return recoded_key(schema, in, true);
}

std::string read_key_prefix(const Schema& schema, ByteReader& in) {
  return recoded_key(schema, in, false);
}

std::string_view key_prefix(const Schema& schema, std::uint32_t fields, std::string_view key) {
  if (fields == 0 || fields >= schema.children.size()) return key;
  ByteReader in(key);
  for (std::uint32_t field = 0; field < fields; ++field) skip_key(schema.children[field], in);
  return key.substr(0, key.size() - in.rest().size());
}

}  // namespace tine::detail
