#pragma once

#include <gmock/gmock.h>

#include <algorithm>

#include "memory_connectors.hpp"
#include "scratch.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/queries.hpp"
#include "tine/test_driver.hpp"

// Few types and function objects, shared by all tests, keep the instantiations few.
namespace tine::test {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

using Int = std::int64_t;
using Ints = std::vector<Int>;
using Texts = std::vector<std::string>;
using Counts = std::map<std::string, Int>;
using Build = std::function<void(Topology&)>;

constexpr Time ms(Int since_epoch) { return Time(Duration(since_epoch)); }

/// How a window's state shows a pane.
template <class V>
struct Interval {
  Time start;
  Time end;
  V value;

  BOOST_DESCRIBE_CLASS(Interval, (), (start, end, value), (), ())
};

struct Event {
  std::string key;
  Int n = 0;
  Time at;

  auto operator<=>(const Event&) const = default;
};
BOOST_DESCRIBE_STRUCT(Event, (), (key, n, at))

/// An aggregator with no `merge`, which shows the order in which it was given its values.
struct Trail {
  using State = Ints;
  static void add(State& trail, const Event& event) { trail.push_back(event.n); }
};

template <class T>
std::string json_of(const T& value) {
  std::string text;
  detail::write_json(value, text);
  return text;
}

inline void PrintTo(const Event& event, std::ostream* out) { *out << json_of(event); }

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values;
}

inline Stream<Event> events(Topology& topology, const std::string& name = "in") {
  return topology.source(name, json<Event>());
}

inline Stream<Event> timed_events(Topology& topology, EventTimeOptions options = {},
                                  const std::string& name = "in") {
  return events(topology, name).event_time(&Event::at, options);
}

inline Table<std::string, Int> count_words(Topology& topology) {
  return topology.source("lines")
      .flat_map(split_words)
      .group_by()
      .persistent_aggregate("counts", count());
}

/// Pushes an event of key "k" for each number.
inline void push_numbers(TestDriver& driver, const Ints& numbers, std::int32_t partition = 0) {
  for (const Int n : numbers) driver.push("in", Event{"k", n}, partition);
}

/// The same with each number also as its time, in milliseconds.
inline void push_times(TestDriver& driver, const Ints& times, std::int32_t partition = 0) {
  for (const Int time : times) driver.push("in", Event{"k", time, ms(time)}, partition);
}

/// What Trail gave for each window: "0-10 [1,2]", with "?" after an early result.
inline Texts trails(const TestDriver& driver, const std::string& sink = "out") {
  Texts lines;
  for (const auto& window : driver.sink<Windowed<std::string, Ints>>(sink)) {
    lines.push_back(std::to_string(window.start.time_since_epoch().count()) + "-" +
                    std::to_string(window.end.time_since_epoch().count()) + " " +
                    json_of(window.value) + (window.is_final ? "" : "?"));
  }
  return lines;
}

inline std::string build_error(const Build& build) {
  return error_of([&] { detail::build_plan("test", build, {}); });
}

inline TestDriver adjusted_driver(const Build& build, const TestOptions& options,
                                  std::function<void(detail::EngineOptions&)> adjust) {
  return detail::Access::make<TestDriver>(build, options, std::move(adjust));
}

/// For what the driver hides: the engine of a job with one source and no sink, and its queries.
class QueriedJob {
 public:
  explicit QueriedJob(const Build& build, std::size_t partitions = 1)
      : plan_(detail::build_plan("test", build, {})),
        topic_{decltype(topic_.partitions)(partitions)},
        engine_(plan_, {.data = data_ / "data",
                        .sources = {{plan_->sources.at(0).name, detail::memory_source(topic_)}},
                        .whole_batches = true}),
        queries_(engine_.latest(), plan_) {}

  void commit(const Texts& records, std::size_t partition = 0) {
    for (const std::string& record : records) {
      topic_.partitions.at(partition).push_back({.value = record});
    }
    engine_.settle();
  }

  detail::Queries& queries() { return queries_; }
  const detail::LatestCommit& latest() const { return engine_.latest(); }
  Time watermark() const { return engine_.latest().get().progress->watermarks.begin()->second; }

 private:
  Scratch data_;
  std::shared_ptr<const detail::Plan> plan_;
  detail::MemoryTopic topic_;
  detail::Engine engine_;
  detail::Queries queries_;
};

}  // namespace tine::test
