// Late records, and records whose times are far ahead.
#include "trial.hpp"

namespace tine::test {
namespace {

using testing::AllOf;

/// A morning of our era, on the minute, and before the driver's clock.
constexpr Int kMorning = 1'700'000'040'000;
constexpr Int kSecond = 1000;
constexpr Int kHour = 3600 * kSecond;
constexpr Int kYear = kHour * 24 * 365;

template <class Windows>
Build untidy_job(Windows windows, EventTimeOptions timing = {}) {
  return [=](Topology& topology) {
    const auto by_key = timed_events(topology, timing).group_by(&Event::key);
    by_key.window(windows).aggregate("windows", Trail()).sink("out", json());
    by_key.persistent_aggregate("seen", count());
  };
}

Int seen(const TestDriver& driver) { return driver.table<std::string, Int>("seen")["k"]; }

/// By start, how many records each window was given with. None may be given twice.
std::map<Int, Int> sizes(const TestDriver& driver) {
  std::map<Int, Int> all;
  for (const auto& window : driver.sink<Windowed<std::string, Ints>>("out")) {
    EXPECT_TRUE(all.emplace(window.start.time_since_epoch().count(), window.value.size()).second);
  }
  return all;
}

std::map<Int, Int> per_minute(const Ints& times) {
  std::map<Int, Int> all;
  for (const Int time : times) ++all[time - time % (60 * kSecond)];
  return all;
}

/// One every 10 seconds.
Ints steady(Int from, Int count) {
  Ints times;
  for (Int n = 0; n < count; ++n) times.push_back(from + 10 * kSecond * n);
  return times;
}

TEST(LateRecords, StopTheJobWhichSaysWhyAndHowToGoOn) {
  TestDriver driver(untidy_job(tumbling(1s)));
  push_times(driver, {100, 5000, 4900, 300});
  EXPECT_THAT(
      error_of([&] { driver.commit(); }),
      AllOf(HasSubstr("offset 2"), HasSubstr("100ms behind"),
            HasSubstr("by topic in, partition 0, offset 1"), HasSubstr(".lag"), HasSubstr(".grace"),
            HasSubstr("late()"), HasSubstr(".drop_late"), HasSubstr("--on-error")));
  driver.upgrade(untidy_job(tumbling(1s), {.lag = 5s}));
  driver.close_windows();
  EXPECT_THAT(trails(driver),
              ElementsAre("0-1000 [100,300]", "4000-5000 [4900]", "5000-6000 [5000]"));
}

TEST(LateRecords, AreDroppedByOneOperatorOnRequestWithNoMigration) {
  TestDriver driver(untidy_job(tumbling(1s)));
  push_times(driver, {5000});
  driver.commit();
  push_times(driver, {4900});
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("that watermark has committed"));
  driver.upgrade(untidy_job(tumbling(1s, {.drop_late = true})));
  EXPECT_EQ(driver.counter("late"), 1U);
  EXPECT_EQ(seen(driver), 2);
}

TEST(LateRecords, ThatAreRejectedLeaveNoTraceInOtherBranches) {
  TestDriver driver(untidy_job(tumbling(1s)), {.threads = 2, .dead_letters = true});
  push_times(driver, {100, 5000, 300, 5001});
  driver.commit();
  EXPECT_EQ(seen(driver), 3);
  EXPECT_THAT(driver.dead_letters(), ElementsAre(AllOf(HasSubstr("late"), HasSubstr("300"))));
}

TEST(LateRecords, IncludeOneThatHasMissedOnlySomeOfItsWindows) {
  TestDriver driver(untidy_job(sliding(20ms, 10ms)));
  push_times(driver, {1, 12, 9});
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("it is late"));
}

struct Echo {
  using Key = std::string;
  using Output = Int;
  static void on_record(const Event& event, Scope<Echo>& scope) { scope.emit(event.n); }
};
BOOST_DESCRIBE_STRUCT(Echo, (), ())

void join_and_process(Topology& topology, bool join_drops, bool processor_drops) {
  const auto by_key = timed_events(topology).group_by(&Event::key);
  by_key.interval_join("join", by_key, {.drop_late = join_drops});
  by_key.process<Echo>("echo", {.event_time_order = true, .drop_late = processor_drops});
}

TEST(LateRecords, StopAJoinOrAnOrderedProcessorToo) {
  for (const bool join_drops : {false, true}) {
    TestDriver driver([&](Topology& it) { join_and_process(it, join_drops, !join_drops); });
    push_times(driver, {50, 1});
    EXPECT_THAT(error_of([&] { driver.commit(); }),
                AllOf(HasSubstr("it is late"), HasSubstr(join_drops ? "process" : "join")));
  }
}

TEST(LateRecords, ThatAreDroppedAreCountedByPartitionAndOperator) {
  QueriedJob job([](Topology& topology) { join_and_process(topology, true, true); }, 2);
  const auto at = [](Int time) { return json_of(Event{"k", 0, ms(time)}); };
  job.commit({at(50), at(1)}, 0);
  job.commit({at(50), at(1), at(2), at(3)}, 1);
  EXPECT_THAT(job.queries().describe({}).rows.at(0),
              AllOf(testing::ContainsRegex(R"("state":"echo"[^}]*"partition":0,"records":1)"),
                    testing::ContainsRegex(R"("state":"echo"[^}]*"partition":1,"records":3)"),
                    HasSubstr(R"("state":"join","source":"in")")));
}

