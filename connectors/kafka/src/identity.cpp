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

std::uint64_t hash_of(std::string_view key, std::string_view value) {
  return XXH3_64bits_withSeed(value.data(), value.size(), XXH3_64bits(key.data(), key.size()));
}

}  // namespace

Anchor anchor_of(const rd_kafka_message_t& message) {
  return {message.offset, rd_kafka_message_timestamp(&message, nullptr),
          hash_of({static_cast<const char*>(message.key), message.key_len},
                  {static_cast<const char*>(message.payload), message.len})};
}

Anchor anchor_of(const RawRecord& record) {
  return {record.offset, record.timestamp ? record.timestamp->time_since_epoch().count() : -1,
          hash_of(record.key.value_or(""), record.value.value_or(""))};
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
  if (stored.kind == kKind && static_cast<unsigned char>(stored.version) > kVersion) {
    throw Error("a saved Kafka position has a newer format; run the Tine that wrote it");
  }
  if (stored.kind != kKind || stored.version != kVersion || token.size() < sizeof stored) {
    throw Error("a saved position is not Kafka's; bind the source to its former address");
  }
  Identity identity{.cluster = std::string(token.substr(sizeof stored))};
  if (stored.offset.value() != kNoAnchor) {
    identity.anchor = {stored.offset.value(), stored.timestamp.value(), stored.hash.value()};
  }
  return identity;
}

}  // namespace tine::detail::kafka
