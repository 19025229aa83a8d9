#pragma once

#include "tine/detail/schema.hpp"

// What keeps the work of walking a stored value in proportion to its bytes.
namespace tine::detail {

/// Whether it is a list or map whose elements take no bytes, so that nothing bounds their count.
/// Only a state's `hidden` may have one: a window's, if its aggregator hides nothing.
bool repeats_nothing(const Schema& schema);

/// How many elements of an optional, list or map follow, for a caller that visits each.
inline std::uint64_t read_count(const Schema& schema, ByteReader& in) {
  if (schema.kind == Schema::Kind::optional) return in.byte() != 0 ? 1 : 0;
  if (repeats_nothing(schema)) throw_damaged("a list's elements hold no data");
  return in.varint();
}

}  // namespace tine::detail
