#pragma once

#include "tine/detail/aggregation.hpp"
#include "tine/detail/sketch.hpp"
#include "tine/exact_sum.hpp"

// Each takes the stream's type T and a function F that picks what to aggregate from a T.
namespace tine::detail {

template <class Total, class Number>
void add_checked(Total& total, const Number& number) {
  if constexpr (std::same_as<Total, ExactSum>) {
    total.add(number);
  } else if constexpr (std::same_as<Total, Decimal>) {
    if (!total.try_add(number)) throw_overflow();
  } else if constexpr (Span<Total>) {
    std::int64_t count = total.count();
    add_checked(count, number.count());
    total = Total(count);
  } else {
    Total sum = 0;
    if (__builtin_add_overflow(total, +number, &sum)) throw_overflow();
    total = sum;
  }
}

template <class Total, class Number>
void subtract_checked(Total& total, Number number) {
  if constexpr (std::same_as<Total, ExactSum>) {
    total.remove(number);
  } else if constexpr (!std::integral<Total>) {
    add_checked(total, -number);
  } else if (__builtin_sub_overflow(total, +number, &total)) {
    throw_overflow();
  }
}

template <template <class, class> class Aggregator, class F, class... Settings>
struct UnboundAggregator {
  using Unbound = void;
  F pick;
  std::tuple<Settings...> settings;

  template <class T>
  auto bind() const {
    static_assert(std::invocable<F&, const T&>,
                  "tine: this aggregator's function cannot be called with this stream's values");
    return std::apply([&](auto... given) { return Aggregator<T, F>{pick, given...}; }, settings);
  }
};

struct Count {
  using State = std::int64_t;
  static constexpr std::string_view name = "count";

  static void add(State& count, const auto& /*value*/) { ++count; }
  static void merge(State& count, State other) { add_checked(count, other); }
  static void retract(State& count, const auto& /*value*/) { --count; }
};

/// Calls `use` with the number, unless it is an empty optional.
template <class Picked, class Use>
void if_present(const Picked& picked, Use use) {
  if constexpr (Optional<Picked>) {
    if (picked) use(*picked);
  } else {
    use(picked);
  }
}

template <class Picked>
bool is_absent(const Picked& picked) {
  if constexpr (Optional<Picked>) return !picked;
  return false;
}

/// Sums that are not can be added in their millions, whatever their scales.
inline bool is_large_decimal(const Decimal& sum) {
  constexpr int kDigitsOnEachSide = 15;
  return sum.scale() > kDigitsOnEachSide || digits_of(sum) - sum.scale() > kDigitsOnEachSide;
}

template <class T, class F>
struct Sum {
  using Number = typename Unwrapped<ResultOf<F, T>>::type;
  static_assert(std::is_arithmetic_v<Number> || std::same_as<Number, Decimal> || Span<Number>,
                "tine: sum and mean need numbers; pick one, as in tine::sum(&Bid::price)");
  using Whole = std::conditional_t<std::unsigned_integral<Number> && sizeof(Number) == 8,
                                   std::uint64_t, std::int64_t>;
  using State = std::conditional_t<std::floating_point<Number>, ExactSum,
                                   std::conditional_t<std::integral<Number>, Whole, Number>>;
  static constexpr std::string_view name = "sum";
  F pick;

  void add(State& sum, const T& value) {
    if_present(std::invoke(pick, value), [&](Number number) { add_checked(sum, number); });
  }
  static void merge(State& sum, const State& other) { add_checked(sum, other); }
  static double result(const State& sum)
    requires std::floating_point<Number>
  {
    return sum.value();
  }
  void retract(State& sum, const T& value) {
    if_present(std::invoke(pick, value), [&](Number number) { subtract_checked(sum, number); });
  }
  static bool is_large(const State& sum, std::int64_t parts)
    requires(!std::floating_point<Number>)
  {
    Whole unused = 0;
    if constexpr (std::same_as<Number, Decimal>) {
      return is_large_decimal(sum);
    } else if constexpr (Span<Number>) {
      return __builtin_mul_overflow(sum.count(), parts, &unused);
    } else {
      return __builtin_mul_overflow(sum, parts, &unused);
    }
  }
};

/// Format 1 stored a pair, which is read as `first` and `second`.
template <class Low>
struct WideSumAndCount {
  /// The sum is this, and 2^64 for each of `carries`.
  Low first = 0;
  std::int64_t second = 0;
  std::int64_t carries = 0;

  void add(Low number) {
    if (__builtin_add_overflow(first, number, &first)) carries += number > 0 ? 1 : -1;
  }
  void remove(Low number) {
    if (__builtin_sub_overflow(first, number, &first)) carries -= number > 0 ? 1 : -1;
  }
  long double sum() const { return static_cast<long double>(carries) * 0x1p64L + first; }

