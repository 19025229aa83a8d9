#include <random>
#include "support.hpp"

namespace tine::test {
namespace {

template <class Windows>
Build trail_job(Windows windows, EventTimeOptions timing = {}) {
  return [=](Topology& topology) {
    const auto results = timed_events(topology, timing)
                             .group_by(&Event::key)
                             .window(windows)
                             .aggregate("windows", Trail());
    results.sink("out", json());
    results.late().map(&Event::n).sink("late", json());
  };
}

TEST(Windows, AreHalfOpen) {
  TestDriver driver(trail_job(tumbling(10ms)));
  push_times(driver, {0, 9, 10});
  driver.commit();
  EXPECT_THAT(trails(driver), ElementsAre("0-10 [0,9]"));
}

TEST(Windows, UpdatingOutputGivesEachTouchedWindowAfterEachBatch) {
  TestDriver driver(trail_job(sliding(20ms, 10ms, {.updating = true})));
  push_times(driver, {1, 2});
  driver.commit();
  push_times(driver, {12});
  driver.commit();
  driver.advance_watermark("in", ms(30));
  EXPECT_THAT(trails(driver),
              ElementsAre("-10-10 [1,2]?", "0-20 [1,2]?", "-10-10 [1,2]", "0-20 [1,2,12]?",
                          "10-30 [12]?", "0-20 [1,2,12]", "10-30 [12]"));
}

TEST(Windows, UpdatingSessionsGrowAndMerge) {
  TestDriver driver(trail_job(session(10ms, {.grace = 100ms, .updating = true})));
  for (const Int time : {0, 18, 9}) {
    push_times(driver, {time});
    driver.commit();
  }
  driver.close_windows();
  EXPECT_THAT(trails(driver),
              ElementsAre("0-10 [0]?", "18-28 [18]?", "0-28 [0,9,18]?", "0-28 [0,9,18]"));
}

TEST(Windows, ProcessingTimeSessionsEndByTheClock) {
  TestDriver driver(trail_job(session(10ms, {.processing_time = true})), {.clock = ms(0)});
  for (const Int wait : {9, 10}) {
    push_numbers(driver, {wait});
    driver.advance_clock(Duration(wait));
  }
  EXPECT_THAT(trails(driver), ElementsAre("0-19 [9,10]"));
  push_numbers(driver, {1});
  driver.close_windows();
  EXPECT_THAT(trails(driver), ElementsAre("0-19 [9,10]", "19-29 [1]"));
}

TEST(Windows, ClosingFiresOnceAndMakesTheirRecordsLate) {
  TestDriver driver(trail_job(tumbling(10ms), {.lag = 100ms}));
  push_times(driver, {1, 12});
  driver.commit();
  EXPECT_THAT(trails(driver), IsEmpty());
  driver.close_windows();
  push_times(driver, {13, 25});
  driver.close_windows();
  EXPECT_THAT(trails(driver), ElementsAre("0-10 [1]", "10-20 [12]", "20-30 [25]"));
  EXPECT_THAT(driver.sink("late"), ElementsAre("13"));
}

TEST(Windows, OpenOnesCanBeQueried) {
  QueriedJob job([](Topology& topology) {
    timed_events(topology)
        .group_by(&Event::key)
        .window(sliding(20ms, 10ms))
        .aggregate("w", count());
  });
  job.commit({json_of(Event{"k", 0, ms(1)}), json_of(Event{"k", 0, ms(12)})});
  const std::vector<Interval<Int>> open{{ms(0), ms(20), 2}, {ms(10), ms(30), 1}};
  EXPECT_THAT(job.queries().get("w", {"k"}, {}).rows, ElementsAre(json_of(open)));
}

struct CountingAdds {
  using State = Int;
  std::atomic<Int>* adds;

