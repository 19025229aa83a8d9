#pragma once

#include "tine/detail/aggregation.hpp"
#include "tine/detail/key_index.hpp"
#include "tine/detail/shuffle.hpp"

namespace tine::detail {

struct Count;

/// Aggregates by key within a batch.
template <class A>
class Groups {
 public:
  using State = typename A::State;

  /// The number of each key, whose state exists from now on. Valid until the next call.
  std::span<const std::uint32_t> number(std::span<const std::string_view> keys) {
    numbers_.resize(keys.size());
    index_.number(keys, numbers_.data());
    states_.resize(index_.size());
    for (const std::uint32_t number : numbers_) __builtin_prefetch(&states_[number]);
    return numbers_;
  }

  State& state(std::uint32_t number) { return states_[number].state; }
  std::string_view key(std::uint32_t number) const { return index_.key(number); }
  std::size_t size() const { return index_.size(); }
  /// Roughly, and not counting what states own.
  std::size_t bytes() const { return index_.key_bytes() + size() * (sizeof(State) + 24); }

  /// Calls `visit(key, state)` for each group, and forgets them.
  template <class Visit>
  void drain(Visit visit) {
    for (std::size_t at = 0; at < states_.size(); ++at) visit(index_.key(at), states_[at].state);
    states_.clear();
    index_.clear();
  }

 private:
  /// A vector of these is no std::vector<bool>.
  struct Boxed {
    State state{};
  };

  KeyIndex index_;
  std::vector<Boxed> states_;
  std::vector<std::uint32_t> numbers_;
};

/// The keys of one chunk, side by side.
class ChunkKeys {
 public:
  void start(std::size_t count) {
    views_.resize(count);
    ends_.clear();
    bytes_.clear();
  }

  /// Sets the key of the value at `at` to text that outlasts the chunk.
  void set(std::size_t at, std::string_view key) { views_[at] = key; }

  /// Or: append the key to `bytes`, then call `end_key`.
  std::string& bytes() { return bytes_; }
  void end_key() { ends_.push_back(bytes_.size()); }

  std::span<const std::string_view> views() {
    if (ends_.empty()) return views_;
    views_.clear();
    std::size_t start = 0;
    for (const std::size_t end : ends_) {
      views_.emplace_back(bytes_.data() + start, end - start);
      start = end;
    }
    return views_;
  }

 private:
  std::vector<std::string_view> views_;
  std::vector<std::size_t> ends_;
  std::string bytes_;
};

/// The sending half of a keyed aggregation. With a `merge`, it sends one partial state for each key
/// and batch; without, every value.
template <class T, class KeyFn, class A>
class Combining : public Shuffling {
 public:
  using State = typename A::State;

  Combining(const OperatorSetup& setup, KeyFn key_of, A aggregator, const StateSpec* state)
      : Shuffling(setup),
        key_of_(std::move(key_of)),
        aggregator_(std::move(aggregator)),
        state_(state) {
    require_owned<State>();
  }

  void push(std::size_t /*port*/, const void* data, std::size_t count) override {
    const Chunk<T> items = chunk<T>(data, count);
    if constexpr (!Mergeable<A>) {
      send_by_key(items, key_of_, 0, state_);
    } else if (values_to_pass_ > 0 || context().singly) {
      values_to_pass_ -= std::min(values_to_pass_, count);
      each(items, [&](const Item<T>& item) {
        State alone{};
        add_to(aggregator_, alone, item.value, stamp_of(*item.meta, context().txid));
        send_partial(key_bytes(std::invoke(key_of_, item.value)), std::move(alone),
                     context().singly ? item.meta : nullptr);
      });
    } else {
      combine(items);
      if (groups_.size() > KeyIndex::kMaxKeys / 2) send();
    }
  }

  void send() override {
    if constexpr (Mergeable<A>) {
      // When keys hardly repeat, combining only costs. It is tried again after a while.
      if (combined_ >= kSampleValues && 10 * groups_.size() > 8 * combined_) {
        values_to_pass_ = 32 * combined_;
      }
      combined_ = 0;
      groups_.drain([&](std::string_view key, State& state) {
        send_partial(key, std::move(state), nullptr);
      });
    }
  }

 protected:
  A& aggregator() { return aggregator_; }
  Groups<A>& groups() { return groups_; }
  bool needs_order() const { return !Mergeable<A> || context().singly; }

  /// Adds the values to this thread's own groups.
  void combine(Chunk<T> items) {
    using Key = std::invoke_result_t<KeyFn&, const T&>;
    // Any other function might return a buffer that its next call overwrites.
    constexpr bool kIsPartOfValue =
        std::is_member_object_pointer_v<KeyFn> || std::same_as<KeyFn, std::identity>;
    constexpr bool kIsView = kIsPartOfValue && Text<std::remove_cvref_t<Key>>;
    keys_.start(items.size());
    bool failed = false;
    for (std::size_t at = 0; at < items.size(); ++at) {
      try {
        if constexpr (kIsView) {
          keys_.set(at, std::invoke(key_of_, items[at].value));
        } else {
          encode_key(std::invoke(key_of_, items[at].value), keys_.bytes());
          keys_.end_key();
        }
      } catch (...) {
        context().threw(node_id(), *items[at].meta);
        failed = true;
      }
    }
    if (failed) return;
    const std::size_t held = groups_.bytes();
    const std::uint32_t* const numbers = groups_.number(keys_.views()).data();
    context().held_bytes += groups_.bytes() - held + kept_bytes(items);
    const TxId txid = context().txid;
    for (std::size_t at = 0; at < items.size(); ++at) {
      const auto& [value, meta] = items[at];
      try {
        // Counting runs no code of the user's.
        if constexpr (!std::same_as<A, Count>) check_wanted();
        try {
          add_to(aggregator_, groups_.state(numbers[at]), value, stamp_of(*meta, txid));
        } catch (const Overflow&) {
          throw_overflow(schema_of<KeyOf<KeyFn, T>>(), groups_.key(numbers[at]));
        }
      } catch (...) {
        context().threw(node_id(), *meta);
      }
    }
    combined_ += items.size();
  }

  /// Adds what `message` carries to `state`.
  void absorb(State& state, const Message& message) {
    naming_key<KeyOf<KeyFn, T>>(message.key.key, [&] {
      if constexpr (Mergeable<A>) {
        auto partial = take<State>(message);
        aggregator_.merge(state, partial);
      } else {
        add_to(aggregator_, state, take<T>(message), stamp_of(message.meta, context().txid));
      }
    });
  }

 private:
  static constexpr std::size_t kSampleValues = 4096;
  static constexpr std::size_t kGuessedBytes = 32;

  /// What states are taken to grow by with these values. A guess will do to size a batch, but a
  /// call's memory is capped, so there a state may keep all of each.
  std::size_t kept_bytes(Chunk<T> items) const {
    if (std::is_trivially_destructible_v<State>) return 0;
    std::size_t bytes = items.size() * kGuessedBytes;
    if constexpr (can_hand_over<T>()) {
      if (!node().function) return bytes;
      for (const Item<T>& item : items) bytes += owned_bytes(item.value);
    }
    return bytes;
  }

  void send_partial(std::string_view bytes, State&& state, const Meta* origin) {
    const RowKey key = hashed(bytes, state_);
    send_to(owner(key.shard), key, origin, 0, std::move(state));
  }

  KeyFn key_of_;
  A aggregator_;
  const StateSpec* state_;
  Groups<A> groups_;
  ChunkKeys keys_;
  std::size_t combined_ = 0;
  std::size_t values_to_pass_ = 0;
};

}  // namespace tine::detail
