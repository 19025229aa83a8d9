// Each kind of operator, in a job whose results do not depend on where batches are cut.
#include <tine/tine.hpp>

using namespace std::chrono_literals;

namespace {

struct Event {
  std::int64_t id;
  std::string key;
  tine::Time at;
};
BOOST_DESCRIBE_STRUCT(Event, (), (id, key, at))

struct Label {
  std::string key;
  std::string label;
};
BOOST_DESCRIBE_STRUCT(Label, (), (key, label))

/// Gives a key's ids once it has been silent for five seconds.
struct Burst {
  using Key = std::string;
  using Output = std::vector<std::int64_t>;

  tine::List<std::int64_t> ids;

  void on_record(const Event& event, tine::Scope<Burst>& scope) {
    ids.push_back(event.id);
    scope.set_timer("silent", event.at + 5s);
  }
  void on_timer(const tine::Timer& /*timer*/, tine::Scope<Burst>& scope) {
    scope.emit(ids.values());
    scope.forget();
  }
};
BOOST_DESCRIBE_STRUCT(Burst, (), (ids))

void build(tine::Topology& topology) {
  const auto events =
      topology.source("events", tine::json<Event>()).event_time(&Event::at, {.lag = 1s});
  const auto labels = topology.global_table("labels", tine::json<Label>(), &Label::key);
  const auto by_key = events.group_by(&Event::key);

  by_key.window(tine::sliding(20s, 10s, {.drop_late = true}))
      .aggregate("sliding", tine::sum(&Event::id))
      .sink("sliding", tine::json());
  by_key.window(tine::session(3s, {.drop_late = true}))
      .aggregate("sessions", tine::count())
      .sink("sessions", tine::json());
  by_key
      .interval_join<tine::Join::left>("pairs", by_key, {.from = 1ms, .to = 1s, .drop_late = true})
      .sink("pairs", tine::json());
  by_key.process<Burst>("bursts", {.event_time_order = true, .drop_late = true})
      .sink("bursts", tine::json());

  const auto counts = by_key.persistent_aggregate("counts", tine::count());
  counts.group_by([](std::int64_t count) { return std::to_string(count); })
      .persistent_aggregate("keys-by-count", tine::count());
  events.state_query(labels, &Event::key)
      .group_by([](const auto& found) { return found.value ? found.value->label : "none"; })
      .persistent_aggregate("by-label", tine::count());

  const auto moved = [&](const std::string& how, const tine::Stream<Event>& stream) {
    return stream.map([how](const Event& event) {
      return tine::Entry<std::string, std::int64_t>{how, event.id};
    });
  };
  const auto by_id = [](const Event& event, std::size_t threads) { return event.id % threads; };
  moved("shuffle", events.shuffle())
      .merge(moved("global", events.global()), moved("batch-global", events.batch_global()),
             moved("partition", events.partition(by_id)),
             moved("hinted", events.shuffle().parallelism_hint(1)),
             moved("async", events.async_map(std::identity(), {.in_flight = 4})),
             events.aggregate(tine::sum(&Event::id)).map([](std::int64_t sum) {
               return tine::Entry<std::string, std::int64_t>{"batches", sum};
             }))
      .group_by([](const auto& entry) { return entry.key; })
      .persistent_aggregate("moved", tine::sum([](const auto& entry) { return entry.value; }));
}

}  // namespace

int main(int argc, char** argv) { return tine::run("every-operator", build, argc, argv); }