  void add(State& total, const Event& /*event*/) const {
    ++total;
    ++*adds;
  }
  static void merge(State& total, State other) { total += other; }
};

TEST(Windows, ARecordIsAddedOnceHoweverManyWindowsOverlap) {
  std::atomic<Int> adds = 0;
  TestDriver driver([&](Topology& topology) {
    timed_events(topology)
        .group_by(&Event::key)
        .window(sliding(100ms, 1ms))
        .aggregate("windows", CountingAdds{&adds})
        .sink("out", json());
  });
  push_times(driver, {0, 0, 1});
  driver.close_windows();
  EXPECT_EQ(driver.sink("out").size(), 101U);
  EXPECT_EQ(adds, 3);
}

TEST(Watermarks, AQuietPartitionHoldsWindowsOpenUnlessItMayBeIdle) {
  for (const bool may_idle : {false, true}) {
    EventTimeOptions timing;
    if (may_idle) timing.idle = 10s;
    TestDriver driver(trail_job(tumbling(10ms), timing), {.partitions = {{"in", 2}}});
    push_times(driver, {1}, 0);
    push_times(driver, {2}, 1);
    driver.advance_clock(9s);
    push_times(driver, {15}, 0);
    driver.advance_clock(999ms);
    EXPECT_THAT(trails(driver), IsEmpty());
    driver.advance_clock(1ms);
    EXPECT_EQ(trails(driver), may_idle ? Texts{"0-10 [1,2]"} : Texts{});
    push_times(driver, {3}, 1);
    driver.commit();
    EXPECT_EQ(driver.sink("late"), may_idle ? Texts{"3"} : Texts{});
  }
}

TEST(Watermarks, FollowTheClockWhenEveryPartitionIsIdle) {
  TestDriver driver(trail_job(tumbling(1min), {.idle = 10s}));
  push_times(driver, {1000});
  driver.advance_clock(58s);
  EXPECT_THAT(trails(driver), IsEmpty());
  driver.advance_clock(1s);
  EXPECT_THAT(trails(driver), ElementsAre("0-60000 [1000]"));
}

TEST(Watermarks, ATimeTooFarAheadIsABadRecordAndDoesNotMoveThem) {
  const Build build = trail_job(tumbling(10ms), {.max_ahead = 1s});
  TestDriver driver(build, {.clock = ms(0), .dead_letters = true});
  push_times(driver, {1, 1001, 2, 1000});
  driver.commit();
  EXPECT_THAT(trails(driver), ElementsAre("0-10 [1,2]"));
  EXPECT_THAT(driver.dead_letters(), ElementsAre(HasSubstr("max_ahead")));

  TestDriver strict(build, {.clock = ms(0)});
  push_times(strict, {1001});
  EXPECT_THAT(error_of([&] { strict.commit(); }), HasSubstr("max_ahead"));
}

/// Backfills the same stretch of time from a dense input and a sparse one. Read in step by count,
/// the sparse one would run far ahead. Returns the most windows that were open after a batch.
Int most_open_windows(bool two_sources, Duration max_drift) {
  constexpr Int kDenseRecords = 40'000;
  constexpr Int kSparseness = 4;
  Int opened = 0;
  Int closed = 0;
  Int most = 0;
  const auto build = [&](Topology& topology) {
    auto all = timed_events(topology, {.max_drift = max_drift});
    if (two_sources) all = all.merge(timed_events(topology, {.max_drift = max_drift}, "sparse"));
    all.peek([&](const Event& event) { opened += event.n; })
        .group_by(&Event::key)
        .window(tumbling(1ms))
        .aggregate("windows", count())
        .peek([&](const auto& window) { closed += window.key.starts_with("sparse") ? 1 : 0; });
  };
  TestDriver driver = adjusted_driver(build, {.partitions = {{"in", two_sources ? 1 : 2}}},
                                      [&](detail::EngineOptions& engine) {
                                        engine.whole_batches = false;
                                        engine.memory = detail::kMinimumMemory;
                                        // Called when a batch is cut, and so when no operator runs.
                                        engine.clock = [&] {
                                          most = std::max(most, opened - closed);
                                          return ms(kDenseRecords);
                                        };
                                      });
  for (Int time = 0; time < kDenseRecords; ++time) {
    // Long keys fill a batch's share of the memory soon.
    const std::string key = std::to_string(time) + std::string(400, 'k');
    driver.push("in", Event{"dense" + key, 0, ms(time)});
    if (time % kSparseness != 0) continue;
    driver.push(two_sources ? "sparse" : "in", Event{"sparse" + key, 1, ms(time)},
                two_sources ? 0 : 1);
  }
  driver.commit();
  EXPECT_EQ(opened, kDenseRecords / kSparseness);
  return most;
}

TEST(Watermarks, APartitionOrSourceThatRunsAheadIsHeldBack) {
  const Int unheld = most_open_windows(false, 1h);
  EXPECT_LT(most_open_windows(false, 10ms), unheld / 2);
  EXPECT_LT(most_open_windows(true, 10ms), unheld / 2);
}

/// Keeps a list, a map and a timer that is never reached.
struct Hoarder {
  using Key = std::string;
  using Output = Int;

