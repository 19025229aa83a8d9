#pragma once

#include "tine/detail/kernels.hpp"
#include "tine/detail/operator.hpp"

namespace tine::detail {

/// What one thread's operator sends another. Its bytes last until the batch ends.
struct Message {
  RowKey key;
  Meta meta;
  std::string_view payload;
  std::uint8_t port = 0;
};

/// An operator that takes its input on one thread and acts on it on another.
class Shuffling : public Operator {
 public:
  explicit Shuffling(const OperatorSetup& setup)
      : Operator(setup), outgoing_(setup.context.outgoing(setup.node)) {}

  /// With its shard chosen as `state`, if given, chooses it.
  RowKey hashed(std::string_view key, const StateSpec* state = nullptr) const;
  std::size_t owner(Shard shard) const {
    return owner_of(shard, context().shards, context().threads);
  }

  /// `meta` is null for a partial aggregate, which has no origin.
  void send_to(std::size_t thread, const RowKey& key, const Meta* meta, std::size_t port,
               std::string_view payload);

  /// Calls `use(key, value, meta)` for each item. A key or value that `input` lacks is empty.
  template <class Use>
  void encode_each(const KeyedInput& input, Chunk chunk, Use use) {
    const auto keys = input.key ? pick(*input.key, chunk, keys_) : Views();
    if (input.key && keys.empty()) return;
    const auto values = input.value ? pick(*input.value, chunk, values_) : Views();
    if (input.value && values.empty()) return;
    for (std::size_t at = 0; at < chunk.size; ++at) {
      guarded(*chunk.meta(at), [&] {
        use(input.key ? keys[at] : "", input.value ? values[at] : "", chunk.meta(at));
      });
    }
    keys_.clear();
    values_.clear();
  }

  /// Sends each value to the owner of its key.
  void send_by_key(const KeyedInput& input, Chunk chunk, std::size_t port = 0,
                   const StateSpec* state = nullptr);

  enum class Arrival {
    as_sent,
    /// Each source partition's records are in offset order, whichever threads they came through.
    by_origin,
    /// As sent, but one shard after another.
    by_shard
  };
  /// Partial states merge in any order, unless the batch goes record by record.
  Arrival arrival_for(bool merges) const {
    return merges && !context().singly ? Arrival::as_sent : Arrival::by_origin;
  }

  /// Visits what this thread was sent, in chunks.
  void receive(Arrival order, const std::function<void(std::span<const Message>)>& visit);

  /// The same, with the row of each message's key.
  void receive_with_rows(
      Arrival order, RowCache& cache,
      const std::function<void(std::span<const Message>, std::span<Row* const>)>& visit);

  /// Whether a record that was held since an earlier batch is left out. It then counts as rejected.
  bool diverts_held(const Meta& origin, const Own<Picking>& value, std::string_view payload,
                    bool had_begun = false) const;

 private:
  using Views = std::span<const std::string_view>;

  std::span<const RowKey> keys_of(std::span<const Message> messages);

  std::span<Buffer> outgoing_;
  Pieces keys_;
  Pieces values_;
  std::vector<RowKey> row_keys_;
  std::vector<Row*> rows_;
};

/// The schema of what it picks, or of nothing if it is null.
Schema schema_picked_by(const Own<Picking>& picking);

}  // namespace tine::detail
