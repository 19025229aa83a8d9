#pragma once

#include <string_view>
#include <vector>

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

  T at(std::int64_t index) const { return detail::decoded<T>(entries_.nth(index).value()); }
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
    ++entries_.size;
    entries_.rows->put(entries_.nth(size() - 1), detail::encoded(value));
  }

  void pop_front() {
    entries_.rows->erase(entries_.nth(0));
    entries_.first = --entries_.size == 0 ? 0 : entries_.first + 1;
  }

  void pop_back() {
    entries_.rows->erase(entries_.nth(size() - 1));
    if (--entries_.size == 0) entries_.first = 0;
  }

  void clear() {
    while (!empty()) pop_back();
  }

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
  bool contains(const K& key) const { return row(key).exists(); }

  std::optional<V> get(const K& key) const {
    const detail::Row& found = row(key);
    return found.exists() ? std::optional(detail::decoded<V>(found.value())) : std::nullopt;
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
    detail::Row& found = row(key);
    if (!found.exists()) ++entries_.size;
    entries_.rows->put(found, detail::encoded(value));
  }

  void erase(const K& key) {
    detail::Row& found = row(key);
    if (found.exists()) --entries_.size;
    entries_.rows->erase(found);
  }

  void clear() {
    if (empty()) return;
    for (detail::Row* const found : entries_.range({}, {})) entries_.rows->erase(*found);
    entries_.size = 0;
  }

 private:
  friend detail::Access;

  detail::Row& row(const K& key) const { return entries_.row(detail::encoded_key(key)); }

  std::vector<Entry<K, V>> decoded(const std::vector<detail::Row*>& rows) const {
    std::vector<Entry<K, V>> all;
    all.reserve(rows.size());
    for (const detail::Row* const found : rows) {
      all.push_back({detail::decoded_key<K>(found->key().substr(entries_.prefix.size())),
                     detail::decoded<V>(found->value())});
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

/// The part of a Scope that needs no types.
class Agenda;

template <class P>
class ProcessorOutputs;

void set_timer(Agenda& agenda, std::string_view name, Time at, bool by_clock);
void cancel_timer(Agenda& agenda, std::string_view name);

}  // namespace detail

/// What a processor can do during one call of `on_record` or `on_timer`.
template <class P>
class Scope {
 public:
  const typename P::Key& key() const { return key_; }

  /// The record's event time or the timer's. In a stream without event time, the wall clock.
  Time time() const { return time_; }
  /// The wall clock when the batch was cut.
  Time now() const { return now_; }

  void emit(typename P::Output value) { outputs_.template add<0>(std::move(value)); }

  template <class Side>
  void emit_side(Side value) {
    outputs_.template add<1 + detail::side_index<P, Side>()>(std::move(value));
  }

  /// Calls `on_timer` once the watermark reaches `at` plus the grace. It replaces this key's
  /// event-time timer of the same name.
  void set_timer(std::string_view name, Time at) { set(name, at, false); }
  /// The same by the wall clock.
  void set_clock_timer(std::string_view name, Time at) { set(name, at, true); }
  /// Of either kind.
  void cancel_timer(std::string_view name) { detail::cancel_timer(agenda_, name); }

  /// Once this call returns, drops all of the key's state and timers.
  void forget() { forgets_ = true; }

 private:
  friend detail::Access;

  Scope(const typename P::Key& key, Time time, Time now, detail::Agenda& agenda,
        detail::ProcessorOutputs<P>& outputs, bool& forgets)
      : key_(key), time_(time), now_(now), agenda_(agenda), outputs_(outputs), forgets_(forgets) {}

  void set(std::string_view name, Time at, bool by_clock) {
    static_assert(
        requires(P processor, Scope& scope) { processor.on_timer(Timer(), scope); },
        "tine: a processor that sets timers needs on_timer(const tine::Timer&, "
        "tine::Scope<P>&)");
    detail::set_timer(agenda_, name, at, by_clock);
  }

  const typename P::Key& key_;
  Time time_;
  Time now_;
  detail::Agenda& agenda_;
  detail::ProcessorOutputs<P>& outputs_;
  bool& forgets_;
};

}  // namespace tine