  List<Int> list;
  Map<Int, Int> map;

  void on_record(const Event& event, Scope<Hoarder>& scope) {
    list.push_back(event.n);
    map.put(event.n, event.n);
    scope.set_timer("soon", scope.time() + 1s);
    scope.set_clock_timer("never", scope.now() + 1000h);
  }
  static void on_timer(const Timer& /*timer*/, Scope<Hoarder>& /*scope*/) {}
};
BOOST_DESCRIBE_STRUCT(Hoarder, (), (list, map))

std::uintmax_t table_bytes(const std::filesystem::path& data) {
  std::uintmax_t total = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(data)) {
    std::error_code removed;
    const std::uintmax_t size = file.file_size(removed);
    if (!removed && file.path().extension() == ".sst") total += size;
  }
  return total;
}

/// Streams keys that never come again. Returns how many times larger the directory's tables are in
/// the last quarter than in the second, each at its smallest, since compactions come and go.
double growth(const std::function<void(Stream<Event>)>& keep) {
  constexpr Int kBatches = 96;
  std::filesystem::path data;
  TestDriver driver = adjusted_driver([&](Topology& topology) { keep(timed_events(topology)); }, {},
                                      [&](detail::EngineOptions& engine) {
                                        data = engine.data;
                                        engine.memory = detail::kMinimumMemory;
                                        engine.checkpoint_bytes = 1;
                                      });
  std::vector<std::uintmax_t> sizes;
  // Keys that compress would make the files that await compaction outweigh the rest.
  std::mt19937 random(1);
  for (Int batch = 0; batch < kBatches; ++batch) {
    for (Int n = 0; n < 100; ++n) {
      std::string key(200, ' ');
      for (char& letter : key) letter = static_cast<char>('a' + random() % 26);
      driver.push("in", Event{key, n, ms(1000 * batch)});
    }
    driver.advance_clock(1s);
    sizes.push_back(table_bytes(data));
  }
  const auto least_of_quarter = [&](Int quarter) {
    const auto start = sizes.begin() + quarter * kBatches / 4;
    return static_cast<double>(*std::min_element(start, start + kBatches / 4));
  };
  EXPECT_GT(least_of_quarter(1), 100 * 200) << "the rows never reached the disk";
  return least_of_quarter(3) / least_of_quarter(1);
}

/// State that is never dropped grows threefold.
constexpr double kLevel = 1.8;

TEST(StoreSize, GrowsWhenNothingExpires) {
  EXPECT_GT(
      growth([](Stream<Event> in) { in.group_by(&Event::key).persistent_aggregate("t", count()); }),
      kLevel);
}

TEST(StoreSize, LevelsOffUnderWindows) {
  EXPECT_LT(growth([](Stream<Event> in) {
              in.group_by(&Event::key).window(sliding(8s, 2s)).aggregate("sliding", Trail());
              in.group_by(&Event::key).window(session(8s)).aggregate("sessions", Trail());
            }),
            kLevel);
}

TEST(StoreSize, LevelsOffUnderAnIntervalJoin) {
  EXPECT_LT(growth([](Stream<Event> in) {
              in.group_by(&Event::key).interval_join("join", in.group_by(&Event::key), {-8s, 8s});
            }),
            kLevel);
}

TEST(StoreSize, LevelsOffUnderATtl) {
  EXPECT_LT(growth([](Stream<Event> in) {
              in.group_by(&Event::key).persistent_aggregate("t", count(), {.ttl = 8s});
            }),
            kLevel);
}

TEST(StoreSize, LevelsOffUnderProcessorsWithTimersListsAndMaps) {
  EXPECT_LT(growth([](Stream<Event> in) {
              in.group_by(&Event::key)
                  .process<Hoarder>("hoard", {.event_time_order = true, .expire_after = 8s});
            }),
            kLevel);
}

}  // namespace
}  // namespace tine::test