  BOOST_DESCRIBE_CLASS(WideSumAndCount, (), (first, second, carries), (), ())
};

/// The mean of optionals is itself one, since a group may have no number.
template <class T, class F>
struct NumberMean {
  using Number = typename Sum<T, F>::Number;
  static constexpr bool kReal = std::floating_point<Number>;
  static constexpr bool kMayLack = Optional<ResultOf<F, T>>;
  using State = std::conditional_t<kReal, std::pair<ExactSum, std::int64_t>,
                                   WideSumAndCount<typename Sum<T, F>::State>>;
  static constexpr std::string_view name = "mean";
  F pick;

  static auto& total(State& state) {
    if constexpr (kReal) {
      return state.first;
    } else {
      return state;
    }
  }
  void add(State& state, const T& value) {
    if_present(std::invoke(pick, value), [&](Number number) {
      total(state).add(number);
      ++state.second;
    });
  }
  static void merge(State& state, const State& other) {
    total(state).add(other.first);
    state.second += other.second;
    if constexpr (!kReal) state.carries += other.carries;
  }
  void retract(State& state, const T& value) {
    if_present(std::invoke(pick, value), [&](Number number) {
      total(state).remove(number);
      --state.second;
    });
  }
  static bool is_empty(const State& state) { return !kMayLack && state.second == 0; }
  static std::conditional_t<kMayLack, std::optional<double>, double> result(const State& state) {
    if (state.second == 0) return {};
    if constexpr (kReal) {
      return state.first.value() / static_cast<double>(state.second);
    } else {
      return static_cast<double>(state.sum() / state.second);
    }
  }
};

template <class T, class F>
struct DecimalMean {
  static constexpr bool kMayLack = Optional<ResultOf<F, T>>;
  using State = std::pair<Decimal, std::int64_t>;
  static constexpr std::string_view name = "mean";
  F pick;

  void add(State& state, const T& value) {
    if_present(std::invoke(pick, value), [&](const Decimal& one) { merge(state, {one, 1}); });
  }
  static void merge(State& state, const State& other) {
    add_checked(state.first, other.first);
    state.second += other.second;
  }
  void retract(State& state, const T& value) {
    if_present(std::invoke(pick, value), [&](const Decimal& one) { merge(state, {-one, -1}); });
  }
  static bool is_large(const State& state, std::int64_t /*parts*/) {
    return is_large_decimal(state.first);
  }
  static bool is_empty(const State& state) { return !kMayLack && state.second == 0; }
  static ResultOf<F, T> result(const State& state) {
    if (state.second == 0) return {};
    return mean_of(state.first, state.second);
  }
};

/// Of times or durations. It is one of them, rounded to the nearest.
template <class T, class F>
struct TimeMean : DecimalMean<T, F> {
  using State = typename DecimalMean<T, F>::State;
  using Picked = typename Unwrapped<ResultOf<F, T>>::type;

  void add(State& state, const T& value) { count(state, value, 1); }
  void retract(State& state, const T& value) { count(state, value, -1); }
  static ResultOf<F, T> result(const State& state) {
    if (state.second == 0) return {};
    const Decimal mean = state.first.divided_by(state.second, 0);
    return Scalar<Picked>::from(static_cast<std::int64_t>(mean.units()));
  }

  void count(State& state, const T& value, int times) {
    if_present(std::invoke(this->pick, value), [&](Picked one) {
      this->merge(state, {Decimal(Scalar<Picked>::to(one)) * times, times});
    });
  }
};

template <class T, class F, class Picked = typename Unwrapped<ResultOf<F, T>>::type>
using MeanFor = std::conditional_t<
    std::same_as<Picked, Decimal>, DecimalMean<T, F>,
    std::conditional_t<Span<Picked> || Instant<Picked>, TimeMean<T, F>, NumberMean<T, F>>>;
template <class T, class F>
struct Mean : MeanFor<T, F> {};

/// Like <, but NaN is above every number, so that an extreme does not depend on the order of input.
template <class Left, class Right>
bool is_below(const Left& left, const Right& right) {
  if constexpr (std::floating_point<Left>) {
    return left < right || (left == left && right != right);
  } else {
    return left < right;
  }
}

/// An empty optional beats nothing, and every value beats it.
template <bool kLargest, class Left, class Right>
bool beats(const Left& challenger, const Right& holder) {
  if constexpr (Optional<Left>) {
    return challenger && (!holder || beats<kLargest>(*challenger, *holder));
  } else {
    return kLargest ? is_below(holder, challenger) : is_below(challenger, holder);
  }
}

template <bool kLargest, class T, class F>
struct Extreme {
  using State = std::optional<KeyOf<F, T>>;
  using StateIsOptionalResult = void;
  static constexpr std::string_view name = kLargest ? "max" : "min";
  F pick;

