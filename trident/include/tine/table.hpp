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

/// Notes in the catalog that `table` cannot be added to a job that already has these states.
template <class Derived>
Derived derived_from(std::initializer_list<std::size_t> inputs, Derived table) {
  std::vector<PlanState>& states = Access::point(table).plan->states;
  for (const std::size_t input : inputs)
    states[Access::state(table)].spec.derived_from.push_back(states[input].spec.name);
  return table;
}

/// A table-table join follows both sides, so its look-ups, from node `first` on, wait for neither.
inline void stop_waiting(Plan& plan, std::size_t first) {
  for (; first < plan.nodes.size(); ++first) plan.nodes[first].awaits_table = false;
}

/// Ends a table-table join: `sides` has each key that may have changed, with both of its rows.
template <Join kJoin, class K, class L, class R, class F>
auto joined_table(const Stream<Found<Found<K, L>, R>>& sides, const std::string& name, F combine,
                  Here here) {
  using Left = LeftSide<kJoin, L>;
  using Right = RightSide<kJoin, R>;
  static_assert(std::invocable<F&, const Left&, const Right&>,
                "tine: a table join's function takes both values, the side that may be missing as "
                "a std::optional");
  using Row = Found<Found<K, L>, R>;
  using Out = Owned<std::invoke_result_t<F&, const Left&, const Right&>>;
  const auto value_of = [combine](const Row& row) mutable -> std::optional<Out> {
    const std::optional<L>& left = row.input.value;
    const std::optional<R>& right = row.value;
    if (!(left && right) && !(left && keeps_left(kJoin)) && !(right && keeps_right(kJoin))) {
      return std::nullopt;
    }
    if constexpr (kJoin == Join::inner) return combine(*left, *right);
    if constexpr (kJoin == Join::left) return combine(*left, right);
    if constexpr (kJoin == Join::right) return combine(left, *right);
    if constexpr (kJoin == Join::full) return combine(left, right);
  };
  return sides.group_by([](const Row& row) -> const K& { return row.input.input; })
      .to_table(name, value_of, {}, here);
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
    return detail::derived_from(
        {input_}, rows_.group_by(&detail::GroupChange<K, V>::key)
                      .persistent_aggregate(
                          name, detail::Retracting<Bound>{detail::bound_to<V>(given)}, {}, here));
  }

 private:
  friend detail::Access;
  RegroupedTable(std::size_t input, Stream<detail::GroupChange<K, V>> rows)
      : input_(input), rows_(rows) {}

  std::size_t input_;

  Stream<detail::GroupChange<K, V>> rows_;
};

/// A named, queryable state with a V for each K. Like a stream, it is a handle for building the
/// job.
template <class K, class V>
class Table {
  using Here = detail::Here;

 public:
  /// One change for each row that a batch writes, deletes or lets expire. They have no event time.
  Stream<Change<K, V>> changes() const {
    return detail::Access::make<Stream<Change<K, V>>>(point_);
  }

  /// The same without the deletions and the former values.
  Stream<Entry<K, V>> new_values(Here here = {}) const {
    return detail::transformed<Entry<K, V>>(changes(), here("new_values"),
                                            [](const auto& change, auto emit) {
                                              if (change.after)
                                                emit(Entry<K, V>{change.key, *change.after});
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
    return detail::Access::make<RegroupedTable<Group, V>>(
        state_,
        detail::transformed<Row>(
            changes(), here("group_by"), [key_of](const Change<K, V>& change, auto emit) mutable {
              const auto& [key, before, after] = change;
              if (before) emit(Row{Group(detail::of_row(key_of, key, *before)), *before, true});
              if (after) emit(Row{Group(detail::of_row(key_of, key, *after)), *after, false});
            }));
  }

  /// A table of `combine(left, right)` for each key, kept up to date as either side changes.
  template <Join kJoin = Join::inner, class RightKey, class R, class F>
  auto join(const std::string& name, const Table<RightKey, R>& right, F combine,
            Here here = {}) const {
    static_assert(
        std::same_as<K, RightKey>,
        "tine: the keys of the two sides must have the same type; join_on takes a foreign key");
    const std::size_t first_node = point_.plan->nodes.size();
    const auto sides = changed_keys(here)
                           .merge(right.changed_keys(here))
                           .state_query(*this, {}, here)
                           .state_query(right, &Found<K, V>::input, here);
    detail::stop_waiting(*point_.plan, first_node);
    return detail::derived_from({state_, right.state_},
                                detail::joined_table<kJoin>(sides, name, std::move(combine), here));
  }

  /// The same for each row of this table and the row of `right` that `foreign_key` names.
  template <Join kJoin = Join::inner, class RightKey, class R, class KeyFn, class F>
  auto join_on(const std::string& name, const Table<RightKey, R>& right, KeyFn foreign_key,
               F combine, Here here = {}) const {
    static_assert(!detail::keeps_right(kJoin), "tine: a foreign-key join is inner or left");
    static_assert(std::same_as<detail::RowKeyOf<KeyFn, K, V>, RightKey>,
                  "tine: the keys of the two sides must have the same type");
    // An index finds the rows of this table that a change of `right` affects.
    const std::size_t first_node = point_.plan->nodes.size();
    using Link = std::pair<RightKey, K>;
    using LinkChange = Entry<Link, std::optional<std::monostate>>;
    const auto links =
        detail::transformed<LinkChange>(
            changes(), here("join_on", name),
            [foreign_key](const Change<K, V>& change, auto emit) mutable {
              const auto link = [&](const V& value) {
                return Link(RightKey(detail::of_row(foreign_key, change.key, value)), change.key);
              };
              if (change.before) emit(LinkChange{link(*change.before), std::nullopt});
              if (change.after) emit(LinkChange{link(*change.after), std::monostate()});
            })
            .group_by(&LinkChange::key)
            .to_table(name + ".links", &LinkChange::value, {.shard_fields = 1}, here);
    detail::StateSpec& index = point_.plan->states[detail::Access::state(links)].spec;
    index.name = name + "/links";
    index.internal = true;
    point_.plan->states[state_].links[index.name] = [foreign_key](std::string_view stored_key,
                                                                  std::string_view value) mutable {
      const K key = detail::decoded_key<K>(stored_key);
      return detail::encoded_key(
          Link(RightKey(detail::of_row(foreign_key, key, detail::decoded<V>(value))), key));
    };

    const auto affected =
        right.changed_keys(here)
            .state_scan(links, std::identity(), here)
            .map([](const auto& linked) { return linked.second.key.second; }, here);
    const auto right_key = [foreign_key](const Found<K, V>& row) mutable {
      return row.value ? RightKey(detail::of_row(foreign_key, row.input, *row.value)) : RightKey();
    };
    const auto sides = changed_keys(here)
                           .merge(affected)
                           .state_query(*this, {}, here)
                           .state_query(right, right_key, here);
    detail::stop_waiting(*point_.plan, first_node);
    return detail::derived_from({state_, right.state_},
                                detail::joined_table<kJoin>(sides, name, std::move(combine), here));
  }

 private:
  friend detail::Access;
  template <class, class>
  friend class Table;

  Table(const detail::PlanPoint& point, std::size_t state) : point_(point), state_(state) {}

  Stream<K> changed_keys(Here here) const { return changes().map(&Change<K, V>::key, here); }

  detail::PlanPoint point_;
  std::size_t state_;
};

}  // namespace tine
