#pragma once

#include "tine/grouped.hpp"

namespace tine {
namespace detail {

/// A function of a row takes its value, or its key and value.
template <class F, class K, class V>
decltype(auto) of_row(F& function, const K& key, const V& value) {
  if constexpr (std::invocable<F&, const K&, const V&>) {
    return std::invoke(function, key, value);
  } else {
    static_assert(std::invocable<F&, const V&>,
                  "tine: this function must take a row's value, or its key and value");
    return std::invoke(function, value);
  }
}

template <class F, class K, class V>
using RowKeyOf = Owned<decltype(of_row(std::declval<F&>(), std::declval<K>(), std::declval<V>()))>;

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
  static constexpr bool kHasTallies = HasTallies<A>;
  A inner;
  std::string name = "regrouped " + name_of(inner);

  void add(State& state, const auto& row, const Stamp& stamp) {
    if (!row.leaves) {
      add_to(inner, state.second, row.value, stamp);
      ++state.first;
    } else if (state.first > 1 || (kHasTallies && state.first == 1)) {
      // A tally that is spilled must hear of every value that leaves.
      inner.retract(state.second, row.value);
      --state.first;
    } else {
      state = {};
    }
  }
  bool is_empty(const State& state) { return state.first == 0 || !has_result(inner, state.second); }
  auto result(const State& state) { return result_of(inner, state.second); }
  void find_tallies(State& state, TallyFinder& finder) {
    find_tallies_in(1, inner, state.second, finder);
  }
};

/// Calls `use(key, before, after)` with a change as a table's kernel gives it.
template <class K, class V, class Use>
void with_change(const EncodedRow& row, Use use) {
  ByteReader in(row.value);
  auto before = read_value<std::optional<V>>(in);
  auto after = read_value<std::optional<V>>(in);
  use(decoded_key<K>(row.key), before, after);
}

/// The `foreign_key` of add_table_join.
template <class K, class V, class RightKey, class F>
class ForeignKeyPicker final : public Implementing<ForeignKeyPicker<K, V, RightKey, F>, Picking> {
 public:
  explicit ForeignKeyPicker(F function) : function_(std::move(function)) {}

  void describe(Schema& schema) const override { describe_type<RightKey>(schema); }
  void pick(Walk& walk, Pieces& out) override {
    do {
      const EncodedRow& row = walk.item<EncodedRow>().value;
      const auto left = decoded<std::optional<V>>(row.value);
      encode_key(left ? RightKey(of_row(function_, decoded_key<K>(row.key), *left)) : RightKey(),
                 out.bytes(), false);
      out.end_piece();
    } while (walk.next());
  }

 private:
  F function_;
};

template <Join kJoin, class K, class L, class R, class F>
auto joined_table(const TablePoint& left_table, const TablePoint& right_table, const Label& label,
                  const Own<Picking>& foreign_key, F combine) {
  using Left = LeftSide<kJoin, L>;
  using Right = RightSide<kJoin, R>;
  static_assert(std::invocable<F&, const Left&, const Right&>,
                "tine: a table join's function takes both values, the side that may be missing as "
                "a std::optional");
  using Out = Owned<std::invoke_result_t<F&, const Left&, const Right&>>;
  require_owned<Out>();
  const auto value_of = [combine](const EncodedRow& row) mutable -> std::optional<Out> {
    ByteReader in(row.value);
    in.sized();
    const auto left = read_value<std::optional<L>>(in);
    const auto right = read_value<std::optional<R>>(in);
    if (!(left && right) && !(left && keeps_left(kJoin)) && !(right && keeps_right(kJoin))) {
      return std::nullopt;
    }
    if constexpr (kJoin == Join::inner) return combine(*left, *right);
    if constexpr (kJoin == Join::left) return combine(*left, right);
    if constexpr (kJoin == Join::right) return combine(left, *right);
    if constexpr (kJoin == Join::full) return combine(left, right);
  };
  return Access::make<Table<K, Out>>(add_table_join(
      left_table, right_table, label, foreign_key,
      new OptionalPicker<EncodedRow, Out, std::remove_const_t<decltype(value_of)>>(value_of)));
}

}  // namespace detail

