// A job with every kind of state, whose results do not depend on where batches are cut. It must
// keep fitting the fixtures of every release. model.py says what it computes.
#include <tine/storm.hpp>
#include <tine/tine.hpp>

#include "held_sink.hpp"

using namespace std::chrono_literals;

namespace {

struct Tag {
  std::string text;
};

}  // namespace

template <>
struct tine::Codec<Tag> {
  static constexpr std::string_view name = "tag";
  static void encode(const Tag& tag, std::string& out) { out += tag.text; }
  static Tag decode(std::string_view bytes) { return {std::string(bytes)}; }
};

namespace {

using Int = std::int64_t;

struct Event {
  Int id;
  std::string key;
  tine::Time at;
  Int amount;
  double price;
};
BOOST_DESCRIBE_STRUCT(Event, (), (id, key, at, amount, price))

/// What the sink "out" is given by the state `origin`.
struct Line {
  std::string origin;
  std::string key;
  std::vector<Int> numbers;
};
BOOST_DESCRIBE_STRUCT(Line, (), (origin, key, numbers))

enum class Side { left = -1, right = 300 };
BOOST_DESCRIBE_ENUM(Side, left, right)

/// A field of each kind that a key may have.
using Mixed =
    std::tuple<std::string, bool, Int, std::uint32_t, double, tine::Time, tine::Duration, Side,
               std::optional<Int>, std::vector<std::string>, Tag, std::monostate, std::string>;

Mixed mixed(const Event& event) {
  const Int number = event.id % 4;
  const bool odd = number % 2 == 1;
  return {std::string("a\0b", 3) + (odd ? "c" : ""),
          odd,
          number - 2,
          static_cast<std::uint32_t>(number * 1000),
          static_cast<double>(number) - 1.5,
          tine::Time(tine::Duration(number - 1)),
          std::chrono::seconds(number),
          odd ? Side::right : Side::left,
          odd ? std::optional(number) : std::nullopt,
          std::vector<std::string>(static_cast<std::size_t>(number), "x"),
          Tag{"tag"},
          {},
          "end"};
}

struct OldLatest {
  Mixed mixed;
  std::map<std::string, Int> ids;
};
BOOST_DESCRIBE_STRUCT(OldLatest, (), (mixed, ids))

struct Latest {
  std::string note = "default";
  Mixed mixed;
  std::map<std::string, Int> ids;
};
BOOST_DESCRIBE_STRUCT(Latest, (), (note, mixed, ids))

/// Has no merge, and depends on the order of its values.
struct Digest {
  using State = Int;
  static void add(State& digest, const Event& event) { digest = (digest * 31 + event.id) % 99991; }
};

struct Trail {
  using Key = std::string;
  using Output = Line;

  Int total = 0;
  tine::List<Int> recent;
  tine::Map<std::string, Int> thirds;

  void on_record(const Event& event, tine::Scope<Trail>& scope) {
    total += event.amount;
    recent.push_back(event.id);
    if (recent.size() > 3) recent.pop_front();
    const std::string third = std::to_string(event.id % 3);
    thirds.put(third, thirds.get(third).value_or(0) + 1);
    scope.set_timer("quiet", event.at + 5s);
    scope.set_clock_timer("far", event.at + 1'000'000h);
  }
  void on_timer(const tine::Timer& timer, tine::Scope<Trail>& scope) {
    Line line{timer.name, scope.key(), recent.values()};
    for (const auto& entry : thirds.entries()) line.numbers.push_back(entry.value);
    line.numbers.push_back(total);
    scope.emit(line);
  }
};
BOOST_DESCRIBE_STRUCT(Trail, (), (total, recent, thirds))

class Tally final : public tine::storm::Bolt {
 public:
  void prepare(tine::storm::Task& task, tine::storm::Collector& /*out*/) override {
    tallies_ = task.state<std::string, Int>("bolt");
  }
  void execute(const tine::storm::Tuple& input, tine::storm::Collector& out) override {
    const std::string& key = input["key"].as_string();
    tallies_.put(key, tallies_.get(key).value_or(0) + 1);
    out.ack(input);
  }

