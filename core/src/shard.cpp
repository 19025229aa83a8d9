#include "tine/detail/shard.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tine/detail/key_codec.hpp"

namespace tine::detail {

void skip_key(const Schema& schema, ByteReader& in) {
  using enum Schema::Kind;
  switch (schema.kind) {
    case boolean:
      in.byte();
      break;
    case text:
    case opaque:
      read_key_text(in, false);
      break;
    case optional:
      if (in.byte() != 0) skip_key(schema.children.at(0), in);
      break;
    case list:
      while (in.byte() != 0) skip_key(schema.children.at(0), in);
      break;
    case nothing:
    case tuple:
    case structure:
      for (const Schema& child : schema.children) skip_key(child, in);
      break;
    default:
      in.ordered();
  }
}

std::uint64_t stable_hash(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string_view key_prefix(const Schema& schema, std::uint32_t fields, std::string_view key) {
  if (fields == 0 || fields >= schema.children.size()) return key;
  ByteReader in(key);
  for (std::uint32_t field = 0; field < fields; ++field) skip_key(schema.children[field], in);
  return key.substr(0, key.size() - in.rest().size());
}

}  // namespace tine::detail
