#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <map>

#include "tine/detail/aggregation.hpp"
#include "tine/options.hpp"

namespace tine::detail {

/// How dumps and queries show a pane, or an open window.
template <class V>
struct Interval {
  Time start;
  Time end;
  V value;

  BOOST_DESCRIBE_CLASS(Interval, (), (start, end, value), (), ())
};

/// Each pane takes some bytes, which bounds what a damaged count can allocate.
inline std::size_t read_pane_count(ByteReader& in) {
  const std::uint64_t count = in.varint();
  if (count > in.rest().size()) throw_damaged("it ends before its last pane");
  return count;
}

/// One key's row of a window state: aggregates of intervals, ordered by start and then by end.
///
/// For sessions each is a session. For sliding windows each is a pane, which counts towards every
/// window that contains its interval, so a record is added once however many windows overlap. A
/// pane's end moves up past each window that fires, and starts out later for a record that is too
/// late for some of its windows.
template <class A>
struct Panes {
  using State = typename A::State;
  using Stored = StoredAggregate<A>;
  struct Pane {
    Time start;
    Time end;
    State state{};
  };

  /// Most keys have one or two, and each batch copies all the rows that it touches.
  boost::container::small_vector<Pane, 2> all;

  static Schema shown() { return schema_of<std::vector<Interval<AggregateOf<A>>>>(); }
  static Schema hidden() { return schema_of<std::vector<typename Stored::Hidden>>(); }

  void read(ByteReader& in) {
    all.clear();
    if (in.done()) return;
    all.resize(read_pane_count(in));
    for (Pane& pane : all) {
      decode_value(in, pane.start);
      decode_value(in, pane.end);
      Stored::read_result(in, pane.state);
    }
    in.varint();
    for (Pane& pane : all) Stored::read_hidden(in, pane.state);
  }

  void write(A& aggregator, std::string& out) const {
    put_varint(out, all.size());
    for (const Pane& pane : all) {
      encode_value(pane.start, out);
      encode_value(pane.end, out);
      Stored::write_result(aggregator, pane.state, out);
    }
    put_varint(out, all.size());
    for (const Pane& pane : all) Stored::write_hidden(pane.state, out);
  }

  State& at(Time start, Time end) {
    auto place = all.end();
    while (place != all.begin() &&
           std::pair(place[-1].start, place[-1].end) > std::pair(start, end)) {
      --place;
    }
    if (place != all.begin() && place[-1].start == start && place[-1].end == end) {
      return place[-1].state;
    }
    return all.insert(place, Pane{start, end})->state;
  }

  /// The end of the next window to fire, or kNotDue.
  Time first_end() const {
    Time first = kNotDue;
    for (const Pane& pane : all) first = std::min(first, pane.end);
    return first;
  }

  /// The aggregate of the sliding window [start, end).
  State within(A& aggregator, Time start, Time end) {
    State total{};
    auto pane = std::ranges::lower_bound(all, start, {}, &Pane::start);
    for (; pane != all.end() && pane->start < end; ++pane) {
      if (pane->end <= end) aggregator.merge(total, pane->state);
    }
    return total;
  }

  /// Throws the Overflow of any window with the pane [start, end) now. When that fires, no record
  /// could be blamed.
  void check_windows_with(A& aggregator, Time start, Time end, Duration size, Duration slide) {
    const auto first = std::ranges::upper_bound(all, start - size, {}, &Pane::start);
    const auto last = std::ranges::lower_bound(all, start + size, {}, &Pane::start);
    const auto is_large = [&](const Pane& pane) {
      return aggregator.is_large(pane.state, last - first);
    };
    if (std::none_of(first, last, is_large)) return;
    for (; end <= start + size; end += slide) within(aggregator, end - size, end);
  }

  /// Calls `fire(start, end, state)` for each sliding window that ends by `through`, and drops it.
  template <class Fire>
  void fire_sliding(A& aggregator, Duration size, Duration slide, Time through, Fire fire) {
    auto open = all.begin();
    Time next = Time::min();
    while (open != all.end()) {
      Time end = kNotDue;
      for (auto pane = open; pane != all.end() && pane->start < end && end > next; ++pane) {
        end = std::min(end, std::max(pane->end, next));
      }
      if (end > through) break;
      fire(end - size, end, within(aggregator, end - size, end));
      next = end + slide;
      while (open != all.end() && open->start + size < next) ++open;
    }
    all.erase(all.begin(), open);
    for (auto pane = all.begin(); pane != all.end() && pane->start < next; ++pane)
      pane->end = std::max(pane->end, next);
  }
};

/// Numbers the panes of a batch, so that a pane and a number or short text make a short key.
class PaneNumbers {
 public:
  using Bounds = std::pair<Time, Time>;

  std::uint32_t number(const Bounds& bounds) {
    const auto start = static_cast<std::uint64_t>(bounds.first.time_since_epoch().count());
    std::uint32_t& guess = guesses_[start * 0x9e3779b97f4a7c15 >> 56];
    if (guess < all_.size() && all_[guess] == bounds) return guess;
    const auto [found, is_new] = numbers_.try_emplace(bounds, all_.size());
    if (is_new) all_.push_back(bounds);
    return guess = found->second;
  }
  const Bounds& bounds(std::uint32_t number) const { return all_[number]; }
  void clear() { *this = {}; }

 private:
  /// By a hash of the start, the pane that was last asked for.
  std::array<std::uint32_t, 256> guesses_{};
  std::vector<Bounds> all_;
  std::map<Bounds, std::uint32_t> numbers_;
};

/// The latest multiple of `slide` that is not after `time`.
inline Time floor_to(Time time, Duration slide) {
  const Duration over = time.time_since_epoch() % slide;
  return time - (over < Duration(0) ? over + slide : over);
}

}  // namespace tine::detail
