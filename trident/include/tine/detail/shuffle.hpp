#pragma once

#include <array>

#include "tine/detail/builder.hpp"

namespace tine::detail {

/// What one thread's operator sends another. Its bytes last until the batch ends.
struct Message {
  RowKey key;
  Meta meta;
  std::string_view payload;
  std::uint8_t port = 0;
};

/// An operator that takes its input on one thread and acts on it on another. Values cross as bytes,
/// so a view into a fetched record can cross too.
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
  template <class Payload>
  void send_to(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port,
               const Payload& payload) {
    payload_scratch_.clear();
    encode_value(payload, payload_scratch_);
    post(thread, key, meta, port);
  }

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

  /// Visits what this thread was sent, in chunks. `in_order` keeps each source partition's records
  /// in offset order, whichever threads they came through.
  void receive(bool in_order, const std::function<void(std::span<const Message>)>& visit);

  /// Visits each message with its key's row.
  template <class Visit>
  void receive_with_rows(bool in_order, RowCache& cache, Visit visit) {
    receive(in_order, [&](std::span<const Message> messages) {
      const std::span<Row* const> rows = load_rows(cache, messages);
      for (std::size_t at = 0; at < messages.size(); ++at) {
        guarded(messages[at].meta, [&] { visit(messages[at], *rows[at]); });
      }
    });
  }

 private:
  void post(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port);
  std::span<Row* const> load_rows(RowCache& cache, std::span<const Message> messages);

  std::span<Buffer> outgoing_;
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
