#pragma once

#include "tine/detail/combiner.hpp"
#include "tine/detail/due_rows.hpp"
#include "tine/options.hpp"

// The operators that write and read tables.
namespace tine::detail {

template <class T, class KeyFn, class A>
class TableWriter final : public Combining<T, KeyFn, A> {
  using K = KeyOf<KeyFn, T>;
  using V = AggregateOf<A>;
  using State = typename A::State;
  using Stored = StoredAggregate<A>;

 public:
  TableWriter(const OperatorSetup& setup, KeyFn key_of, A aggregator, std::size_t state,
              std::optional<Duration> ttl)
      : Combining<T, KeyFn, A>(setup, std::move(key_of), std::move(aggregator),
                               &setup.plan.states[state].spec),
        rows_(setup.context.rows(state)),
        ttl_(ttl) {
    require_owned<V>();
  }

  void finish() override {
    const Time now = this->context().now;
    due_ = ttl_ ? shifted(now, *ttl_) : kNotDue;
    if (std::is_arithmetic_v<State> && !ttl_ && !this->has_readers()) {
      // So small a state is cheaper to decode again than to keep a copy of.
      this->receive_with_rows(this->needs_order(), rows_, [&](const Message& message, Row& row) {
        State state{};
        read(row, state);
        this->absorb(state, message);
        write(row, state);
      });
      return;
    }

    const auto copy_of = [&](Row& row) -> Copy& {
      return copies_.of(row, [&](const Row& stored, Copy& copy) {
        read(stored, copy.state);
        if (stored.exists() && this->has_readers()) copy.before = decoded<V>(stored.value());
      });
    };
    DueRows due = DueRows::by_clock(this->context(), this->node_id(), rows_, now);
    while (Row* const expired = ttl_ ? due.next() : nullptr) {
      copy_of(*expired).state = {};
      rows_.erase(*expired);
    }
    this->receive_with_rows(this->needs_order(), rows_, [&](const Message& message, Row& row) {
      Copy& copy = copy_of(row);
      copy.updated = true;
      this->absorb(copy.state, message);
    });
    copies_.write_all([&](Row& row, Copy& copy) {
      if (copy.updated) write(row, copy.state);
      if (!this->has_readers() || (!copy.before && !row.exists())) return;
      Change<K, V> change{decoded_key<K>(row.key()), std::move(copy.before)};
      if (row.exists()) change.after = decoded<V>(row.value());
      changes_.add(std::move(change), &kNoOrigin);
    });
    changes_.flush();
  }

 private:
  struct Copy {
    State state{};
    std::optional<V> before;
    bool updated = false;
  };

  static void read(const Row& row, State& state) {
    if (!row.exists()) return;
    ByteReader in(row.value());
    Stored::read_result(in, state);
    Stored::read_hidden(in, state);
  }

  void write(Row& row, const State& state) {
    if (!has_result(this->aggregator(), state)) return rows_.erase(row);
    value_.clear();
    Stored::write_result(this->aggregator(), state, value_);
    Stored::write_hidden(state, value_);
    rows_.put(row, value_, due_);
  }

  RowCache& rows_;
  std::optional<Duration> ttl_;
  Time due_ = kNotDue;
  WorkingSet<Copy> copies_;
  std::string value_;
  Operator::Output<Change<K, V>> changes_{*this};
};

/// The aggregator of `to_table`: each value replaces the last, and an empty optional deletes it.
template <class T, class F>
struct Latest {
  using State = std::optional<typename Unwrapped<KeyOf<F, T>>::type>;
  using StateIsOptionalResult = void;
  static constexpr std::string_view name = "latest";
  F value_of;

  void add(State& state, const T& value) { state = State(std::invoke(value_of, value)); }
};

/// A row that enters or leaves a group.
template <class K, class V>
struct GroupChange {
  K key;
  V value;
  bool leaves = false;

  BOOST_DESCRIBE_CLASS(GroupChange, (), (key, value, leaves), (), ())
};

/// Aggregates the rows that are in a group now. The group goes with its last row.
template <class A>
struct Retracting {
  using State = std::pair<std::int64_t, typename A::State>;
  A inner;
  std::string name = "regrouped " + name_of(inner);

  void add(State& state, const auto& row, const Stamp& stamp) {
    if (!row.leaves) {
      add_to(inner, state.second, row.value, stamp);
      ++state.first;
    } else if (state.first > 1) {
      inner.retract(state.second, row.value);
      --state.first;
    } else {
      state = {};
    }
  }
  bool is_empty(const State& state) { return state.first == 0 || !has_result(inner, state.second); }
  auto result(const State& state) { return result_of(inner, state.second); }
};

template <class T, class KeyFn, class V>
class Lookup final : public Shuffling {
 public:
  Lookup(const OperatorSetup& setup, KeyFn key_of, std::size_t state)
      : Shuffling(setup), key_of_(std::move(key_of)), state_(state) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    send_by_key(chunk<T>(items, count), key_of_, 0, &plan().states[state_].spec);
  }

  void finish() override {
    receive_with_rows(true, context().rows(state_), [&](const Message& message, const Row& row) {
      Found<T, V> found{take<T>(message)};
      if (row.exists()) found.value = decoded<V>(row.value());
      out_.add_copying(std::move(found), message.meta);
    });
    out_.flush();
  }

 private:
  KeyFn key_of_;
  std::size_t state_;
  Output<Found<T, V>> out_{*this};
};

/// Pairs each value with the rows whose keys start with its prefix, or with every row for NoKey.
template <class T, class PrefixFn, class K, class V>
class Scan final : public Shuffling {
  static constexpr bool kWhole = std::same_as<PrefixFn, NoKey>;

 public:
  using Out = std::pair<T, Entry<K, V>>;

  Scan(const OperatorSetup& setup, PrefixFn prefix_of, std::size_t state)
      : Shuffling(setup), prefix_of_(std::move(prefix_of)), state_(state) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    each(chunk<T>(items, count), [&](const Item<T>& item) {
      const std::string prefix = encoded_key(std::invoke(prefix_of_, item.value), false);
      const RowKey key = hashed(prefix);
      for (std::size_t thread = 0; thread < context().threads; ++thread) {
        if (kWhole || thread == owner(key.shard)) send_to(thread, key, item.meta, 0, item.value);
      }
    });
  }

  void finish() override {
    RowCache& rows = context().rows(state_);
    receive(true, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        const T input = take<T>(message);
        // Nothing downstream uses this cache before the next stage, so it may emit in mid-scan.
        const auto add = [&](std::string_view key, std::string_view value) {
          out_.add(Out{input, {decoded_key<K>(key), decoded<V>(value)}}, &message.meta);
        };
        if constexpr (kWhole) {
          rows.for_each(add);
        } else {
          const std::string_view prefix = message.key.key;
          for (const Row* row : rows.range(message.key.shard, prefix, prefix_end(prefix))) {
            add(row->key(), row->value());
          }
        }
      }
      out_.flush();
    });
  }

 private:
  PrefixFn prefix_of_;
  std::size_t state_;
  Output<Out> out_{*this};
};

/// Checks the options against the key, and declares the table's state.
std::size_t add_table_state(const PlanPoint& input, const std::string& operator_name,
                            PlanState state, const TableOptions& options);

/// Checks that `prefix` is what the table is sharded by, and has the table kept in order.
void prepare_prefix_scan(PlanState& table, const std::string& operator_name, const Schema& prefix);

}  // namespace tine::detail
