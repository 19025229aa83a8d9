#pragma once

#include <algorithm>

#include "tine/detail/builder.hpp"

// How operators use an aggregator, whichever of the optional members it has.
namespace tine::detail {

/// Orders values the same way however batches were cut: by event time, then by origin. In a stream
/// without event time, the txid stands in for it.
struct Stamp {
  std::int64_t time = 0;
  std::uint32_t partition = 0;
  std::int64_t offset = 0;

  auto operator<=>(const Stamp&) const = default;
  BOOST_DESCRIBE_CLASS(Stamp, (), (time, partition, offset), (), ())
};

inline Stamp stamp_of(const Meta& meta, TxId txid) {
  const std::int64_t time = meta.time == Time::min() ? static_cast<std::int64_t>(txid)
                                                     : meta.time.time_since_epoch().count();
  if (meta.early) return {time, 0, -1};
  if (meta.rank != 0) return {time, kNoPartition, meta.rank};
  return {time, meta.partition, meta.offset};
}

/// For Meta::rank.
inline std::uint32_t rank_of(std::string_view bytes) {
  return static_cast<std::uint32_t>(stable_hash(bytes) >> 34) | 1;
}

template <class A, class T>
concept AddsWithStamp =
    requires(A own, typename A::State state, const T& value) { own.add(state, value, Stamp()); };

template <class A>
concept Mergeable = requires(A own, typename A::State state) { own.merge(state, state); };

template <class A, class T>
concept Retractable =
    requires(A own, typename A::State state, const T& value) { own.retract(state, value); };

template <class A>
concept HasResult = requires(A own, const typename A::State state) { own.result(state); };

/// It can tell a state so large that merging a number of its like might overflow.
template <class A>
concept MayOverflow = requires(A own, const typename A::State state) { own.is_large(state, 1); };

template <class V>
struct Unwrapped {
  using type = V;
};
template <class V>
struct Unwrapped<std::optional<V>> {
  using type = V;
};

/// Each of these would compile, and then lose its effect or be passed over.
template <class A, class T>
void check_signatures() {
  using State = typename A::State;
  static_assert(
      !requires(A own, State state, const T& value) { own.add(std::move(state), value); },
      "tine: add must change the state in place: void add(State&, value)");
  static_assert(
      !requires(A own, State state, const T& value) { own.retract(std::move(state), value); },
      "tine: retract must change the state in place: void retract(State&, value)");
  static_assert(
      !requires(A own, State state, State other) { own.merge(std::move(state), other); } &&
          (Mergeable<A> || !requires { &A::merge; }),
      "tine: merge must change its first state in place: void merge(State&, const State&)");
  static_assert(HasResult<A> || !(
                                    requires { &A::result; } ||
                                    requires(A own, State state) { own.result(state); }),
                "tine: result may not change the state: take a const State&, or a copy");
}

/// A built-in aggregator learns its state's type from the stream's.
template <class T, class A>
auto bound_to(const A& aggregator) {
  if constexpr (requires { typename A::Unbound; }) {
    return aggregator.template bind<T>();
  } else {
    static_assert(
        requires { typename A::State; },
        "tine: an aggregator needs a member type State; for a built-in one, call it, as "
        "in tine::count()");
    static_assert(
        requires(A own, typename A::State state, const T& value) { own.add(state, value); } ||
            AddsWithStamp<A, T>,
        "tine: this aggregator has no add(State&, value) for this stream's values");
    check_signatures<A, T>();
    return aggregator;
  }
}

template <class A, class T>
using Bound = decltype(bound_to<T>(std::declval<const A&>()));

/// Its state is an optional of its result.
template <class A>
concept OptionalState = requires { typename A::StateIsOptionalResult; };

template <class A, class T>
void add_to(A& aggregator, typename A::State& state, const T& value, const Stamp& stamp) {
  if constexpr (AddsWithStamp<A, T>) {
    aggregator.add(state, value, stamp);
  } else {
    aggregator.add(state, value);
  }
}

/// An empty aggregate is never stored, and has no result.
template <class T>
const T& filled(const std::optional<T>& state) {
  if (!state) throw_damaged("an aggregate is empty");
  return *state;
}

template <class A>
auto result_of(A& aggregator, const typename A::State& state) {
  if constexpr (OptionalState<A>) {
    return filled(state);
  } else if constexpr (HasResult<A>) {
    return aggregator.result(state);
  } else {
    return state;
  }
}

template <class A>
using AggregateOf = decltype(result_of(std::declval<A&>(), std::declval<typename A::State>()));

/// False for a state that has no result, such as the minimum of nothing.
template <class A>
bool has_result(A& aggregator, const typename A::State& state) {
  if constexpr (OptionalState<A>) {
    return state.has_value();
  } else if constexpr (requires { aggregator.is_empty(state); }) {
    return !aggregator.is_empty(state);
  } else {
    return true;
  }
}

/// What the catalog records, so that a change of aggregator is noticed.
template <class A>
std::string name_of(const A& aggregator) {
  if constexpr (requires { aggregator.name; }) {
    return std::string(aggregator.name);
  } else {
    return "custom";
  }
}

/// An aggregate is stored as its result, which queries read without the job's code, and then its
/// state, unless the result says it all.
template <class A>
struct StoredAggregate {
  using State = typename A::State;
  using Result = AggregateOf<A>;
  static constexpr bool kHidesState = HasResult<A> && !OptionalState<A>;
  using Hidden = std::conditional_t<kHidesState, State, std::monostate>;

