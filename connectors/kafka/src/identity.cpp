#include "identity.hpp"

#include <xxhash.h>

#include <boost/endian/buffers.hpp>
#include <cstring>

#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

constexpr char kKind = 'K';
constexpr char kVersion = 1;
constexpr std::int64_t kNoAnchor = -1;

/// The start of a token. The cluster id follows.
struct Stored {
  char kind;
  char version;
  boost::endian::big_int64_buf_t offset;
  boost::endian::big_int64_buf_t timestamp;
  boost::endian::big_uint64_buf_t hash;
};
static_assert(sizeof(Stored) == 26);

}  // namespace

Anchor anchor_of(const rd_kafka_message_t& message) {
  const auto key_hash = XXH3_64bits(message.key, message.key_len);
  return {message.offset, rd_kafka_message_timestamp(&message, nullptr),
          XXH3_64bits_withSeed(message.payload, message.len, key_hash)};
}

std::string to_token(const Identity& identity) {
  const auto anchor = identity.anchor.value_or(Anchor{.offset = kNoAnchor});
  Stored stored{.kind = kKind, .version = kVersion};
  stored.offset = anchor.offset;
  stored.timestamp = anchor.timestamp;
  stored.hash = anchor.hash;
  std::string token(sizeof stored + identity.cluster.size(), '\0');
  std::memcpy(token.data(), &stored, sizeof stored);
  identity.cluster.copy(token.data() + sizeof stored, identity.cluster.size());
  return token;
}

Identity from_token(std::string_view token) {
  if (token.empty()) return {};
  Stored stored{};
  std::memcpy(&stored, token.data(), std::min(sizeof stored, token.size()));
  if (stored.kind == kKind && stored.version > kVersion) {
    throw Error("a saved Kafka position has a newer format; run the Tine that wrote it");
  }
  if (stored.kind != kKind || token.size() < sizeof stored) {
    throw Error("a saved position is not Kafka's; bind the source to its former address");
  }
  Identity identity{.cluster = std::string(token.substr(sizeof stored))};
  if (stored.offset.value() != kNoAnchor) {
    identity.anchor = {stored.offset.value(), stored.timestamp.value(), stored.hash.value()};
  }
  return identity;
}

}  // namespace tine::detail::kafka
