#include "aggregators.hpp"

#include <cmath>

#include "calendar.hpp"
#include "numbers.hpp"
#include "tine/detail/percentiles.hpp"
#include "tine/detail/shard.hpp"
#include "tine/detail/sketch.hpp"
#include "tine/exact_sum.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

using Kinds = AggregateCall::Function;

/// `Logic` has a State, and `add`, `merge` and `result`. It is not given NULL.
template <class Logic>
class AggregatorOf final : public Implementing<AggregatorOf<Logic>, Aggregator> {
  using State = typename Logic::State;

 public:
  explicit AggregatorOf(Logic logic) : logic_(std::move(logic)) {}

  void describe(Schema& state) const override { describe_type<State>(state); }
  bool is_flat() const override { return std::is_trivially_destructible_v<State>; }
  bool grows() const override {
    return requires { Logic::kGrows; };
  }

  void resize(std::size_t slots) override { states_.resize(slots); }
  void clear(std::size_t slot) override { states_[slot] = State(); }

  void add(Walk& walk, const std::uint32_t* slots, std::optional<std::size_t> column) override {
    const auto items = walk.chunk.items<Row>();
    State* const states = states_.data();
    for (std::size_t at = walk.at; at < items.size(); ++at) __builtin_prefetch(states + slots[at]);
    for (std::size_t at = walk.at; at < items.size(); ++at) try {
        const Row& row = items[at].value;
        const Value value = column ? row.values[*column] : whole_value(0);
        if (!value.is_null) logic_.add(states[slots[at]], value, row.weight);
      } catch (...) {
        walk.at = at;
        throw;
      }
  }
  void add(std::size_t slot, Value value, std::int64_t weight) override {
    if (!value.is_null) logic_.add(states_[slot], value, weight);
  }
  void merge(std::size_t slot, std::size_t other) override {
    logic_.merge(states_[slot], states_[other]);
  }
  void merge(std::size_t slot, ByteReader& in) override {
    logic_.merge(states_[slot], detail::read_value<State>(in));
  }
  void write(std::size_t slot, std::string& out) const override {
    encode_value(states_[slot], out);
  }
  Value result(std::size_t slot, Arena& arena) override {
    return logic_.result(states_[slot], arena);
  }

 private:
  Logic logic_;
  std::vector<State> states_;
};

template <class Logic>
Own<Aggregator> aggregator_of(Logic logic) {
  return new AggregatorOf<Logic>(std::move(logic));
}

struct Counting {
  using State = std::int64_t;

  static void add(State& count, Value /*value*/, std::int64_t weight) { count += weight; }
  static void merge(State& count, State other) { count += other; }
  static Value result(State count, Arena& /*arena*/) { return whole_value(count); }
};

/// What sums share. With `is_mean` the result is divided by the count.
struct Summing {
  Type type;
  bool is_mean;
};

struct WholeSum : Summing {
  /// The count, and the sum as a low part and how often 2^64 is to be added to it.
  using State = std::tuple<std::int64_t, std::int64_t, std::int64_t>;

  static Int128 total(const State& state) {
    return (Int128{std::get<2>(state)} << 64) + std::get<1>(state);
  }
  static void add_total(State& state, Int128 more, std::int64_t count) {
    const Int128 sum = total(state) + more;
    const auto low = static_cast<std::int64_t>(sum);
    state = {std::get<0>(state) + count, low, static_cast<std::int64_t>((sum - low) >> 64)};
  }
  static void add(State& state, Value value, std::int64_t weight) {
    add_total(state, Int128{value.whole} * weight, weight);
  }
  static void merge(State& state, const State& other) {
    add_total(state, total(other), std::get<0>(other));
  }
  Value result(const State& state, Arena& arena) const {
    if (std::get<0>(state) == 0) return {};
    if (type.is_whole()) return whole_value(checked_whole(total(state)));
    const Decimal sum = Decimal::from_units(total(state), 0);
    return kept(is_mean ? quotient_of(sum, std::get<0>(state)) : sum, arena);
  }
};

/// A sum has the most places of the values that are in it now. Where those may vary and go, it
/// `kCountsScales`.
template <bool kCountsScales>
struct NumericSum : Summing {
  using State =
      std::tuple<std::int64_t, Decimal, std::conditional_t<kCountsScales, Buckets, std::monostate>>;

  static void add(State& state, Value value, std::int64_t weight) {
    State one{weight, weight == 1 ? *value.decimal : *value.decimal * weight, {}};
    if constexpr (kCountsScales) std::get<2>(one)[value.decimal->scale()] = weight;
    merge(state, one);
  }
  static void merge(State& state, const State& other) {
    auto& [count, sum, scales] = state;
    count += std::get<0>(other);
    if (!sum.try_add(std::get<1>(other))) throw_overflow();
    if constexpr (kCountsScales) merge_buckets(scales, std::get<2>(other));
  }
  Value result(const State& state, Arena& arena) const {
    auto [count, sum, scales] = state;
    if (count == 0) return {};
    if constexpr (kCountsScales) sum = sum.trimmed(scales.empty() ? 0 : scales.rbegin()->first);
    return kept(is_mean ? quotient_of(sum, count) : sum, arena);
  }
};

