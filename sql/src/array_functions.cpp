#include <fmt/format.h>

#include <cmath>

#include "calendar.hpp"
#include "functions.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

constexpr std::int64_t kMaxSeries = 1'000'000;

/// The index of the first element that is not distinct from `wanted`, or the array's size.
std::size_t index_of(const Type& array, Value items, Value wanted) {
  const auto is_same = [&](Value item) { return compare(array.element(), item, wanted) == 0; };
  return static_cast<std::size_t>(std::ranges::find_if(items.items(), is_same) -
                                  items.items().begin());
}

/// How many elements of one argument are in the other. NULL is in none.
std::size_t count_shared(const Call& x, std::size_t of) {
  return static_cast<std::size_t>(std::ranges::count_if(x[of].items(), [&](Value item) {
    return !item.is_null && index_of(x.type(0), x[1 - of], item) < x[1 - of].size;
  }));
}

/// Each argument is an array or an element.
Value arrays_joined(const Call& x) {
  std::vector<Value> all;
  bool has_any = false;
  for (std::size_t at = 0; at < x.size(); ++at) {
    const bool is_array = x.type(at).kind == Kind::array;
    std::ranges::copy(is_array ? x[at].items() : std::span(&x[at], 1), std::back_inserter(all));
    has_any |= !is_array || !x[at].is_null;
  }
  return has_any ? x.give(all) : Value();
}

Value array_element(const Call& x) {
  return x.whole(1) >= 1 && x.whole(1) <= x[0].size ? x[0].first[x.whole(1) - 1] : Value();
}

Value array_slice(const Call& x) {
  const std::int64_t end = std::clamp<std::int64_t>(x.whole(2), 0, x[0].size);
  const std::int64_t start = std::clamp<std::int64_t>(x.whole(1), 1, end + 1) - 1;
  return items_value(x[0].first + start, static_cast<std::size_t>(end - start));
}

Value array_position(const Call& x) {
  const std::size_t at = index_of(x.type(0), x[0], x[1]);
  return at < x[0].size ? whole_value(static_cast<std::int64_t>(at) + 1) : Value();
}

Value array_remove(const Call& x) {
  std::vector<Value> others;
  std::ranges::remove_copy_if(x[0].items(), std::back_inserter(others),
                              [&](Value item) { return compare(x.type(1), item, x[1]) == 0; });
  return x[0].is_null ? x[0] : x.give(others);
}

Value array_to_string(const Call& x) {
  TextParts parts;
  for (const Value& item : x[0].items()) {
    if (!item.is_null) parts.add(text_of(x.type(0).element(), item, x.zone()));
  }
  return x.give(parts.joined(x.text(1)));
}

Value series(const Call& x) {
  const bool is_of_times = x.size() > 2 && x.type(2).kind == Kind::interval;
  const Int128 step = is_of_times ? x.interval(2).length() : x.size() > 2 ? x.whole(2) : 1;
  if (step == 0) throw Error("the step of a series cannot be zero");
  std::vector<Value> all;
  for (Int128 next = x.whole(0); step > 0 ? next <= x.whole(1) : next >= x.whole(1);) {
    if (std::ssize(all) == kMaxSeries)
      throw Error(fmt::format("a series may have at most {} values", kMaxSeries));
    all.push_back(whole_value(static_cast<std::int64_t>(next)));
    next = is_of_times
               ? shifted_time(x.size() > 3 ? x.zone() : "UTC", all.back().whole, x.interval(2))
               : next + step;
  }
  return x.give(all);
}

// These two take the values in order, and a fraction.
Value percentile_disc(const Call& x) {
  const auto rank = static_cast<std::size_t>(std::ceil(x.real(1) * x[0].size));
  return x[0].first[std::max<std::size_t>(rank, 1) - 1];
}

Value percentile_cont(const Call& x) {
  const double place = x.real(1) * (x[0].size - 1);
  const double low = x[0].first[static_cast<std::size_t>(place)].real;
  const double high = x[0].first[static_cast<std::size_t>(std::ceil(place))].real;
  return real_value(place == std::floor(place) ? low
                                               : low + (place - std::floor(place)) * (high - low));
}

}  // namespace

std::span<const Function> array_functions() {
  using X = const Call&;
  constexpr auto kTotal = Expr::Is::total;
  static constexpr Function kAll[] = {
      {"tine.element", "T[] int8 > T", array_element},
      {"tine.slice", "T[] int8 int8 > T[]", array_slice},
      {"unnest", "T[] > T[]", [](X x) { return x[0]; }},
      {"cardinality", "T[] > int4", [](X x) { return whole_value(x[0].size); }},
      {"array_length array_upper", "T[] int4 > int4",
       [](X x) { return x.whole(1) == 1 && x[0].size > 0 ? whole_value(x[0].size) : Value(); }},
      {"|| array_cat", "T[] T[] > T[]", arrays_joined, kTotal},
      {"|| array_append", "T[] T > T[]", arrays_joined, kTotal},
      {"|| array_prepend", "T T[] > T[]", arrays_joined, kTotal},
      {"array_position", "T[] T > int4", array_position, kTotal},
      {"array_remove", "T[] T > T[]", array_remove, kTotal},
      {"array_to_string", "T[] text zone > text", array_to_string},
      {"@>", "T[] T[] > bool", [](X x) { return flag_value(count_shared(x, 1) == x[1].size); }},
      {"<@", "T[] T[] > bool", [](X x) { return flag_value(count_shared(x, 0) == x[0].size); }},
      {"&&", "T[] T[] > bool", [](X x) { return flag_value(count_shared(x, 0) > 0); }},
      {"generate_series", "int4 int4 > int4[]", series},
      {"generate_series", "int8 int8 > int8[]", series},
      {"generate_series", "int4 int4 int4 > int4[]", series},
      {"generate_series", "int8 int8 int8 > int8[]", series},
      {"generate_series", "timestamp timestamp interval > timestamp[]", series},
      {"generate_series", "timestamptz timestamptz interval zone > timestamptz[]", series},
      {"tine.percentile_disc", "T[] float8 > T", percentile_disc},
      {"tine.percentile_cont", "float8[] float8 > float8", percentile_cont},
  };
  return kAll;
}

}  // namespace tine::sql