 private:
  tine::storm::State<std::string, Int> tallies_;
};

void add_tables(const tine::Stream<Event>& events) {
  const auto by_key = events.group_by(&Event::key);
  const auto count = by_key.persistent_aggregate("count", tine::count());
  const auto sum = by_key.persistent_aggregate("sum", tine::sum(&Event::amount));
  by_key.persistent_aggregate("min", tine::min(&Event::amount));
  by_key.persistent_aggregate("first", tine::first(&Event::id));
  by_key.persistent_aggregate("digest", Digest());
  by_key.persistent_aggregate(
      "together", tine::together(tine::sum(&Event::price), tine::mean(&Event::amount),
                                 tine::max(&Event::amount), tine::last(&Event::id),
                                 tine::min_by(&Event::amount), tine::max_by(&Event::amount),
                                 tine::top_n(2, &Event::amount), tine::bottom_n(2, &Event::amount),
                                 tine::distinct_count(&Event::amount),
                                 tine::approximate_distinct_count(&Event::id)));
  events
      .flat_map([](const Event& event) {
        std::vector<Int> many;
        for (Int part = 0; part < 12; ++part) many.push_back(12 * event.id + part);
        return many;
      })
      .persistent_aggregate("dense", tine::approximate_distinct_count());
  events.group_by(mixed).persistent_aggregate("mixed", tine::count(), {.shard_fields = 1});

  const auto regrouped = count.group_by([](Int number) { return number % 3; })
                             .persistent_aggregate("regrouped", tine::sum());
  const auto combine = [](Int left, Int right) { return 1000 * left + right; };
  count.join("joined", sum, combine);
  count.join_on(
      "linked", regrouped, [](Int number) { return number % 3; }, combine);
}

tine::Stream<Line> timed_lines(const tine::Stream<Event>& events) {
  const auto by_key = events.group_by(&Event::key);
  const auto lines = [](const auto& windows, const std::string& name, auto aggregator) {
    return windows.aggregate(name, aggregator).map([name](const auto& window) {
      return Line{name,
                  window.key,
                  {window.start.time_since_epoch().count(), window.end.time_since_epoch().count(),
                   window.value}};
    });
  };
  const auto amounts = tine::sum(&Event::amount);
  const auto half = [&](Int parity) {
    return events.filter([parity](const Event& event) { return event.id % 2 == parity; })
        .group_by(&Event::key);
  };
  return by_key.process<Trail>("trails", {.event_time_order = true, .expire_after = 20s})
      .merge(lines(by_key.window(tine::tumbling(10s)), "tumbling", Digest()),
             lines(by_key.window(tine::sliding(20s, 5s)), "sliding", amounts),
             lines(by_key.window(tine::session(3s)), "sessions", amounts),
             lines(by_key.window(tine::tumbling(2'000'000h, {.processing_time = true})), "clocked",
                   amounts),
             by_key.window(tine::sliding_count(4, 2))
                 .aggregate("counted", amounts)
                 .map([](const auto& entry) {
                   return Line{"counted", entry.key, {entry.value}};
                 }),
             half(0)
                 .interval_join<tine::Join::full>("pairs", half(1), {.from = -1s, .to = 2s})
                 .map([](const auto& pair) {
                   return Line{"pairs",
                               pair.key,
                               {pair.left ? pair.left->id : -1, pair.right ? pair.right->id : -1}};
                 }));
}

void add_bolt(tine::Topology& topology, const tine::Stream<Event>& events) {
  tine::storm::TopologyBuilder builder({.delivery = tine::storm::Delivery::exactly_once});
  builder.set_stream("keys",
                     events.map([](const Event& event) { return tine::storm::Values{event.key}; }),
                     {"key"});
  builder.set_bolt<Tally>("tally").tasks(3).keeps<std::string, Int>("bolt").fields_grouping(
      "keys", {"key"});
  builder.build(topology);
}

tine::Record<std::string> copy_of(const Event& event) {
  const std::string id = std::to_string(event.id);
  return {.key = event.key,
          .value = event.id % 5 == 0 ? std::nullopt : std::optional(id),
          .headers = {{"id", id}, {"none", std::nullopt}},
          .timestamp = event.at};
}

/// Adds what differs from the job's first version: a field, a key, a state and a sink.
void add_upgraded(tine::Topology& topology, const tine::Stream<Event>& events) {
  const bool upgraded = topology.param<bool>("upgraded", true);
  const auto by_key = events.group_by(&Event::key);
  const tine::TableOptions lasting{.ttl = 1'000'000h};
  events.group_by([upgraded](const Event& event) { return event.key + (upgraded ? "!" : ""); })
      .persistent_aggregate("migrated", tine::count());
  if (upgraded) {
    topology.migrate("migrated", "loud").key([](const std::string& key) { return key + "!"; });
    const auto latest = [](const Event& event) {
      return Latest{"set", mixed(event), {{"id", event.id}}};
    };
    by_key.to_table("latest", latest, lasting);
    return;
  }
  const auto latest = [](const Event& event) {
    return OldLatest{mixed(event), {{"id", event.id}}};
  };
  by_key.to_table("latest", latest, lasting);
  by_key.persistent_aggregate("dropped", tine::count());
  events.map(copy_of).sink("removed", tine::text());
}

void build(tine::Topology& topology) {
  const auto events =
      topology.source("events", tine::json<Event>()).event_time(&Event::at, {.lag = 1s});
  add_tables(events);
  add_bolt(topology, events);
  timed_lines(events).sink("out", tine::json());
  events.map(copy_of).sink("copies", tine::text());
  add_upgraded(topology, events);
}

}  // namespace

int main(int argc, char** argv) {
  return tine::run("every-state", build, argc, argv, with_held_sink());
}
