#pragma once

#include "tine/detail/combiner.hpp"

// Operators whose scope is one batch.
namespace tine::detail {

/// What a routing function is told.
struct Routing {
  std::size_t targets;
  TxId txid;
  /// How many values this thread has routed, counted from its own number.
  std::size_t turn;
};

inline constexpr std::size_t kEveryTarget = ~std::size_t{0};

template <class T, class Route>
class Repartition final : public Shuffling {
 public:
  Repartition(const OperatorSetup& setup, Route route)
      : Shuffling(setup), route_(std::move(route)), turn_(setup.context.thread) {}

  void push(std::size_t /*port*/, const void* items, std::size_t count) override {
    const std::size_t targets = node().threads_of(context().threads);
    each(chunk<T>(items, count), [&](const Item<T>& item) {
      const std::size_t target = route_(item.value, Routing{targets, context().txid, turn_++});
      for (std::size_t thread = 0; thread < targets; ++thread) {
        if (target == thread || target == kEveryTarget)
          send_to(thread, {}, item.meta, 0, item.value);
      }
    });
  }

  void finish() override {
    receive(true, [&](std::span<const Message> messages) {
      for (const Message& message : messages) out_.add(take<T>(message), &message.meta);
      out_.flush();
    });
  }

 private:
  Route route_;
  std::size_t turn_;
  Output<T> out_{*this};
};

/// Whether this thread must give a result even though it has no input for it. A batch that reads
/// nothing gives none, or the job would never be idle.
bool owes_empty_result(const Plan& plan, std::size_t node, const Context& context);

/// If its node does not shuffle, each thread aggregates its own share.
template <class T, class KeyFn, class A>
class BatchAggregate final : public Combining<T, KeyFn, A> {
  using Base = Combining<T, KeyFn, A>;
  using K = KeyOf<KeyFn, T>;
  static constexpr bool kGrouped = !std::same_as<KeyFn, NoKey>;

 public:
  using Out = std::conditional_t<kGrouped, Entry<K, AggregateOf<A>>, AggregateOf<A>>;

  BatchAggregate(const OperatorSetup& setup, KeyFn key_of, A aggregator)
      : Base(setup, std::move(key_of), std::move(aggregator), nullptr) {}

  void push(std::size_t port, const void* items, std::size_t count) override {
    if (this->node().shuffles) return Base::push(port, items, count);
    this->combine(Operator::chunk<T>(items, count));
  }

  void send() override {
    if (this->node().shuffles) Base::send();
  }

  void finish() override {
    Groups<A>& groups = this->groups();
    this->receive(this->needs_order(), [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        auto& state = groups.state(groups.number({&message.key.key, 1})[0]);
        this->guarded(message.meta, [&] { this->absorb(state, message); });
      }
    });
    if (!kGrouped && owes_empty_result(this->plan(), this->node_id(), this->context())) {
      const std::string_view no_key;
      groups.number({&no_key, 1});
    }
    groups.drain([&](std::string_view key, const typename A::State& state) {
      if (!has_result(this->aggregator(), state)) return;
      if constexpr (kGrouped) {
        out_.add(Out{decoded_key<K>(key), result_of(this->aggregator(), state)}, &kNoOrigin);
      } else {
        out_.add(result_of(this->aggregator(), state), &kNoOrigin);
      }
    });
    out_.flush();
  }

 private:
  Operator::Output<Out> out_{*this};
};

template <class T, class KeyFn>
struct KeyedInput {
  using Value = T;
  KeyFn key_of;
};

/// Gathers each key's values from several streams. With `local`, values stay on their thread.
template <class K, class... Inputs>
class Cogroup final : public Shuffling {
  using Sides = std::tuple<std::vector<typename Inputs::Value>...>;

 public:
  using Out = Entry<K, Sides>;

  Cogroup(const OperatorSetup& setup, bool local, Inputs... inputs)
      : Shuffling(setup), local_(local), inputs_(std::move(inputs)...) {}

  void push(std::size_t port, const void* data, std::size_t count) override {
    boost::mp11::mp_with_index<sizeof...(Inputs)>(port, [&](auto side) {
      using T = typename std::tuple_element_t<side, Sides>::value_type;
      if (!local_) return send_by_key(chunk<T>(data, count), std::get<side>(inputs_).key_of, port);
      each(chunk<T>(data, count), [&](const Item<T>& item) {
        send_to(context().thread, {}, item.meta, port, item.value);
      });
    });
  }

  void finish() override {
    receive(true, [&](std::span<const Message> messages) {
      for (const Message& message : messages) {
        Sides& sides = groups_.state(groups_.number({&message.key.key, 1})[0]);
        boost::mp11::mp_with_index<sizeof...(Inputs)>(message.port, [&](auto side) {
          using T = typename std::tuple_element_t<side, Sides>::value_type;
          std::get<side>(sides).push_back(take<T>(message));
        });
      }
    });
    if (local_ && context().has_input) {
      const std::string_view no_key;
      groups_.number({&no_key, 1});
    }
    groups_.drain([&](std::string_view key, Sides& sides) {
      out_.add(Out{decoded_key<K>(key), std::move(sides)}, &kNoOrigin);
    });
    out_.flush();
  }

 private:
  struct Gathering {
    using State = Sides;
  };

  bool local_;
  std::tuple<Inputs...> inputs_;
  Groups<Gathering> groups_;
  Output<Out> out_{*this};
};

/// Emits the cross product of one key's sides, and what the kind of join keeps of a lone side.
template <Join kJoin, class K, class L, class R, class Emit>
void join_sides(const K& key, const std::vector<L>& lefts, const std::vector<R>& rights,
                Emit emit) {
  using Out = JoinResult<kJoin, K, L, R>;
  for (const L& left : lefts) {
    for (const R& right : rights) emit(Out{key, left, right});
    if constexpr (keeps_left(kJoin)) {
      if (rights.empty()) emit(Out{key, left, std::nullopt});
    }
  }
  if constexpr (keeps_right(kJoin)) {
    if (!lefts.empty()) return;
    for (const R& right : rights) emit(Out{key, std::nullopt, right});
  }
}

}  // namespace tine::detail