  void add(State& best, const T& value) {
    KeyOf<F, T> picked(std::invoke(pick, value));
    if (!best || beats<kLargest>(picked, *best)) best = std::move(picked);
  }
  static void merge(State& best, const State& other) {
    if (other && (!best || beats<kLargest>(*other, *best))) best = other;
  }
};
template <class T, class F>
struct Min : Extreme<false, T, F> {};
template <class T, class F>
struct Max : Extreme<true, T, F> {};

template <bool kLast, class T, class F>
struct End {
  using State = std::optional<std::pair<Stamp, KeyOf<F, T>>>;
  static constexpr std::string_view name = kLast ? "last" : "first";
  F pick;

  static bool replaces(const Stamp& stamp, const State& held) {
    return !held || (kLast ? stamp >= held->first : stamp < held->first);
  }
  void add(State& held, const T& value, const Stamp& stamp) {
    if (replaces(stamp, held)) held.emplace(stamp, KeyOf<F, T>(std::invoke(pick, value)));
  }
  static void merge(State& held, const State& other) {
    if (other && replaces(other->first, held)) held = other;
  }
  static bool is_empty(const State& held) { return !held; }
  static KeyOf<F, T> result(const State& held) { return filled(held).second; }
};
template <class T, class F>
struct First : End<false, T, F> {};
template <class T, class F>
struct Last : End<true, T, F> {};

/// The whole value with the best score. Of equal scores the later wins, as in Trident.
template <bool kLargest, class T, class F>
struct Best {
  using State = std::optional<std::tuple<KeyOf<F, T>, Stamp, Owned<T>>>;
  static constexpr std::string_view name = kLargest ? "max_by" : "min_by";
  F pick;

  static bool replaces(const KeyOf<F, T>& score, const Stamp& stamp, const State& held) {
    if (!held || beats<kLargest>(score, std::get<0>(*held))) return true;
    return !beats<kLargest>(std::get<0>(*held), score) && stamp >= std::get<1>(*held);
  }
  void add(State& held, const T& value, const Stamp& stamp) {
    KeyOf<F, T> score(std::invoke(pick, value));
    if (replaces(score, stamp, held)) held.emplace(std::move(score), stamp, Owned<T>(value));
  }
  static void merge(State& held, const State& other) {
    if (other && replaces(std::get<0>(*other), std::get<1>(*other), held)) held = other;
  }
  static bool is_empty(const State& held) { return !held; }
  static Owned<T> result(const State& held) { return std::get<2>(filled(held)); }
};
template <class T, class F>
struct MinBy : Best<false, T, F> {};
template <class T, class F>
struct MaxBy : Best<true, T, F> {};

/// The whole values with the best scores, best first. Of equal scores the earlier wins.
template <bool kLargest, class T, class F>
struct Ranking {
  using Ranked = std::tuple<KeyOf<F, T>, Stamp, Owned<T>>;
  using State = std::vector<Ranked>;
  F pick;
  std::size_t size;
  std::string name = (kLargest ? "top " : "bottom ") + std::to_string(size);

  template <class Value>
  void insert(State& best, const KeyOf<F, T>& score, const Stamp& stamp, const Value& value) const {
    const auto place = std::ranges::partition_point(best, [&](const Ranked& held) {
      if (beats<kLargest>(std::get<0>(held), score)) return true;
      return !beats<kLargest>(score, std::get<0>(held)) && std::get<1>(held) <= stamp;
    });
    if (static_cast<std::size_t>(place - best.begin()) >= size) return;
    best.emplace(place, score, stamp, Owned<T>(value));
    if (best.size() > size) best.pop_back();
  }
  void add(State& best, const T& value, const Stamp& stamp) {
    insert(best, KeyOf<F, T>(std::invoke(pick, value)), stamp, value);
  }
  void merge(State& best, const State& other) const {
    for (const auto& [score, stamp, value] : other) insert(best, score, stamp, value);
  }
  static std::vector<Owned<T>> result(const State& best) {
    std::vector<Owned<T>> values;
    values.reserve(best.size());
    for (const Ranked& ranked : best) values.push_back(std::get<2>(ranked));
    return values;
  }
};
template <class T, class F>
struct Top : Ranking<true, T, F> {};
template <class T, class F>
struct Bottom : Ranking<false, T, F> {};

/// Of entries with distinct keys: those with the largest values. Of equals, the least key wins.
template <class K, class V>
struct TopKeys {
  using State = std::vector<Entry<K, V>>;
  std::size_t size;
  std::string name = "top " + std::to_string(size) + " keys";

