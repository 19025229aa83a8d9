// A job with the kinds of state that Tine 0.2 added. It must keep fitting the fixtures of every
// release since. more_state_model.py says what it computes.
#include <tine/tine.hpp>

#include "held_sink.hpp"

using namespace std::chrono_literals;

namespace {

using Int = std::int64_t;

struct Event {
  Int id;
  std::string key;
  tine::Time at;
  Int amount;
};
BOOST_DESCRIBE_STRUCT(Event, (), (id, key, at, amount))

/// What the sink "out" is given by the state `origin`.
struct Line {
  std::string origin;
  std::string key;
  std::vector<Int> numbers;
};
BOOST_DESCRIBE_STRUCT(Line, (), (origin, key, numbers))

using Typed =
    std::tuple<tine::Decimal, tine::Date, tine::Timestamp, std::chrono::microseconds, tine::Bytes>;
using Either = std::variant<Int, std::string>;

tine::Decimal money(const Event& event) { return tine::Decimal("1.25") * event.amount; }

/// The decimal is negative, zero or wider than 64 bits, and the first times are before 1970.
Typed typed(const Event& event) {
  const Int number = event.id % 3 - 1;
  return {tine::Decimal("123456789012345678901234.5") * number,
          tine::Date(std::chrono::days(number)), tine::Timestamp(std::chrono::microseconds(number)),
          std::chrono::microseconds(number), tine::Bytes{std::string("\0\xff", 2)}};
}

/// So many distinct numbers for each event. Half of them are also the next event's.
auto overlapping(Int count) {
  return [count](const Event& event) {
    std::vector<Int> numbers;
    for (Int part = 0; part < count; ++part) numbers.push_back(event.id * count / 2 + part);
    return numbers;
  };
}

Int milliseconds(tine::Time time) { return time.time_since_epoch().count(); }

template <class Windows, class Aggregator>
tine::Stream<Line> window_lines(const Windows& windows, const std::string& name,
                                Aggregator aggregator) {
  return windows.aggregate(name, aggregator).map([name](const auto& window) {
    Line line{name, window.key, {milliseconds(window.start), milliseconds(window.end)}};
    if constexpr (std::same_as<decltype(window.value), std::string>) {
      line.numbers.push_back(std::stoll(window.value));
    } else {
      line.numbers.push_back(window.value);
    }
    return line;
  });
}

void add_tables(const tine::Stream<Event>& events) {
  const auto by_key = events.group_by(&Event::key);
  by_key.persistent_aggregate("count", tine::count());
  by_key.persistent_aggregate(
      "together", tine::together(tine::sum(money), tine::mean(money), tine::mean(&Event::amount),
                                 tine::percentile(0.5, &Event::amount),
                                 tine::percentiles({0.25, 0.75}, &Event::amount)));
  by_key.to_table("latest", [](const Event& event) {
    return std::pair(typed(event), event.id % 2 == 0 ? Either(event.id) : Either(event.key));
  });
  events.group_by(typed).persistent_aggregate("typed", tine::count());
}

void add_large_tables(const tine::Stream<Event>& events) {
  events.group_by([](const Event& event) { return std::string(40'000, 'k') + event.key; })
      .persistent_aggregate("long", tine::count());
  events.flat_map(overlapping(12)).persistent_aggregate("distinct", tine::distinct_count());
  // Megabytes in one shard that never change, so that savepoints have pieces to share.
  events.filter([](const Event& event) { return event.id < 40; })
      .group_by([](const Event& event) { return std::pair(true, event.id); })
      .to_table("ballast", [](const Event& /*event*/) { return std::string(100'000, 'b'); },
                {.shard_fields = 1});
}

/// Windows that all stay open, so that one key's row outgrows its limit.
tine::Stream<Line> spilled_lines(const tine::Stream<Event>& events) {
  const auto one_key = [](const auto& /*value*/) { return std::string("all"); };
  const auto wide =
      tine::max([](const Event& event) { return std::to_string(event.id).append(500, ' '); });
  const auto all = events.group_by(one_key);
  const auto numbers = events.flat_map(overlapping(80)).group_by(one_key);
  return window_lines(all.window(tine::tumbling(100ms, {.grace = 1h})), "panes", wide)
      .merge(window_lines(all.window(tine::session(50ms, {.grace = 1h})), "sessions", wide),
             window_lines(numbers.window(tine::tumbling(1h)), "pieces", tine::distinct_count()));
}

tine::Stream<Line> timed_lines(const tine::Stream<Event>& events) {
  const auto by_key = events.group_by(&Event::key);
  const auto tenths = [&](bool wanted) {
    return events.filter([wanted](const Event& event) { return (event.id % 10 == 0) == wanted; })
        .group_by(&Event::key);
  };
  const auto amounts = tine::sum(&Event::amount);
  return window_lines(by_key.window(tine::tumbling(10s, {.offset = 3s})), "offset", amounts)
      .merge(by_key.deduplicate("unique", 3s).map([](const Event& event) {
        return Line{"unique", event.key, {event.id}};
      }),
             tenths(false)
                 .as_of_join<tine::Join::left>("as-of", tenths(true))
                 .map([](const auto& pair) {
                   return Line{"as-of", pair.key, {pair.left.id, pair.right ? pair.right->id : -1}};
                 }),
             by_key.window(tine::tumbling(10s))
                 .top_keys("top", 2, amounts)
                 .map([](const auto& window) {
                   Line line{"top", "", {milliseconds(window.start)}};
                   for (const auto& entry : window.value) {
                     line.key += entry.key + ";";
                     line.numbers.push_back(entry.value);
                   }
                   return line;
                 }));
}

/// The same events, five hours apart. Summer time ends in the day that a fixture has open.
tine::Stream<Line> calendar_lines(const tine::Stream<Event>& untimed) {
  const auto stretched = [](const Event& event) {
    return tine::Time(std::chrono::sys_days(2023y / 10 / 4) + 5h * event.id);
  };
  const auto by_key =
      untimed.event_time(stretched, {.max_jump = tine::Duration::max()}).group_by(&Event::key);
  const auto amounts = tine::sum(&Event::amount);
  return window_lines(by_key.window(tine::daily("Europe/Berlin", {.offset = 6h})), "daily", amounts)
      .merge(window_lines(by_key.window(tine::weekly("Europe/Berlin")), "weekly", amounts),
             window_lines(by_key.window(tine::monthly("Europe/Berlin")), "monthly", amounts));
}

tine::Stream<Line> clocked_lines(const tine::Stream<Event>& untimed) {
  return untimed.group_by([](const Event& event) { return std::pair(event.key, event.amount); })
      .deduplicate("clocked", 1'000'000h)
      .map([](const Event& event) {
        return Line{"clocked", event.key, {event.id}};
      });
}

void build(tine::Topology& topology) {
  const auto source = [&](const char* name) { return topology.source(name, tine::json<Event>()); };
  const auto events = source("events").event_time(&Event::at, {.lag = 1s});
  add_tables(events);
  add_large_tables(events);
  timed_lines(events)
      .merge(spilled_lines(events), calendar_lines(source("stretched")),
             clocked_lines(source("untimed")))
      .sink("out", tine::json());
}

}  // namespace

int main(int argc, char** argv) {
  return tine::run("more-state", build, argc, argv, with_held_sink());
}