template <class K, class V>
class RegroupedTable {
 public:
  /// Aggregates the values of the rows that are in each group now, and drops a group with its last
  /// row. The aggregator needs `retract`.
  template <class A>
  auto persistent_aggregate(const std::string& name, A given, detail::Here here = {}) const {
    using Bound = detail::Bound<A, V>;
    static_assert(detail::Retractable<Bound, V>,
                  "tine: rows leave a regrouped table's groups, so its aggregator needs retract; "
                  "count, sum, mean and distinct_count have it");
    auto table = detail::Access::make<Stream<detail::GroupChange<K, V>>>(rows_)
                     .group_by(&detail::GroupChange<K, V>::key)
                     .persistent_aggregate(
                         name, detail::Retracting<Bound>{detail::bound_to<V>(given)}, {}, here);
    detail::note_derived(detail::Access::table(table), input_);
    return table;
  }

 private:
  friend detail::Access;
  RegroupedTable(std::size_t input, const detail::PlanPoint& rows) : input_(input), rows_(rows) {}

  std::size_t input_;
  detail::PlanPoint rows_;
};

/// A named, queryable state with a V for each K. Like a stream, it is a handle for building the
/// job.
template <class K, class V>
class Table {
  using Here = detail::Here;

 public:
  /// One change for each row that a batch writes, deletes or lets expire. They have no event time.
  Stream<Change<K, V>> changes(Here here = {}) const {
    return detail::stream_at<Change<K, V>>(detail::add_transform(
        table_.changes, {"changes", here}, detail::keyed_decoder<Change<K, V>>()));
  }

  /// The same without the deletions and the former values.
  Stream<Entry<K, V>> new_values(Here here = {}) const {
    return detail::transformed<Entry<K, V>, detail::EncodedRow>(
        table_.changes, {"new_values", here}, [](const detail::EncodedRow& row, auto emit) {
          detail::with_change<K, V>(row, [&](K key, auto& /*before*/, auto& after) {
            if (after) emit(Entry<K, V>{std::move(key), std::move(*after)});
          });
        });
  }

  template <class... Arguments>
  void sink(const Arguments&... /*arguments*/) const {
    static_assert(detail::kNever<std::tuple<Arguments...>>,
                  "tine: a table is not a stream; write table.changes().sink(...), or "
                  "table.new_values().sink(...)");
  }

  /// `key_of` takes a row's value, or its key and value. It must give the same key for the same
  /// row.
  template <class F>
  auto group_by(F key_of, Here here = {}) const {
    using Group = detail::RowKeyOf<F, K, V>;
    using Row = detail::GroupChange<Group, V>;
    const auto split = [key_of](const detail::EncodedRow& row, auto emit) mutable {
      detail::with_change<K, V>(row, [&](const K& key, const auto& before, const auto& after) {
        if (before) emit(Row{Group(detail::of_row(key_of, key, *before)), *before, true});
        if (after) emit(Row{Group(detail::of_row(key_of, key, *after)), *after, false});
      });
    };
    return detail::Access::make<RegroupedTable<Group, V>>(
        table_.state,
        detail::add_transform(table_.changes, {"group_by", here}, detail::row_decoder<Row>(split)));
  }

  /// A table of `combine(left, right)` for each key, kept up to date as either side changes.
  template <Join kJoin = Join::inner, class RightKey, class R, class F>
  auto join(const std::string& name, const Table<RightKey, R>& right, F combine,
            Here here = {}) const {
    static_assert(
        std::same_as<K, RightKey>,
        "tine: the keys of the two sides must have the same type; join_on takes a foreign key");
    return detail::joined_table<kJoin, K, V, R>(table_, right.table_, {"join", here, name}, nullptr,
                                                std::move(combine));
  }

  /// The same for each row of this table and the row of `right` that `foreign_key` names.
  template <Join kJoin = Join::inner, class RightKey, class R, class KeyFn, class F>
  auto join_on(const std::string& name, const Table<RightKey, R>& right, KeyFn foreign_key,
               F combine, Here here = {}) const {
    static_assert(!detail::keeps_right(kJoin), "tine: a foreign-key join is inner or left");
    static_assert(std::same_as<detail::RowKeyOf<KeyFn, K, V>, RightKey>,
                  "tine: the keys of the two sides must have the same type");
    return detail::joined_table<kJoin, K, V, R>(
        table_, right.table_, {"join_on", here, name},
        new detail::ForeignKeyPicker<K, V, RightKey, KeyFn>(std::move(foreign_key)),
        std::move(combine));
  }

 protected:
  explicit Table(const detail::TablePoint& table) : table_(table) {}

 private:
  friend detail::Access;
  template <class, class>
  friend class Table;

  detail::TablePoint table_;
};

}  // namespace tine