/// With nothing rounded.
void add_product(ExactSum& sum, double left, double right) {
  const double product = left * right;
  if (!std::isfinite(product)) throw_out_of_range(Kind::double_precision);
  sum.add(product);
  if (const double rest = std::fma(left, right, -product); rest != 0) sum.add(rest);
}

void add_times(ExactSum& sum, double number, std::int64_t times) {
  if (std::isfinite(number)) return add_product(sum, number, static_cast<double>(times));
  for (; times > 0; --times) sum.add(number);
  for (; times < 0; ++times) sum.remove(number);
}

struct FloatSum : Summing {
  using State = std::pair<std::int64_t, ExactSum>;

  static void add(State& state, Value value, std::int64_t weight) {
    state.first += weight;
    add_times(state.second, value.real, weight);
  }
  static void merge(State& state, const State& other) {
    state.first += other.first;
    state.second.add(other.second);
  }
  Value result(const State& state, Arena& /*arena*/) const {
    if (state.first == 0) return {};
    const double sum = state.second.value();
    return real_value(is_mean ? sum / static_cast<double>(state.first)
                              : checked_float(sum, type.kind, std::isfinite(sum)));
  }
};

struct IntervalSum : Summing {
  /// The count, months, days and microseconds.
  using State = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t>;

  static void add(State& state, Value value, std::int64_t weight) {
    const auto [months, days, micros] = *value.interval;
    merge(state, {weight, months * weight, days * weight, checked_whole(Int128{micros} * weight)});
  }
  static void merge(State& state, const State& other) {
    auto& [count, months, days, micros] = state;
    count += std::get<0>(other);
    months += std::get<1>(other);
    days += std::get<2>(other);
    if (__builtin_add_overflow(micros, std::get<3>(other), &micros)) throw_overflow();
  }
  Value result(const State& state, Arena& arena) const {
    const auto [count, months, days, micros] = state;
    const Interval sum{months, days, micros};
    return count == 0 ? Value()
                      : kept(is_mean ? scaled(sum, 1, static_cast<double>(count)) : sum, arena);
  }
};

struct Spread {
  /// The count, the sum, and the sum of the squares.
  using State = std::tuple<std::int64_t, ExactSum, ExactSum>;

  /// Doubles that add up to it exactly.
  static std::vector<double> terms_of(ExactSum sum) {
    std::vector<double> terms;
    while (sum.value() != 0) sum.remove(terms.emplace_back(sum.value()));
    return terms;
  }
  static void add(State& state, Value value, std::int64_t weight) {
    auto& [count, sum, squares] = state;
    count += weight;
    add_times(sum, value.real, weight);
    if (!std::isfinite(value.real)) return;
    ExactSum square;
    add_product(square, value.real, value.real);
    for (const double term : terms_of(square)) add_times(squares, term, weight);
  }
  static void merge(State& state, const State& other) {
    std::get<0>(state) += std::get<0>(other);
    std::get<1>(state).add(std::get<1>(other));
    std::get<2>(state).add(std::get<2>(other));
  }
  static Value result(const State& state, Arena& /*arena*/) {
    const auto& [count, sum, squares] = state;
    if (!std::isfinite(sum.value())) return real_value(std::numeric_limits<double>::quiet_NaN());
    ExactSum spread;
    for (const double term : terms_of(squares)) add_times(spread, term, count);
    for (const double left : terms_of(sum)) {
      for (const double right : terms_of(sum)) add_product(spread, left, -right);
    }
    return real_value(std::max(spread.value(), 0.0));
  }
};

/// Of values that only come.
struct Extreme {
  /// The encoding of the best so far, or nothing.
  using State = std::string;

  Value decode(const State& best, Arena& arena) const {
    ByteReader in(best);
    return best.empty() ? Value() : read_value(type, in, arena);
  }
  void offer(State& best, Value value) const {
    Arena arena;
    if (!best.empty() && compare(type, value, decode(best, arena)) * (is_max ? 1 : -1) <= 0) return;
    best.clear();
    write_value(type, value, best);
  }
  void add(State& best, Value value, std::int64_t /*weight*/) const { offer(best, value); }
  void merge(State& best, const State& other) const {
    if (Arena arena; !other.empty()) offer(best, decode(other, arena));
  }
  Value result(const State& best, Arena& arena) const { return decode(best, arena); }

  Type type;
  bool is_max;
};

/// Keeps the values themselves, in order.
struct Collecting {
  /// How many there are, and how many of each, by its sort key and its encoding.
  using State =
      std::pair<std::int64_t, std::map<std::pair<std::string, std::string>, std::int64_t>>;
  static constexpr bool kGrows = true;