TEST(LateRecords, JoinASessionThatIsStillOpen) {
  TestDriver driver(untidy_job(session(10ms)));
  push_times(driver, {1, 8, 15, 22, 4});
  driver.close_windows();
  EXPECT_THAT(trails(driver), ElementsAre("1-32 [1,4,8,15,22]"));
}

TEST(Strays, CloseNothingAndCountInTheirOwnWindows) {
  for_each_seed(12, [](Trial& trial) {
    Ints times = steady(kMorning, 60);
    const Int ahead = trial.one_in(2) ? kHour : trial.one_in(2) ? kYear : 50 * kYear;
    const Ints strays = steady(kMorning + ahead, trial.between(1, 5));
    times.insert(times.begin() + (trial.one_in(2) ? 0 : trial.between(1, 50)), strays.begin(),
                 strays.end());
    TestDriver driver(untidy_job(tumbling(1min)), {.clock = ms(kMorning + kHour / 6)});
    const Int mean_batch = trial.between(1, 100);
    for (const Int time : times) {
      push_times(driver, {time});
      if (trial.one_in(mean_batch)) trial.commit(driver);
    }
    driver.commit();
    EXPECT_EQ(sizes(driver), per_minute(steady(kMorning, 54)));
    driver.close_windows();
    EXPECT_EQ(sizes(driver), per_minute(times));

    // Closing their windows has not closed the time in between.
    const Ints sequel = steady(kMorning + 600 * kSecond, 12);
    push_times(driver, sequel);
    driver.close_windows();
    times.insert(times.end(), sequel.begin(), sequel.end());
    EXPECT_EQ(sizes(driver), per_minute(times));
  });
}

TEST(Strays, AreARealGapOnceSixComeInARow) {
  TestDriver driver(untidy_job(tumbling(1min)), {.clock = ms(kMorning + 2 * kYear)});
  push_times(driver, steady(kMorning, 6));
  push_times(driver, steady(kMorning + kYear, 5));
  driver.commit();
  EXPECT_THAT(sizes(driver), IsEmpty());
  driver.restart();
  push_times(driver, {kMorning + kYear + 50 * kSecond});
  driver.commit();
  EXPECT_EQ(sizes(driver), per_minute(steady(kMorning, 6)));
}

TEST(Strays, DoNotKeepSparseInputFromMovingTimeOn) {
  TestDriver driver(untidy_job(tumbling(1min)), {.clock = ms(kMorning + kYear)});
  for (Int hour = 0; hour < 20; ++hour) push_times(driver, {kMorning + hour * kHour});
  driver.commit();
  EXPECT_EQ(sizes(driver).size(), 14U);
}

TEST(Strays, ThatAreAloneInAnIdlePartitionMoveNothing) {
  TestDriver driver(untidy_job(tumbling(1min), {.idle = 2s}),
                    {.partitions = {{"in", 2}}, .clock = ms(kMorning + 2 * kYear)});
  push_times(driver, {kMorning + kYear}, 1);
  for (const Int count : {2, 4}) {
    push_times(driver, Ints(count, kMorning + 30 * kSecond), 0);
    driver.advance_clock(3s);
  }
  EXPECT_THAT(sizes(driver), IsEmpty());
  driver.advance_clock(30s);
  EXPECT_EQ(sizes(driver), (std::map<Int, Int>{{kMorning, 6}}));
}

struct Tally {
  using Key = std::string;
  using Output = Event;
  Int seen = 0;
  void on_record(const Event& event, Scope<Tally>& scope) { scope.emit({event.key, ++seen}); }
};
BOOST_DESCRIBE_STRUCT(Tally, (), (seen))

TEST(Strays, ExpireNoOtherKeyAtTheEndOfTheInput) {
  TestDriver driver([](Topology& topology) {
    timed_events(topology)
        .group_by(&Event::key)
        .process<Tally>("tally", {.event_time_order = true, .expire_after = 24h})
        .sink("out", json());
  });
  driver.push("in", Event{"z", 0, ms(kMorning)});
  push_times(driver, steady(kMorning, 7));
  driver.push("in", Event{"z", 0, ms(kMorning + kYear)});
  driver.close_windows();
  EXPECT_EQ(driver.sink<Event>("out").back(), (Event{"z", 1}));
  push_times(driver, {kMorning + 100 * kSecond});
  driver.close_windows();
  EXPECT_EQ(driver.sink<Event>("out").back(), (Event{"k", 8}));
}

TEST(Strays, NeverTakeTheWatermarkFarPastTheClock) {
  TestDriver driver(untidy_job(tumbling(1min)), {.clock = ms(kMorning)});
  push_times(driver, steady(kMorning, 6));
  push_times(driver, steady(kMorning + kYear, 6));
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("max_ahead"));
}

}  // namespace
}  // namespace tine::test
