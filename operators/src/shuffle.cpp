#include "tine/detail/shuffle.hpp"

#include <algorithm>
#include <array>

#include "tine/detail/schema_json.hpp"
#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

/// Followed by the Meta if there is one, the key and the payload. It is never stored.
struct [[gnu::packed]] Envelope {
  std::uint64_t hash;
  std::uint32_t key_size;
  std::uint32_t payload_size;
  Shard shard;
  std::uint8_t port;
  std::uint8_t has_meta;
};

constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
/// Few enough that their rows are still in the processor's cache when they are used.
constexpr std::size_t kMessagesPerChunk = 128;

[[gnu::always_inline]] inline void read_message(ByteReader& in, Message& message) {
  __builtin_prefetch(in.rest().data() + 1024);
  const auto envelope = in.raw<Envelope>();
  message.meta = envelope.has_meta != 0 ? in.raw<Meta>() : kNoOrigin;
  message.key = {in.take(envelope.key_size), envelope.hash, envelope.shard};
  message.payload = in.take(envelope.payload_size);
  message.port = envelope.port;
}

void check_from_peer(std::string_view sent, std::uint32_t shards, std::size_t ports) {
  Message message;
  for (ByteReader in(sent); !in.done();) {
    read_message(in, message);
    if (message.key.shard >= shards || message.port >= ports) {
      throw_damaged("a peer shuffled a malformed message");
    }
  }
}

}  // namespace

RowKey Shuffling::hashed(std::string_view key, const StateSpec* state) const {
  const std::uint64_t hash = stable_hash(key);
  const std::uint64_t placing = state == nullptr || state->shard_fields == 0
                                    ? hash
                                    : stable_hash(key_prefix(state->key, state->shard_fields, key));
  return {key, hash, shard_of_hash(placing, context().shards)};
}

void Shuffling::send_to(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port,
                        std::string_view payload) {
  if (key.key.size() > kMaxBytes || payload.size() > kMaxBytes) {
    throw Error("a key or value to shuffle is over the limit of 1 GiB");
  }
  const Envelope envelope{key.hash,
                          static_cast<std::uint32_t>(key.key.size()),
                          static_cast<std::uint32_t>(payload.size()),
                          key.shard,
                          static_cast<std::uint8_t>(port),
                          static_cast<std::uint8_t>(meta != nullptr)};
  Buffer& out = outgoing_[thread];
  char* at = out.room(sizeof envelope + sizeof(Meta) + key.key.size() + payload.size());
  std::memcpy(at, &envelope, sizeof envelope);
  at += sizeof envelope;
  if (meta != nullptr) {
    std::memcpy(at, meta, sizeof *meta);
    at += sizeof *meta;
  }
  out.end_at(write_bytes(write_bytes(at, key.key), payload));
}

void Shuffling::send_by_key(const KeyedInput& input, Chunk chunk, std::size_t port,
                            const StateSpec* state) {
  encode_each(input, chunk, [&](std::string_view bytes, std::string_view value, const Meta* meta) {
    const RowKey key = hashed(bytes, state);
    send_to(owner(key.shard), key, meta, port, value);
  });
}

void Shuffling::receive(bool in_order, const std::function<void(std::span<const Message>)>& visit) {
  struct Place {
    std::uint32_t partition;
    std::int64_t offset;
    std::string_view bytes;
  };
  std::vector<Place> places;
  Message message;
  for (std::size_t from = 0; from < context().threads; ++from) {
    const std::string_view sent = context().incoming(node_id(), from);
    if (!context().is_local(from)) check_from_peer(sent, context().shards, node().inputs.size());
    if (!in_order) places.push_back({0, 0, sent});
    for (ByteReader in(sent); in_order && !in.done();) {
      const std::string_view rest = in.rest();
      read_message(in, message);
      const Meta& meta = message.meta;
      const std::string_view bytes = rest.substr(0, rest.size() - in.rest().size());
      if (meta.early) {
        places.push_back({0, -1, bytes});
      } else if (meta.recalled || meta.partition == kNoPartition) {
        places.push_back({kNoPartition, 0, bytes});
      } else {
        places.push_back({meta.partition, meta.offset, bytes});
      }
    }
  }
  const auto origin = [](const Place& place) { return std::pair(place.partition, place.offset); };
  if (!std::ranges::is_sorted(places, {}, origin)) std::ranges::stable_sort(places, {}, origin);

  std::array<Message, kMessagesPerChunk> messages;
  std::size_t count = 0;
  for (const Place& place : places) {
    for (ByteReader in(place.bytes); !in.done();) {
      read_message(in, messages[count++]);
      if (count == messages.size()) visit({messages.data(), std::exchange(count, 0)});
    }
  }
  if (count > 0) visit({messages.data(), count});
}

std::span<const RowKey> Shuffling::keys_of(std::span<const Message> messages) {
  row_keys_.clear();
  for (const Message& message : messages) row_keys_.push_back(message.key);
  return row_keys_;
}

void Shuffling::receive_with_rows(
    bool in_order, RowCache& cache,
    const std::function<void(std::span<const Message>, std::span<Row* const>)>& visit) {
  if (cache.misses_often()) {
    receive(false, [&](std::span<const Message> messages) { cache.foresee(keys_of(messages)); });
    cache.read_foreseen([this] { check_wanted(); });
  }
  receive(in_order, [&](std::span<const Message> messages) {
    check_wanted();
    rows_.resize(messages.size());
    cache.load(keys_of(messages), rows_.data());
    visit(messages, rows_);
  });
}

bool Shuffling::diverts_held(const Meta& origin, const Own<Picking>& value,
                             std::string_view payload, bool had_begun) const {
  if (!context().is_diverted(origin)) return false;
  std::string shown;
  value_to_json(schema_picked_by(value), payload, shown);
  context().divert_held(origin, shown, had_begun);
  return true;
}

Schema schema_picked_by(const Own<Picking>& picking) {
  Schema schema;
  if (picking) picking->describe(schema);
  return schema;
}

}  // namespace tine::detail
