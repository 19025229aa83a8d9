#pragma once

#include <map>

#include "tine/detail/built_in_aggregators.hpp"

namespace tine::detail {

/// How many numbers fell into each bucket. Those in one share their sign, their exponent and the
/// next six bits, so its middle is within 1/128 of each. Counts merge exactly, in any order.
using Buckets = std::map<std::int32_t, std::int64_t>;

void add_to_buckets(Buckets& buckets, double number, std::int64_t times);
void merge_buckets(Buckets& buckets, const Buckets& other);
/// The middle of the first bucket that takes the count to this fraction of all. If the numbers were
/// `whole`, so is the result.
double percentile_in(const Buckets& buckets, double fraction, bool whole);
/// Throws Error unless there are fractions, and each is from 0 to 1.
std::string percentiles_name(const std::vector<double>& fractions);

template <class T, class F>
struct Percentiles {
  using Number = typename Unwrapped<ResultOf<F, T>>::type;
  static_assert(std::is_arithmetic_v<Number> || Span<Number>,
                "tine: percentiles need numbers or durations; of a Decimal, pick its to_double()");
  using State = Buckets;
  static constexpr bool kMayLack = Optional<ResultOf<F, T>>;
  F pick;
  std::vector<double> fractions;
  std::string name = percentiles_name(fractions);

  void add(State& buckets, const T& value) { count(buckets, value, 1); }
  void retract(State& buckets, const T& value) { count(buckets, value, -1); }
  static void merge(State& buckets, const State& other) { merge_buckets(buckets, other); }
  static bool is_empty(const State& buckets) { return !kMayLack && buckets.empty(); }
  std::vector<Number> result(const State& buckets) const {
    std::vector<Number> all;
    if (buckets.empty()) return all;
    for (const double fraction : fractions) {
      const double found = percentile_in(buckets, fraction, !std::floating_point<Number>);
      if constexpr (Span<Number>) {
        all.emplace_back(nearest<typename Number::rep>(found));
      } else {
        all.push_back(nearest<Number>(found));
      }
    }
    return all;
  }

  void count(State& buckets, const T& value, int times) {
    if_present(std::invoke(pick, value), [&](Number number) {
      if constexpr (Span<Number>) {
        add_to_buckets(buckets, static_cast<double>(number.count()), times);
      } else {
        add_to_buckets(buckets, static_cast<double>(number), times);
      }
    });
  }
  template <class Plain>
  static Plain nearest(long double number) {
    if constexpr (std::integral<Plain>) {
      number = std::clamp<long double>(number, std::numeric_limits<Plain>::min(),
                                       std::numeric_limits<Plain>::max());
    }
    return static_cast<Plain>(number);
  }
};

template <class T, class F>
struct Percentile : Percentiles<T, F> {
  ResultOf<F, T> result(const Buckets& buckets) const {
    if (buckets.empty()) return {};
    return Percentiles<T, F>::result(buckets).front();
  }
};

}  // namespace tine::detail