  void add(State& best, const auto& entry) const {
    const auto place = std::ranges::partition_point(best, [&](const Entry<K, V>& held) {
      if (beats<true>(held.value, entry.value)) return true;
      return !beats<true>(entry.value, held.value) &&
             encoded_key(held.key) < encoded_key(entry.key);
    });
    if (static_cast<std::size_t>(place - best.begin()) >= size) return;
    best.insert(place, {entry.key, entry.value});
    if (best.size() > size) best.pop_back();
  }
  void merge(State& best, const State& other) const {
    for (const Entry<K, V>& entry : other) add(best, entry);
  }
};

void add_to_tally(Tally& tally, std::string value, std::int64_t times);
void merge_tallies(Tally& tally, const Tally& other);
// In a tally of optionals, which `may_lack` a value, rows of format 1 may hold the empty one.
std::int64_t distinct_in(const Tally& tally, bool may_lack);
void drop_absent(Tally& tally);

template <class T, class F>
struct DistinctCount {
  using State = Tally;
  static constexpr std::string_view name = "distinct_count";
  static constexpr bool kGrows = true;
  static constexpr bool kHasTallies = true;
  static constexpr bool kMayLack = Optional<ResultOf<F, T>>;
  F pick;

  void add(State& seen, const T& value) {
    const auto& picked = std::invoke(pick, value);
    if (!is_absent(picked)) add_to_tally(seen, encoded_key(picked), 1);
  }
  static void merge(State& seen, const State& other) { merge_tallies(seen, other); }
  void retract(State& seen, const T& value) {
    const auto& picked = std::invoke(pick, value);
    if (!is_absent(picked)) add_to_tally(seen, encoded_key(picked), -1);
  }
  static std::int64_t result(const State& seen) { return distinct_in(seen, kMayLack); }
  static void find_tallies(State& seen, TallyFinder& finder) {
    if constexpr (kMayLack) drop_absent(seen);
    finder.found(seen);
  }
};

template <class T, class F>
struct ApproximateDistinctCount {
  using State = Sketch;
  static constexpr std::string_view name = "approximate_distinct_count";
  F pick;

  void add(State& sketch, const T& value) {
    const auto& picked = std::invoke(pick, value);
    if (!is_absent(picked)) sketch.add(stable_hash(encoded_key(picked)));
  }
  static void merge(State& sketch, const State& other) { sketch.merge(other); }
  static std::int64_t result(const State& sketch) { return sketch.estimate(); }
};

/// Several aggregators in one pass. Their results make an R, or a tuple if R is void.
template <class R, class T, class... As>
struct Together {
  using State = std::tuple<typename As::State...>;
  using Result = std::conditional_t<std::is_void_v<R>, std::tuple<AggregateOf<As>...>, R>;
  static constexpr bool kGrows = (Grows<As> || ...);
  static constexpr bool kHasTallies = (HasTallies<As> || ...);
  std::tuple<As...> parts;
  std::string name =
      std::apply([](const auto&... part) { return ((name_of(part) + ";") + ...); }, parts);

  static void each(auto visit) {
    boost::mp11::mp_for_each<boost::mp11::mp_iota_c<sizeof...(As)>>(visit);
  }
  void add(State& state, const T& value, const Stamp& stamp) {
    each([&](auto at) { add_to(std::get<at>(parts), std::get<at>(state), value, stamp); });
  }
  void merge(State& state, const State& other)
    requires(Mergeable<As> && ...)
  {
    each([&](auto at) { std::get<at>(parts).merge(std::get<at>(state), std::get<at>(other)); });
  }
  void retract(State& state, const T& value)
    requires(Retractable<As, T> && ...)
  {
    each([&](auto at) { std::get<at>(parts).retract(std::get<at>(state), value); });
  }
  bool is_large(const State& state, std::int64_t count)
    requires(MayOverflow<As> || ...)
  {
    bool large = false;
    each([&](auto at) {
      if constexpr (MayOverflow<std::tuple_element_t<at, std::tuple<As...>>>) {
        large |= std::get<at>(parts).is_large(std::get<at>(state), count);
      }
    });
    return large;
  }
  void find_tallies(State& state, TallyFinder& finder) {
    each([&](auto at) { find_tallies_in(at, std::get<at>(parts), std::get<at>(state), finder); });
  }
  bool is_empty(const State& state) {
    bool empty = false;
    each([&](auto at) { empty |= !has_result(std::get<at>(parts), std::get<at>(state)); });
    return empty;
  }
  Result result(const State& state) {
    return [&]<std::size_t... kAt>(std::index_sequence<kAt...>) {
      return Result{result_of(std::get<kAt>(parts), std::get<kAt>(state))...};
    }(std::index_sequence_for<As...>());
  }
};

template <class R, class... As>
struct UnboundTogether {
  using Unbound = void;
  std::tuple<As...> parts;

  template <class T>
  auto bind() const {
    return std::apply(
        [](const As&... part) { return Together<R, T, Bound<As, T>...>{{bound_to<T>(part)...}}; },
        parts);
  }
};

}  // namespace tine::detail
