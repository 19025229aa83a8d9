#pragma once

#include <string_view>
#include <vector>

#include "tine/detail/builder.hpp"
#include "tine/detail/entries.hpp"

/// A processor is a described struct, of which `process` keeps one for each key:
///
///     struct Watch {
///       using Key = std::string;
///       using Output = Alert;
///       using SideOutputs = std::tuple<Audit>;  // optional
///
///       std::int64_t seen = 0;       // any member with a codec is value state
///       tine::List<Payment> recent;  // a row per entry, as is tine::Map
///       tine::Setting<int> limit;    // not stored
///
///       void on_record(const Payment& payment, tine::Scope<Watch>& scope);
///       void on_timer(const tine::Timer& timer, tine::Scope<Watch>& scope);  // optional
///     };
///     BOOST_DESCRIBE_STRUCT(Watch, (), (seen, recent, limit))
///
/// A new key starts as a copy of the prototype given to `process`. An object that equals it takes
/// no room.
namespace tine {

/// A processor's member that comes from the prototype in every run, and is not stored.
template <class T>
struct Setting {
  T value{};
};

/// A processor's member that holds a queue. Each operation touches one row, however long it is.
template <class T>
class List {
 public:
  std::int64_t size() const { return entries_.size; }
  bool empty() const { return size() == 0; }

  T at(std::int64_t index) const { return detail::decoded<T>(entries_.nth(index)); }
  T front() const { return at(0); }
  T back() const { return at(size() - 1); }

  std::vector<T> values() const {
    std::vector<T> all;
    all.reserve(static_cast<std::size_t>(size()));
    for (std::int64_t index = 0; index < size(); ++index) all.push_back(at(index));
    return all;
  }

  void push_back(const T& value) {
    detail::require_owned<T>();
    entries_.push_back(detail::encoded(value));
  }

  void pop_front() { entries_.pop_front(); }
  void pop_back() { entries_.pop_back(); }
  void clear() { entries_.clear(); }

 private:
  friend detail::Access;
  detail::Entries entries_;
};

/// A processor's member that holds an ordered map, with a row per entry.
template <class K, class V>
class Map {
 public:
  std::int64_t size() const { return entries_.size; }
  bool empty() const { return size() == 0; }
  bool contains(const K& key) const { return entries_.get(detail::encoded_key(key)).has_value(); }

  std::optional<V> get(const K& key) const {
    const auto found = entries_.get(detail::encoded_key(key));
    return found ? std::optional<V>(detail::decoded<V>(*found)) : std::nullopt;
  }

  /// In key order.
  std::vector<Entry<K, V>> entries() const { return decoded(entries_.range({}, {})); }

  /// Those in [from, to).
  std::vector<Entry<K, V>> entries(const K& from, const K& to) const {
    const std::string end = detail::encoded_key(to);
    if (end.empty()) return {};
    return decoded(entries_.range(detail::encoded_key(from), end));
  }

  void put(const K& key, const V& value) {
    detail::require_owned<V>();
    entries_.put(detail::encoded_key(key), detail::encoded(value));
  }

  void erase(const K& key) { entries_.erase(detail::encoded_key(key)); }
  void clear() { entries_.clear(); }

 private:
  friend detail::Access;

  static std::vector<Entry<K, V>> decoded(const std::vector<detail::EncodedRow>& rows) {
    std::vector<Entry<K, V>> all;
    all.reserve(rows.size());
    for (const auto& [key, value] : rows) {
      all.push_back({detail::decoded_key<K>(key), detail::decoded<V>(value)});
    }
    return all;
  }

  detail::Entries entries_;
};

struct Timer {
  std::string name;
  Time at;
  /// Set by `set_clock_timer`, not by `set_timer`.
  bool by_clock = false;
};

namespace detail {

template <class P>
struct SideOutputsOf {
  using type = std::tuple<>;
};
template <class P>
  requires requires { typename P::SideOutputs; }
struct SideOutputsOf<P> {
  using type = typename P::SideOutputs;
};

/// The place of Side in the processor's SideOutputs.
template <class P, class Side>
constexpr std::size_t side_index() {
  static_assert(boost::mp11::mp_contains<typename SideOutputsOf<P>::type, Side>::value,
                "tine: this type is not among the processor's SideOutputs");
  return boost::mp11::mp_find<typename SideOutputsOf<P>::type, Side>::value;
}

}  // namespace detail

/// What a processor can do during one call of `on_record` or `on_timer`.
template <class P>
class Scope {
 public:
  const typename P::Key& key() const { return key_; }

  /// The record's event time or the timer's. In a stream without event time, the wall clock.
  Time time() const { return call_.time; }
  /// The wall clock when the input was last cut into a batch.
  Time now() const { return call_.now; }

  void emit(typename P::Output value) { give(0, std::move(value)); }

  template <class Side>
  void emit_side(Side value) {
    give(1 + detail::side_index<P, Side>(), std::move(value));
  }

  /// Calls `on_timer` once the watermark reaches `at` plus the grace. It replaces this key's
  /// event-time timer of the same name.
  void set_timer(std::string_view name, Time at) { set(name, at, false); }
  /// The same by the wall clock.
  void set_clock_timer(std::string_view name, Time at) { set(name, at, true); }
  /// Of either kind.
  void cancel_timer(std::string_view name) { detail::cancel_timer(call_.agenda, name); }

  /// Once this call returns, drops all of the key's state and timers.
  void forget() { call_.forgets = true; }

 private:
  friend detail::Access;

  Scope(const typename P::Key& key, detail::ProcessorCall& call) : key_(key), call_(call) {}

  template <class Value>
  void give(std::size_t output, Value value) {
    detail::require_owned<Value>();
    call_.outputs[output]->add_copying<Value>(std::move(value), call_.meta);
  }

  void set(std::string_view name, Time at, bool by_clock) {
    static_assert(
        requires(P processor, Scope& scope) { processor.on_timer(Timer(), scope); },
        "tine: a processor that sets timers needs on_timer(const tine::Timer&, "
        "tine::Scope<P>&)");
    detail::set_timer(call_.agenda, name, at, by_clock);
  }

  const typename P::Key& key_;
  detail::ProcessorCall& call_;
};

}  // namespace tine
