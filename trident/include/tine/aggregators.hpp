#pragma once

#include "tine/detail/built_in_aggregators.hpp"
#include "tine/detail/percentiles.hpp"

/// An aggregator of your own is a copyable struct:
///
///     struct Longest {
///       using State = std::string;  // value-initialised before the first value
///       void add(State& state, std::string_view word) const;
///       // The rest is optional.
///       std::size_t result(const State& state) const;          // else the state is the result
///       void merge(State& state, const State& other) const;    // turns on pre-aggregation
///       void retract(State& state, std::string_view word) const;  // lets a table be regrouped
///       static constexpr std::string_view name = "longest";    // recorded with the state
///     };
///
/// With `merge`, values reach the state in any order and grouping, which must not matter.
///
/// The built-in ones take a function or member pointer that picks what to aggregate. Those that add
/// up, compare or tell apart what it picks ignore an empty optional.
namespace tine {

constexpr detail::Count count() { return {}; }

/// Integers add up in 64 bits, and decimals and floating-point numbers exactly. A record that
/// overflows the sum is a bad record.
template <class F = std::identity>
auto sum(F pick = {}) {
  return detail::UnboundAggregator<detail::Sum, F>{std::move(pick)};
}

template <class F = std::identity>
auto mean(F pick = {}) {
  return detail::UnboundAggregator<detail::Mean, F>{std::move(pick)};
}

template <class F = std::identity>
auto min(F pick = {}) {
  return detail::UnboundAggregator<detail::Min, F>{std::move(pick)};
}

template <class F = std::identity>
auto max(F pick = {}) {
  return detail::UnboundAggregator<detail::Max, F>{std::move(pick)};
}

/// In event time if the stream has it, and else in order of arrival.
template <class F = std::identity>
auto first(F pick = {}) {
  return detail::UnboundAggregator<detail::First, F>{std::move(pick)};
}

template <class F = std::identity>
auto last(F pick = {}) {
  return detail::UnboundAggregator<detail::Last, F>{std::move(pick)};
}

/// The whole value with the least score. Of equals, the last.
template <class F>
auto min_by(F score) {
  return detail::UnboundAggregator<detail::MinBy, F>{std::move(score)};
}

template <class F>
auto max_by(F score) {
  return detail::UnboundAggregator<detail::MaxBy, F>{std::move(score)};
}

/// A vector of the `size` whole values with the highest scores, highest first. Of equals, the
/// first.
template <class F = std::identity>
auto top_n(std::size_t size, F score = {}) {
  return detail::UnboundAggregator<detail::Top, F, std::size_t>{std::move(score), {size}};
}

template <class F = std::identity>
auto bottom_n(std::size_t size, F score = {}) {
  return detail::UnboundAggregator<detail::Bottom, F, std::size_t>{std::move(score), {size}};
}

/// Exact: its state holds every distinct value.
template <class F = std::identity>
auto distinct_count(F pick = {}) {
  return detail::UnboundAggregator<detail::DistinctCount, F>{std::move(pick)};
}

/// HyperLogLog: a standard error of 1.6%, in at most 4 KiB.
template <class F = std::identity>
auto approximate_distinct_count(F pick = {}) {
  return detail::UnboundAggregator<detail::ApproximateDistinctCount, F>{std::move(pick)};
}

/// Within 1% of the least value that this fraction of the values do not exceed.
template <class F = std::identity>
auto percentile(double fraction, F pick = {}) {
  using Fractions = std::vector<double>;
  return detail::UnboundAggregator<detail::Percentile, F, Fractions>{std::move(pick),
                                                                     {Fractions{fraction}}};
}

/// A vector with one for each fraction.
template <class F = std::identity>
auto percentiles(std::vector<double> fractions, F pick = {}) {
  return detail::UnboundAggregator<detail::Percentiles, F, std::vector<double>>{
      std::move(pick), {std::move(fractions)}};
}

/// Several aggregators in one pass. The result is a tuple or, given a struct R, an R with one
/// member for each.
template <class R = void, class... Aggregators>
auto together(Aggregators... aggregators) {
  return detail::UnboundTogether<R, Aggregators...>{{std::move(aggregators)...}};
}

}  // namespace tine