  bool is_list() const { return call.function == Kinds::list; }
  bool is_extreme() const { return call.function == Kinds::min || call.function == Kinds::max; }
  const Type& element() const { return is_list() ? argument.parts.back() : argument; }

  void count(State& state, const std::pair<std::string, std::string>& entry,
             std::int64_t copies) const {
    auto& [total, entries] = state;
    const auto found = entries.try_emplace(entry).first;
    if ((found->second += copies) == 0) entries.erase(found);
    total += copies;
    while (call.limit && total > *call.limit) {
      const auto last = std::prev(entries.end());
      const std::int64_t dropped = std::min(last->second, total - *call.limit);
      total -= dropped;
      if ((last->second -= dropped) == 0) entries.erase(last);
    }
  }
  void add(State& state, Value given, std::int64_t weight) const {
    const Value value = is_list() ? given.items().back() : given;
    std::pair<std::string, std::string> entry;
    for (std::size_t at = 0; at < call.order.size(); ++at)
      write_sort_key(argument.parts[at], given.first[at], call.order[at], entry.first);
    if (call.order.empty())
      write_sort_key(element(), value, {call.function == Kinds::max}, entry.first);
    if (call.function != Kinds::count) write_value(element(), value, entry.second);
    count(state, entry, weight);
  }
  void merge(State& state, const State& other) const {
    for (const auto& [entry, copies] : other.second) count(state, entry, copies);
  }
  Value result(const State& state, Arena& arena) const {
    std::vector<Value> values;
    const std::string* before = nullptr;
    for (const auto& [entry, copies] : state.second) {
      if (copies < 0 || (call.is_distinct && before != nullptr && *before == entry.first)) continue;
      before = &entry.first;
      ByteReader in(entry.second);
      const Value value =
          call.function == Kinds::count ? whole_value(0) : read_value(element(), in, arena);
      if (is_extreme()) return value;
      check_size((Int128{copies} + std::ssize(values)) * sizeof(Value));
      values.insert(values.end(), call.is_distinct ? 1 : static_cast<std::size_t>(copies), value);
    }
    if (!of_distinct) return values.empty() ? Value() : kept(values, arena);
    of_distinct->resize(1);
    of_distinct->clear(0);
    for (const Value& value : values) of_distinct->add(0, value, 1);
    return of_distinct->result(0, arena);
  }

  AggregateCall call;
  Type argument;
  /// What is made of the values, unless they are a list or an extreme.
  Own<Aggregator> of_distinct;
};

struct ApproximateCount {
  using State = Sketch;

  void add(State& sketch, Value value, std::int64_t /*weight*/) const {
    std::string key;
    write_key(type, value, key, true);
    sketch.add(stable_hash(key));
  }
  static void merge(State& sketch, const State& other) { sketch.merge(other); }
  static Value result(const State& sketch, Arena& /*arena*/) {
    return whole_value(sketch.estimate());
  }

  Type type;
};

struct ApproximatePercentile {
  using State = Buckets;

  static void add(State& buckets, Value value, std::int64_t weight) {
    add_to_buckets(buckets, value.real, weight);
  }
  static void merge(State& buckets, const State& other) { merge_buckets(buckets, other); }
  Value result(const State& buckets, Arena& /*arena*/) const {
    return buckets.empty() ? Value() : real_value(percentile_in(buckets, fraction, false));
  }

  double fraction;
};

Own<Aggregator> make_sum(const Summing& summing, const Type& argument, bool retracts) {
  if (argument.is_whole()) return aggregator_of(WholeSum{summing});
  if (argument.is_float()) return aggregator_of(FloatSum{summing});
  if (argument.kind == Kind::interval) return aggregator_of(IntervalSum{summing});
  return retracts && !argument.scale ? aggregator_of(NumericSum<true>{summing})
                                     : aggregator_of(NumericSum<false>{summing});
}

}  // namespace

Own<Aggregator> make_aggregator(const AggregateCall& call, const Type& argument, const Type& result,
                                bool retracts) {
  if (call.is_distinct && call.function != Kinds::list)
    return aggregator_of(
        Collecting{call, argument, make_aggregator({call.function}, argument, result, false)});
  switch (call.function) {
    case Kinds::count:
      return aggregator_of(Counting());
    case Kinds::sum:
    case Kinds::mean:
      return make_sum({result, call.function == Kinds::mean}, argument, retracts);
    case Kinds::min:
    case Kinds::max:
      if (retracts) break;
      return aggregator_of(Extreme{argument, call.function == Kinds::max});
    case Kinds::spread:
      return aggregator_of(Spread());
    case Kinds::approximate_count:
      return aggregator_of(ApproximateCount{argument});
    case Kinds::approximate_percentile:
      return aggregator_of(ApproximatePercentile{call.fraction});
    case Kinds::list:
      break;
  }
  return aggregator_of(Collecting{call, argument});
}

}  // namespace tine::sql
