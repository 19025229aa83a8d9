#include "tine/detail/shuffle.hpp"

#include <algorithm>
#include <array>
#include <numeric>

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

/// Few enough that their rows are still in the processor's cache when they are used.
constexpr std::size_t kMessagesPerChunk = 128;

constexpr std::size_t kMessagesAhead = 16;

void prefetch_after(const ByteReader& in) { __builtin_prefetch(in.rest().data() + 1024); }

[[gnu::always_inline]] inline void read_message(ByteReader& in, Message& message) {
  const auto envelope = in.raw<Envelope>();
  message.meta = envelope.has_meta != 0 ? in.raw<Meta>() : kNoOrigin;
  message.key = {in.take(envelope.key_size), envelope.hash, envelope.shard};
  message.payload = in.take(envelope.payload_size);
  message.port = envelope.port;
}

/// Calls `visit(message, its bytes)`.
template <class Visit>
void for_each_message(std::span<const std::string_view> sent, Visit visit) {
  Message message;
  for (const std::string_view bytes : sent) {
    for (ByteReader in(bytes); !in.done();) {
      const char* const start = in.rest().data();
      prefetch_after(in);
      read_message(in, message);
      visit(message, std::string_view(start, in.rest().data()));
    }
  }
}

void check_from_peer(std::string_view sent, std::uint32_t shards, std::size_t ports) {
  for_each_message({&sent, 1}, [&](const Message& message, std::string_view /*bytes*/) {
    if (message.key.shard >= shards || message.port >= ports) {
      throw_damaged("a peer shuffled a malformed message");
    }
  });
}

std::vector<std::string_view> split_by_origin(std::span<const std::string_view> sent) {
  struct Place {
    std::pair<std::uint32_t, std::int64_t> origin;
    std::string_view bytes;
  };
  std::vector<Place> places;
  for_each_message(sent, [&](const Message& message, std::string_view bytes) {
    const Meta& meta = message.meta;
    if (meta.early) {
      places.push_back({{0, -1}, bytes});
    } else if (meta.recalled || meta.partition == kNoPartition) {
      places.push_back({{kNoPartition, 0}, bytes});
    } else {
      places.push_back({{meta.partition, meta.offset}, bytes});
    }
  });
  if (!std::ranges::is_sorted(places, {}, &Place::origin))
    std::ranges::stable_sort(places, {}, &Place::origin);
  // Messages that were sent in this order stay in one piece.
  std::vector<std::string_view> sorted;
  for (const auto& [origin, bytes] : places) {
    if (!sorted.empty() && sorted.back().end() == bytes.begin()) {
      sorted.back() = {sorted.back().begin(), bytes.end()};
    } else {
      sorted.push_back(bytes);
    }
  }
  return sorted;
}

std::vector<std::string_view> split_by_shard(std::span<const std::string_view> sent,
                                             std::uint32_t shards) {
  std::vector<std::size_t> starts(shards + 1);
  for_each_message(sent, [&](const Message& message, std::string_view /*bytes*/) {
    ++starts[message.key.shard + 1];
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::string_view> sorted(starts.back());
  for_each_message(sent, [&](const Message& message, std::string_view bytes) {
    sorted[starts[message.key.shard]++] = bytes;
  });
  return sorted;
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
  if (std::max(key.key.size(), payload.size()) > kMaxKeyOrValueBytes) {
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
  out.end_at(write_bytes(write_key(at, key.key), payload));
}

void Shuffling::send_by_key(const KeyedInput& input, Chunk chunk, std::size_t port,
                            const StateSpec* state) {
  encode_each(input, chunk, [&](std::string_view bytes, std::string_view value, const Meta* meta) {
    const RowKey key = hashed(bytes, state);
    send_to(owner(key.shard), key, meta, port, value);
  });
}

void Shuffling::receive(Arrival order, const std::function<void(std::span<const Message>)>& visit) {
  std::vector<std::string_view> sent;
  for (std::size_t from = 0; from < context().threads; ++from) {
    sent.push_back(context().incoming(node_id(), from));
    if (!context().is_local(from))
      check_from_peer(sent.back(), context().shards, node().inputs.size());
  }
  if (order == Arrival::by_origin) sent = split_by_origin(sent);
  if (order == Arrival::by_shard) sent = split_by_shard(sent, context().shards);

  std::array<Message, kMessagesPerChunk> messages;
  std::size_t count = 0;
  for (std::size_t at = 0; at < sent.size(); ++at) {
    const std::string_view ahead = sent[std::min(at + kMessagesAhead, sent.size() - 1)];
    __builtin_prefetch(ahead.data());
    __builtin_prefetch(ahead.data() + ahead.size());
    for (ByteReader in(sent[at]); !in.done();) {
      if (order != Arrival::by_shard) prefetch_after(in);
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
    Arrival order, RowCache& cache,
    const std::function<void(std::span<const Message>, std::span<Row* const>)>& visit) {
  if (cache.misses_often()) {
    receive(Arrival::as_sent,
            [&](std::span<const Message> messages) { cache.foresee(keys_of(messages)); });
    cache.read_foreseen([this] { check_wanted(); });
  }
  receive(order, [&](std::span<const Message> messages) {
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
