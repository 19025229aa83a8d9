#pragma once

#include <algorithm>

#include "tine/detail/builder.hpp"

// How operators use an aggregator, whichever of the optional members it has.
namespace tine::detail {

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

/// Its state may get larger with every new value. That is assumed of a job's own that owns memory.
template <class A>
concept Grows = requires { requires A::kGrows; } ||
                !(requires { &A::name; } || std::is_trivially_destructible_v<typename A::State>);

/// It has `find_tallies(State&, TallyFinder&)`.
template <class A>
concept HasTallies = requires { requires A::kHasTallies; };

/// Goes on into the part at `index` of a tuple that is a state.
template <class A>
void find_tallies_in(std::size_t index, A& aggregator, typename A::State& part,
                     TallyFinder& finder) {
  if constexpr (HasTallies<A>) {
    finder.path.push_back(static_cast<char>(index));
    aggregator.find_tallies(part, finder);
    finder.path.pop_back();
  }
}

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

/// Gives an aggregator a `merge`, by keeping the values and folding them in order at the end.
template <class A, class T>
struct Buffered {
  using State = std::vector<std::pair<Stamp, Owned<T>>>;
  static constexpr bool kGrows = true;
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
