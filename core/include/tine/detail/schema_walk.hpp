#pragma once

#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema.hpp"

// Reads encoded values and keys by their schema alone.
namespace tine::detail {

/// Calls `visit` with the zero of the type that a scalar of this kind is stored as.
template <class Visit>
void with_primitive(ValueKind kind, Visit visit) {
  switch (primitive_of(kind)) {
    case Primitive::boolean:
      return visit(false);
    case Primitive::signed_integer:
      return visit(std::int64_t{0});
    case Primitive::unsigned_integer:
      return visit(std::uint64_t{0});
    case Primitive::real:
      return visit(0.0);
    case Primitive::bytes:
      return visit(std::string_view());
    case Primitive::decimal:
      return visit(Decimal());
    case Primitive::parts:
      break;
  }
  throw_damaged("a schema is of no known kind");
}

inline bool is_scalar(const Schema& schema) {
  return primitive_of(schema.kind) != Primitive::parts;
}

/// Whether it is an optional, list or map.
inline bool repeats(const Schema& schema) {
  return schema.kind == ValueKind::optional || schema.kind == ValueKind::list ||
         schema.kind == ValueKind::map;
}

/// Whether it is a list or map whose elements take no bytes, so that nothing bounds their count.
/// Only a state's `hidden` may have one: a window's, if its aggregator hides nothing.
bool repeats_nothing(const Schema& schema);

/// How many elements of an optional, list or map follow, for a caller that visits each.
inline std::uint64_t read_count(const Schema& schema, ByteReader& in) {
  if (schema.kind == ValueKind::optional) return in.byte() != 0 ? 1 : 0;
  if (repeats_nothing(schema)) throw_damaged("a list's elements hold no data");
  return in.varint();
}

/// Moves past one value, and returns its bytes.
std::string_view take_value(const Schema& schema, ByteReader& in);

/// Reads one value, and appends it as a key.
void put_value_as_key(const Schema& schema, ByteReader& in, std::string& out, bool last = true);

/// Moves past a part of a key that is not its last.
void skip_key(const Schema& schema, ByteReader& in);

/// A whole key, encoded so that more may follow it.
std::string key_as_prefix(const Schema& schema, std::string_view key);
/// The way back: reads such a prefix, and returns the whole key.
std::string read_key_prefix(const Schema& schema, ByteReader& in);

/// The bytes of the first `fields` fields of an encoded tuple or struct key. All of it if 0.
std::string_view key_prefix(const Schema& schema, std::uint32_t fields, std::string_view key);

}  // namespace tine::detail