  static void write_result(A& aggregator, const State& state, std::string& out) {
    if constexpr (OptionalState<A>) {
      encode_value(filled(state), out);
    } else if constexpr (kHidesState) {
      encode_value(aggregator.result(state), out);
    } else {
      encode_value(state, out);
    }
  }
  static void write_hidden(const State& state, std::string& out) {
    if constexpr (kHidesState) encode_value(state, out);
  }

  static void read_result(ByteReader& in, State& state) {
    if constexpr (OptionalState<A>) {
      decode_value(in, state.emplace());
    } else if constexpr (kHidesState) {
      read_value<Result>(in);
    } else {
      decode_value(in, state);
    }
  }
  static void read_hidden(ByteReader& in, State& state) {
    if constexpr (kHidesState) decode_value(in, state);
  }

  /// From the one part that says it all.
  static State read_alone(std::string_view bytes) {
    State state{};
    ByteReader in(bytes);
    if constexpr (!kHidesState) read_result(in, state);
    read_hidden(in, state);
    return state;
  }
};

/// The state of a table or window, with what a migration needs of its aggregator.
template <class A>
PlanState aggregate_state(StateSpec spec, A aggregator) {
  using Stored = StoredAggregate<A>;
  const auto fold = [aggregator](std::string_view first, std::optional<std::string_view> second,
                                 std::string& value, std::string& hidden) mutable {
    auto state = Stored::read_alone(first);
    if constexpr (Mergeable<A>) {
      if (second) {
        auto other = Stored::read_alone(*second);
        aggregator.merge(state, other);
      }
    }
    if (!has_result(aggregator, state)) return false;
    Stored::write_result(aggregator, state, value);
    Stored::write_hidden(state, hidden);
    return true;
  };
  return {.spec = std::move(spec), .fold = fold, .merges = Mergeable<A>};
}

/// Gives an aggregator a `merge`, by keeping the values and folding them in order at the end.
template <class A, class T>
struct Buffered {
  using State = std::vector<std::pair<Stamp, Owned<T>>>;
  A inner;
  std::string name = name_of(inner);

  static void add(State& state, const T& value, const Stamp& stamp) {
    state.emplace_back(stamp, Owned<T>(value));
  }
  static void merge(State& state, const State& other) {
    state.insert(state.end(), other.begin(), other.end());
  }
  auto result(State state) {
    std::ranges::stable_sort(state, {}, &State::value_type::first);
    typename A::State folded{};
    for (const auto& [stamp, value] : state) add_to(inner, folded, T(value), stamp);
    return result_of(inner, folded);
  }
};

template <class T, class A>
auto with_merge(A aggregator) {
  if constexpr (Mergeable<A>) {
    return aggregator;
  } else {
    return Buffered<A, T>{std::move(aggregator)};
  }
}

}  // namespace tine::detail
