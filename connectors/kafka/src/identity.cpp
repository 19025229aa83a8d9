#include "identity.hpp"

#include <xxhash.h>

#include <algorithm>
#include <boost/endian/buffers.hpp>
#include <cstring>

#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

constexpr char kKind = 'K';
/// The second has the topic's id. It is written only where that is known.
constexpr char kVersionWithoutId = 1;
constexpr char kVersion = 2;
constexpr std::int64_t kNoAnchor = -1;

/// The start of a token. The topic's id may follow, and then the cluster's does.
struct Stored {
  char kind;
  char version;
  boost::endian::big_int64_buf_t offset;
  boost::endian::big_int64_buf_t timestamp;
  boost::endian::big_uint64_buf_t hash;
};
static_assert(sizeof(Stored) == 26);
using StoredId = std::array<boost::endian::big_int64_buf_t, 2>;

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
  const bool has_id = identity.topic != TopicId();
  Stored stored{.kind = kKind, .version = has_id ? kVersion : kVersionWithoutId};
  stored.offset = anchor.offset;
  stored.timestamp = anchor.timestamp;
  stored.hash = anchor.hash;
  StoredId id;
  std::ranges::copy(identity.topic, id.begin());
  std::string token;
  token.reserve(sizeof stored + sizeof id + identity.cluster.size());
  token.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  if (has_id) token.append(reinterpret_cast<const char*>(&id), sizeof id);
  return token.append(identity.cluster);
}

Identity from_token(std::string_view token) {
  if (token.empty()) return {};
  Stored stored{};
  std::memcpy(&stored, token.data(), std::min(sizeof stored, token.size()));
  if (stored.kind == kKind && static_cast<unsigned char>(stored.version) > kVersion) {
    throw Error("a saved Kafka position has a newer format; run the Tine that wrote it");
  }
  StoredId id{};
  const std::size_t id_size = stored.version == kVersion ? sizeof id : 0;
  if (stored.kind != kKind || stored.version < kVersionWithoutId ||
      token.size() < sizeof stored + id_size) {
    throw Error("a saved position is not Kafka's; bind the source to its former address");
  }
  std::memcpy(&id, token.data() + sizeof stored, id_size);
  Identity identity{.cluster = std::string(token.substr(sizeof stored + id_size)),
                    .topic = {id[0].value(), id[1].value()}};
  if (stored.offset.value() != kNoAnchor) {
    identity.anchor = {stored.offset.value(), stored.timestamp.value(), stored.hash.value()};
  }
  return identity;
}

}  // namespace tine::detail::kafka
