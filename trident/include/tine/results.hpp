#pragma once

#include <boost/describe/class.hpp>
#include <optional>
#include <type_traits>

#include "tine/options.hpp"

// The values that operators give. All can be shuffled, stored and written as JSON.
namespace tine {

template <class K, class V>
struct Entry {
  K key;
  V value;

  bool operator==(const Entry&) const = default;
  BOOST_DESCRIBE_CLASS(Entry, (), (key, value), (), ())
};
template <class K, class V>
Entry(K, V) -> Entry<K, V>;

/// What one batch did to a table's row. `before` is empty for a new row, `after` for a deleted one.
template <class K, class V>
struct Change {
  K key;
  std::optional<V> before;
  std::optional<V> after;

  bool operator==(const Change&) const = default;
  BOOST_DESCRIBE_CLASS(Change, (), (key, before, after), (), ())
};
template <class K, class V>
Change(K, std::optional<V>, std::optional<V>) -> Change<K, V>;

/// The input of a look-up, and what the table has for it.
template <class T, class V>
struct Found {
  T input;
  std::optional<V> value;

  bool operator==(const Found&) const = default;
  BOOST_DESCRIBE_CLASS(Found, (), (input, value), (), ())
};
template <class T, class V>
Found(T, std::optional<V>) -> Found<T, V>;

/// The result of one key's window [start, end).
template <class K, class V>
struct Windowed {
  K key;
  Time start;
  Time end;
  V value;
  /// False for the early results of a window that is `updating`, and for a window that an upgrade
  /// has left without some of its records.
  bool is_final = true;

  bool operator==(const Windowed&) const = default;
  BOOST_DESCRIBE_CLASS(Windowed, (), (key, start, end, value, is_final), (), ())
};
template <class K, class V>
Windowed(K, Time, Time, V, bool = true) -> Windowed<K, V>;

/// A side that the kind of join lets be missing is a std::optional.
template <class K, class L, class R>
struct Joined {
  K key;
  L left;
  R right;

  bool operator==(const Joined&) const = default;
  BOOST_DESCRIBE_CLASS(Joined, (), (key, left, right), (), ())
};
template <class K, class L, class R>
Joined(K, L, R) -> Joined<K, L, R>;

namespace detail {

template <Join kJoin, class L>
using LeftSide = std::conditional_t<keeps_right(kJoin), std::optional<L>, L>;
template <Join kJoin, class R>
using RightSide = std::conditional_t<keeps_left(kJoin), std::optional<R>, R>;
template <Join kJoin, class K, class L, class R>
using JoinResult = Joined<K, LeftSide<kJoin, L>, RightSide<kJoin, R>>;

}  // namespace detail
}  // namespace tine
