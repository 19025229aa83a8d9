#pragma once

#include <array>

#include "tine/detail/builder.hpp"
#include "tine/detail/handover.hpp"
#include "tine/detail/json_write.hpp"

namespace tine::detail {

/// What one thread's operator sends another. Its bytes last until the batch ends.
struct Message {
  RowKey key;
  Meta meta;
  std::string_view payload;
  std::uint8_t port = 0;
  /// If not, the payload is a Flat value itself, or the address of any other.
  bool is_encoded = true;
};

/// The value that `message` carries. It may be taken once.
template <class T>
T take(const Message& message) {
  if constexpr (can_hand_over<T>()) {
    if (!message.is_encoded) {
      std::conditional_t<Flat<T>, T, T*> sent{};
      std::copy_n(message.payload.data(), sizeof sent, reinterpret_cast<char*>(&sent));
      if constexpr (Flat<T>) {
        return sent;
      } else {
        return std::move(*sent);
      }
    }
  }
  return decoded<T>(message.payload);
}

/// Throws an Overflow that names the key.
[[noreturn]] void throw_overflow(const Schema& schema, std::string_view key);

template <class K, class Action>
void naming_key(std::string_view key, Action action) {
  try {
    action();
  } catch (const Overflow&) {
    throw_overflow(schema_of<K>(), key);
  }
}

/// An operator that takes its input on one thread and acts on it on another. Values are encoded
/// for another process, and handed over as they are within this one, if their type allows.
class Shuffling : public Operator {
 public:
  explicit Shuffling(const OperatorSetup& setup)
      : Operator(setup), outgoing_(setup.context.outgoing(setup.node)) {}

 protected:
  /// The bytes of `key`, valid while it is and until the next call.
  template <class K>
  std::string_view key_bytes(const K& key) {
    if constexpr (Text<K>) return key;
    key_scratch_.clear();
    encode_key(key, key_scratch_);
    return key_scratch_;
  }

  /// With its shard chosen as `state`, if given, chooses it.
  RowKey hashed(std::string_view key, const StateSpec* state = nullptr) const;
  std::size_t owner(Shard shard) const {
    return owner_of(shard, context().shards, context().threads);
  }

  /// `meta` is null for a partial aggregate, which has no origin.
  template <class Value>
  void send_to(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port,
               Value&& value) {
    using T = std::remove_cvref_t<Value>;
    if constexpr (can_hand_over<T>()) {
      if (!stores_payloads_ && context().is_local(thread)) {
        if constexpr (Flat<T>) {
          post(thread, key, meta, port, {reinterpret_cast<const char*>(&value), sizeof(T)}, false);
        } else {
          context().held_bytes += sizeof(T) + owned_bytes(value);
          const void* const kept = handover(thread, port).keep(std::forward<Value>(value));
          post(thread, key, meta, port, {reinterpret_cast<const char*>(&kept), sizeof kept}, false);
        }
        return;
      }
    }
    payload_scratch_.clear();
    encode_value(value, payload_scratch_);
    post(thread, key, meta, port, payload_scratch_, true);
  }

  /// The receiver writes what it is sent to its state, so every payload is to be encoded.
  void store_payloads() { stores_payloads_ = true; }

  /// Sends each value to the owner of its key.
  template <class T, class KeyFn>
  void send_by_key(Chunk<T> items, KeyFn& key_of, std::size_t port = 0,
                   const StateSpec* state = nullptr) {
    each(items, [&](const Item<T>& item) {
      const auto& typed = std::invoke(key_of, item.value);
      const RowKey key = hashed(key_bytes(typed), state);
      send_to(owner(key.shard), key, item.meta, port, item.value);
    });
  }

  /// Sends on those values whose own time is at most `grace` behind their watermark. The others are
  /// late, and for `late_output`.
  template <class T, class KeyFn>
  void send_on_time(Chunk<T> items, KeyFn& key_of, std::size_t port, Duration grace,
                    std::size_t late_output) {
    const Time before = context().watermark_before(node_id());
    for (const Item<T>& item : items) {
      const Time closed_at = item.meta->time + grace + Duration(1);
      if (closed_at > std::max(item.meta->watermark, before)) {
        send_by_key(Chunk<T>(&item, 1), key_of, port);
      } else {
        set_aside_late(item, late_output, closed_at);
      }
    }
  }

  /// Whether a record that was held since an earlier batch is left out. It then counts as rejected.
  template <class T>
  bool diverts_held(const Meta& origin, std::string_view payload) {
    if (!context().is_diverted(origin)) return false;
    std::string shown;
    dump_json(decoded<T>(payload), shown);
    context().divert_held(origin, shown);
    return true;
  }

  /// Visits what this thread was sent, in chunks. `in_order` keeps each source partition's records
  /// in offset order, whichever threads they came through.
  void receive(bool in_order, const std::function<void(std::span<const Message>)>& visit);

  /// Visits each message with its key's row.
  template <class Visit>
  void receive_with_rows(bool in_order, RowCache& cache, Visit visit) {
    if (cache.misses_often()) foresee_rows(cache);
    receive(in_order, [&](std::span<const Message> messages) {
      const std::span<Row* const> rows = load_rows(cache, messages);
      for (std::size_t at = 0; at < messages.size(); ++at) {
        guarded(messages[at].meta, [&] { visit(messages[at], *rows[at]); });
      }
    });
  }

 private:
  void post(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port,
            std::string_view payload, bool is_encoded);
  Handover& handover(std::size_t thread, std::size_t port);
  std::span<const RowKey> keys_of(std::span<const Message> messages);
  void foresee_rows(RowCache& cache);
  std::span<Row* const> load_rows(RowCache& cache, std::span<const Message> messages);

  std::span<Buffer> outgoing_;
  /// By receiving thread, then by port.
  std::vector<std::vector<Handover>> handovers_{outgoing_.size()};
  TxId handed_over_in_ = 0;
  bool stores_payloads_ = false;
  std::string key_scratch_;
  std::string payload_scratch_;
  std::vector<RowKey> row_keys_;
  std::vector<Row*> rows_;
};

/// An operator's typed working copies of the rows that a batch touches, so that each is decoded and
/// encoded once.
template <class Copy>
class WorkingSet {
 public:
  /// `read(row, copy)` fills a new copy. The result is valid until the next call.
  template <class Read>
  Copy& of(Row& row, Read read) {
    if (row.note == 0) {
      read(row, copies_.emplace_back(&row, Copy{}).second);
      row.note = static_cast<std::uint32_t>(copies_.size());
    }
    return copies_[row.note - 1].second;
  }

  /// Calls `write(row, copy)` for each, and forgets them.
  template <class Write>
  void write_all(Write write) {
    for (auto& [row, copy] : copies_) {
      row->note = 0;
      write(*row, copy);
    }
    copies_.clear();
  }

 private:
  std::vector<std::pair<Row*, Copy>> copies_;
};

}  // namespace tine::detail
