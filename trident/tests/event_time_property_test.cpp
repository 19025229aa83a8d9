// No model here is told where batches were cut.
#include <numeric>

#include "trial.hpp"

namespace tine::test {
namespace {

auto summary() { return together(count(), sum(&Event::n), first(&Event::n), last(&Event::n)); }

/// By key, start and end, the records that a window holds.
using Windows = std::map<std::tuple<std::string, Time, Time>, std::vector<Input>>;

/// The windows feed a second layer: tumbling ones over all keys, which add up their counts.
constexpr Duration kOuterSize = 70ms;

Time start_of_tumbling(Time time, Duration size) {
  Time start = ms(0);
  while (start > time) start -= size;
  while (start + size <= time) start += size;
  return start;
}

template <class Kind>
void build_windows(Topology& topology, Duration lag, Kind kind) {
  using Summary = Windowed<std::string, std::tuple<Int, Int, Int, Int>>;
  const auto windows =
      timed_events(topology, {.lag = lag, .max_drift = 30ms}).group_by(&Event::key).window(kind);
  const auto summaries = windows.aggregate("summaries", summary());
  summaries.sink("summaries", json());
  summaries.late().sink("late", json());
  const auto trails = windows.aggregate("trails", Trail());
  trails.sink("trails", json());
  trails.late().sink("late-for-trails", json());
  summaries.map(+[](const Summary& inner) { return std::get<0>(inner.value); })
      .window(tumbling(kOuterSize))
      .aggregate("outer", sum())
      .sink("outer", json());
}

/// Expects the results of the windows that end by `closed`.
void expect_windows(const TestDriver& driver, const Windows& windows, Time closed) {
  Texts summaries;
  Texts trail_lines;
  std::map<Time, Int> outer_counts;
  for (auto [window, inputs] : windows) {
    const auto& [key, start, end] = window;
    if (end > closed) continue;
    std::ranges::sort(inputs, {}, [](const Input& input) {
      return std::tuple(input.event.at, input.partition, input.event.n);
    });
    Ints trail;
    for (const Input& input : inputs) trail.push_back(input.event.n);
    const Ints parts{std::ssize(trail), std::reduce(trail.begin(), trail.end()), trail.front(),
                     trail.back()};
    summaries.push_back(json_of(Windowed<std::string, Ints>{key, start, end, parts}));
    trail_lines.push_back(json_of(Windowed<std::string, Ints>{key, start, end, trail}));
    outer_counts[start_of_tumbling(end - 1ms, kOuterSize)] += std::ssize(trail);
  }
  Texts outer;
  for (const auto& [start, total] : outer_counts) {
    if (start + kOuterSize > closed) continue;
    outer.push_back(json_of(Windowed<std::monostate, Int>{{}, start, start + kOuterSize, total}));
  }
  EXPECT_TRUE(same_lines(driver.sink("summaries"), summaries));
  EXPECT_TRUE(same_lines(driver.sink("trails"), trail_lines));
  EXPECT_TRUE(same_lines(driver.sink("outer"), outer));
}

void check_windows(Trial& trial, const Build& build, const std::vector<Input>& inputs,
                   Time closed_at_end, const Windows& windows, const Texts& late) {
  TestDriver driver = trial.start(build, {"in"}, Trial::Cuts::unknown);
  trial.feed(driver, inputs);
  expect_windows(driver, windows, closed_at_end);
  trial.close_windows(driver);
  expect_windows(driver, windows, Time::max());
  EXPECT_TRUE(same_lines(driver.sink("late"), late));
  EXPECT_EQ(driver.counter("late"), 2 * late.size()) << "each of two operators counts it";
}

void check_time_windows(Trial& trial, Duration size, Duration slide) {
  const Duration lag = trial.span(0, 40);
  const Duration grace = trial.one_in(2) ? 0ms : trial.span(1, 40);
  const std::vector<Input> inputs = trial.disordered({"in"}, 300);

  Windows windows;
  Texts late;
  for (const Input& input : inputs) {
    bool taken = false;
    for (Time end = input.event.at + 1ms; end <= input.event.at + size; end += 1ms) {
      if (end.time_since_epoch() % slide != 0ms || input.had_reached(end + grace, lag)) continue;
      windows[{input.event.key, end - size, end}].push_back(input);
      taken = true;
    }
    if (!taken) late.push_back(json_of(input.event));
  }
  check_windows(
      trial,
      [&](Topology& topology) {
        build_windows(topology, lag, sliding(size, slide, {.grace = grace}));
      },
      inputs, trial.watermark(inputs, lag + grace), windows, late);
}

TEST(EventTimeProperty, TumblingWindowsMatchTheModel) {
  for_each_seed(10, [](Trial& trial) {
    const Duration size = trial.span(1, 60);
    check_time_windows(trial, size, size);
  });
}

TEST(EventTimeProperty, SlidingWindowsMatchTheModel) {
  for_each_seed(15, [](Trial& trial) {
    const Duration slide = trial.span(5, 30);
    check_time_windows(trial, slide * trial.between(1, 4) + trial.span(0, 1) * trial.between(1, 20),
                       slide);
  });
}

TEST(EventTimeProperty, SessionsMatchTheModel) {
  for_each_seed(15, [](Trial& trial) {
    const Duration lag = trial.span(0, 40);
    const Duration grace = trial.one_in(2) ? 0ms : trial.span(1, 40);
    const Duration gap = trial.span(1, 30);
    const std::vector<Input> inputs = trial.disordered({"in"}, 300);

    std::map<std::string, std::multimap<Time, Input>> taken;
    const auto sessions = [&] {
      Windows windows;
      for (const auto& [key, by_time] : taken) {
        for (auto next = by_time.begin(); next != by_time.end();) {
          std::vector<Input> run;
          do {
            run.push_back(next++->second);
          } while (next != by_time.end() && next->first < run.back().event.at + gap);
          windows[{key, run.front().event.at, run.back().event.at + gap}] = run;
        }
      }
      return windows;
    };
    // Records are judged in the order of the watermarks that they met.
    std::multimap<Time, Input> behind;
    for (const Input& input : inputs) {
      if (input.had_reached(input.event.at + grace + 1ms, lag)) {
        behind.emplace(*input.latest_before - lag - grace, input);
      } else {
        taken[input.event.key].emplace(input.event.at, input);
      }
    }
    Texts late;
    for (const auto& [closed, input] : behind) {
      const auto is_open_around_it = [&, &closed = closed, &input = input](const auto& session) {
        const auto& [key, start, end] = session.first;
        return key == input.event.key && start <= input.event.at && end > closed;
      };
      if (std::ranges::any_of(sessions(), is_open_around_it)) {
        taken[input.event.key].emplace(input.event.at, input);
      } else {
        late.push_back(json_of(input.event));
      }
    }
    const Windows windows = sessions();
    check_windows(
        trial,
        [&](Topology& topology) { build_windows(topology, lag, session(gap, {.grace = grace})); },
        inputs, trial.watermark(inputs, lag + grace), windows, late);
  });
}

TEST(EventTimeProperty, IntervalJoinsOfEveryKindMatchTheModel) {
  for_each_seed(15, [](Trial& trial) {
    const Duration lag = trial.span(0, 40);
    IntervalOptions options{.from = trial.span(-40, 20), .drop_late = true};
    options.to = options.from + trial.span(0, 40);
    options.grace = trial.one_in(2) ? 0ms : trial.span(1, 40);
    const Texts sources{"left", "right"};
    const std::vector<Input> inputs = trial.disordered(sources, 300);

    const auto build = [&](Topology& topology) {
      const EventTimeOptions timing{.lag = lag, .max_drift = 30ms};
      const auto left = timed_events(topology, timing, "left").group_by(&Event::key);
      const auto right = timed_events(topology, timing, "right").group_by(&Event::key);
      left.interval_join("inner", right, options).sink("inner", json());
      left.interval_join<Join::left>("left", right, options).sink("left", json());
      left.interval_join<Join::right>("right", right, options).sink("right", json());
      const auto full = left.interval_join<Join::full>("full", right, options);
      full.sink("full", json());
      full.late_left().sink("late-left", json());
      full.late_right().sink("late-right", json());
      full.map([](const auto&) { return Int{1}; })
          .window(tumbling(kOuterSize))
          .aggregate("outer", sum())
          .sink("outer", json());
    };
    TestDriver driver = trial.start(build, sources, Trial::Cuts::unknown);
    trial.feed(driver, inputs);
    trial.close_windows(driver);

    std::map<std::string, Texts> expected;
    std::map<std::string, std::vector<Event>> sides;
    for (const Input& input : inputs) {
      if (input.had_reached(input.event.at + options.grace + 1ms, lag)) {
        expected["late-" + input.source].push_back(json_of(input.event));
      } else {
        sides[input.source].push_back(input.event);
      }
    }
    using Side = std::optional<Event>;
    std::map<Time, Int> outer;
    const auto expect = [&](const Texts& sinks, const Side& left, const Side& right) {
      const Joined<std::string, Side, Side> joined{(left ? left : right)->key, left, right};
      for (const std::string& sink : sinks) expected[sink].push_back(json_of(joined));
      const Time time = std::max(left ? left->at : Time::min(), right ? right->at : Time::min());
      ++outer[start_of_tumbling(time, kOuterSize)];
    };
    std::set<Int> matched;
    for (const Event& left : sides["left"]) {
      for (const Event& right : sides["right"]) {
        const Duration apart = right.at - left.at;
        if (left.key != right.key || apart < options.from || apart > options.to) continue;
        expect({"inner", "left", "right", "full"}, left, right);
        matched.insert({left.n, right.n});
      }
      if (!matched.contains(left.n)) expect({"left", "full"}, left, {});
    }
    for (const Event& right : sides["right"]) {
      if (!matched.contains(right.n)) expect({"right", "full"}, {}, right);
    }
    for (const auto& [start, total] : outer) {
      expected["outer"].push_back(
          json_of(Windowed<std::monostate, Int>{{}, start, start + kOuterSize, total}));
    }
    for (const char* sink :
         {"inner", "left", "right", "full", "late-left", "late-right", "outer"}) {
      EXPECT_TRUE(same_lines(driver.sink(sink), expected[sink])) << sink;
    }
  });
}

/// Folds all that it is given into a number that depends on the order.
struct Digest {
  using Key = std::string;
  using Output = Event;

