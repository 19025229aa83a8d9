// Each batch here may fire only two rows by event time.
#include "support.hpp"

namespace tine::test {
namespace {

constexpr Int kKeys = 20;

TestDriver slow_driver(const Build& build, std::function<Time()> clock = {}) {
  return adjusted_driver(build, {.clock = ms(0)}, [clock](detail::EngineOptions& engine) {
    engine.firing_rows = 2;
    if (clock) engine.clock = clock;
  });
}

void push_each_key(TestDriver& driver) {
  for (Int key = 0; key < kKeys; ++key) driver.push("in", Event{std::to_string(key), 1, ms(1)});
}

auto counts_by_key(Topology& topology, EventTimeOptions timing = {}) {
  return timed_events(topology, timing)
      .group_by(&Event::key)
      .window(tumbling(10ms))
      .aggregate("keys", count());
}

TEST(SlowFiring, ClosesAWindowOfProcessingTimeDownstreamOnce) {
  TestDriver driver = slow_driver([](Topology& topology) {
    counts_by_key(topology)
        .window(tumbling(1h, {.processing_time = true}))
        .aggregate("all", count())
        .map([](const auto& window) { return window.value; })
        .sink("out", json());
  });
  push_each_key(driver);
  driver.close_windows();
  EXPECT_GT(driver.txid(), static_cast<TxId>(kKeys / 2));
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(kKeys));
}

TEST(SlowFiring, HoldsTimeStillWhileNoInputIsRead) {
  // A minute passes with each batch of results, so the source looks idle.
  std::atomic<Int> fired = 0;
  const auto build = [&](Topology& topology) {
    counts_by_key(topology, {.idle = 1s}).peek([&](const auto& /*window*/) { ++fired; });
    timed_events(topology, {.idle = 1s}, "other")
        .group_by(&Event::key)
        .window(tumbling(10ms))
        .aggregate("others", count())
        .map([&](const auto& /*window*/) { return fired.load(); })
        .sink("out", json());
  };
  TestDriver driver = slow_driver(build, [&] { return ms(30'000 * fired); });
  driver.push("other", Event{"k", 1, ms(1)});
  push_each_key(driver);
  driver.push("in", Event{"open", 1, ms(15)});
  driver.commit();
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(testing::Ge(kKeys)));
}

/// Gives how many it has kept, and forgets them after a negative one.
struct Hoarder {
  using Key = std::string;
  using Output = Int;
  List<Int> list;
  Map<Int, Int> map;

  void on_record(const Event& event, Scope<Hoarder>& scope) {
    list.push_back(event.n);
    map.put(event.n, 0);
    if (event.n <= 0) scope.emit(std::ssize(list.values()) + std::ssize(map.entries()));
    if (event.n < 0) scope.forget();
  }
};
BOOST_DESCRIBE_STRUCT(Hoarder, (), (list, map))

TEST(SlowFiring, ForgetsALargeKeyOverSeveralBatchesBeforeItsNextRecord) {
  TestDriver driver = slow_driver([](Topology& topology) {
    events(topology).group_by(&Event::key).process<Hoarder>("p").sink("out", json());
  });
  for (Int n = 1; n < 1000; ++n) push_numbers(driver, {n});
  push_numbers(driver, {-1, 0});
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(2000, 2));
  EXPECT_GT(driver.txid(), 2U);
}

struct Forgetful {
  using Key = std::string;
  using Output = Int;
  Int seen = 0;
  void on_record(const Event& /*event*/, Scope<Forgetful>& scope) { scope.emit(++seen); }
};
BOOST_DESCRIBE_STRUCT(Forgetful, (), (seen))

TEST(SlowFiring, LetsNoRecordOvertakeWhatIsDueByTheClock) {
  std::atomic<Int> now = 0;
  const auto build = [](Topology& topology) {
    events(topology)
        .group_by(&Event::key)
        .process<Forgetful>("p", {.expire_after = 1s})
        .sink("out", json());
  };
  TestDriver driver = slow_driver(build, [&] { return ms(now); });
  for (int round = 0; round < 2; ++round, now += 5000) {
    push_each_key(driver);
    driver.commit();
  }
  EXPECT_EQ(driver.sink<Int>("out"), Ints(2 * kKeys, 1));
}

}  // namespace
}  // namespace tine::test