  Int digest = 0;

  void on_record(const Event& event, Scope<Digest>& scope) {
    digest = (31 * digest + event.n) % 1'000'003;
    scope.emit({"all", digest});
    if (event.n % 3 == 0) scope.set_timer("echo", scope.time() + 7ms);
  }
  void on_timer(const Timer& /*timer*/, Scope<Digest>& scope) const {
    scope.emit({"all", digest + 1});
  }
};
BOOST_DESCRIBE_STRUCT(Digest, (), (digest))

// Each layer is sensitive to the order of the results of the one before, even at equal times.
TEST(EventTimeProperty, ABackfillGivesTheLiveAnswerThroughLayersOfOperators) {
  for_each_seed(10, [](Trial& trial) {
    const Duration lag = trial.span(0, 40);
    const Duration grace = trial.span(0, 20);
    const auto build = [&](Topology& topology) {
      // Many of the input's gaps are jumps.
      const EventTimeOptions timing{.lag = lag, .max_drift = 30ms, .max_jump = 20ms};
      const auto left = timed_events(topology, timing, "left");
      const auto right = timed_events(topology, timing, "right");
      const auto fold = +[](const Windowed<std::string, Ints>& window) {
        Int digest = 0;
        for (const Int n : window.value) digest = (31 * digest + n) % 1'000'003;
        return Event{std::string(window.key.size() % 2, 'k'), digest};
      };
      const auto sessions = left.shuffle()
                                .group_by(&Event::key)
                                .window(session(9ms, {.grace = grace, .drop_late = true}))
                                .aggregate("sessions", Trail())
                                .map(fold);
      const auto slides = right.group_by(&Event::key)
                              .window(sliding(20ms, 10ms, {.drop_late = true}))
                              .aggregate("slides", Trail())
                              .map(fold);
      sessions.group_by(&Event::key)
          .interval_join<Join::full>("join", slides.group_by(&Event::key), {-5ms, 10ms})
          .map([](const auto& joined) {
            return Event{joined.key,
                         joined.left.value_or(Event()).n + 7 * joined.right.value_or(Event()).n};
          })
          .merge(left)
          .group_by(&Event::key)
          .process<Digest>("digest", {.event_time_order = true, .grace = grace, .drop_late = true})
          .group_by(&Event::key)
          .window(tumbling(kOuterSize))
          .aggregate("outer", Trail())
          .sink("out", json());
    };
    const Texts sources{"left", "right"};
    const std::vector<Input> inputs = trial.disordered(sources, 300);
    TestDriver live = trial.start(build, sources, Trial::Cuts::unknown);
    trial.feed(live, inputs);
    trial.close_windows(live);

    TestDriver backfill(build,
                        {.partitions = {{"left", trial.partitions}, {"right", trial.partitions}}});
    for (const Input& input : inputs) backfill.push(input.source, input.event, input.partition);
    backfill.close_windows();
    EXPECT_GT(backfill.sink("out").size(), 1U);
    EXPECT_TRUE(same_lines(live.sink("out"), backfill.sink("out")));
    EXPECT_EQ(live.counter("late"), backfill.counter("late"));
  });
}

}  // namespace
}  // namespace tine::test
