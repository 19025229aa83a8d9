// Cases whose expected results come from running Apache Storm 2.8.3.
#include "support.hpp"

namespace tine::test {
namespace {

struct Abc {
  Int a = 0;
  Int b = 0;
  Int c = 0;
};
BOOST_DESCRIBE_STRUCT(Abc, (), (a, b, c))

struct Abcde {
  Int a = 0;
  Int b = 0;
  Int c = 0;
  Int d = 0;
  Int e = 0;
};
BOOST_DESCRIBE_STRUCT(Abcde, (), (a, b, c, d, e))

TEST(TridentCases, C01AFunctionAppendsMultipliesAndDrops) {
  TestDriver driver([](Topology& topology) {
    topology.source("in", json<Abc>())
        .each([](const Abc& row) { return std::views::iota(Int{0}, row.b); })
        .map([](const auto& row) {
          return Ints{row.first.a, row.first.b, row.first.c, row.second};
        })
        .sink("out", json());
  });
  for (const Abc row : {Abc{1, 2, 3}, {4, 1, 6}, {3, 0, 8}}) driver.push("in", row);
  driver.commit();
  EXPECT_THAT(driver.sink("out"), ElementsAre("[1,2,3,0]", "[1,2,3,1]", "[4,1,6,0]"));
}

TEST(TridentCases, C02Filter) {
  TestDriver driver([](Topology& topology) {
    topology.source("in", json<Abc>())
        .filter([](const Abc& row) { return row.a == 1 && row.b == 2; })
        .sink("out", json());
  });
  for (const Abc row : {Abc{1, 2, 3}, {2, 1, 1}, {2, 3, 4}}) driver.push("in", row);
  driver.commit();
  EXPECT_THAT(driver.sink("out"), ElementsAre(R"({"a":1,"b":2,"c":3})"));
}

TEST(TridentCases, C03MinByAndMaxByWorkPerPartition) {
  using Device = std::pair<Int, Int>;
  TestDriver driver(
      [](Topology& topology) {
        const auto devices = topology.source("in", json<Device>());
        devices.min_by(&Device::second).sink("min", json());
        devices.max_by(&Device::second).sink("max", json());
      },
      {.threads = 3, .partitions = {{"in", 3}}});
  const std::vector<std::vector<Device>> partitions{
      {{123, 2}, {113, 54}, {23, 28}, {237, 37}, {12, 23}, {62, 17}, {98, 42}},
      {{64, 18}, {72, 54}, {2, 28}, {742, 71}, {98, 45}, {62, 12}, {19, 174}},
      {{27, 94}, {82, 23}, {9, 86}, {53, 71}, {74, 37}, {51, 49}, {37, 98}}};
  for (int partition = 0; partition < 3; ++partition) {
    for (const Device& device : partitions[partition]) driver.push("in", device, partition);
  }
  driver.commit();
  EXPECT_THAT(driver.sink("min"), UnorderedElementsAre("[123,2]", "[62,12]", "[82,23]"));
  EXPECT_THAT(driver.sink("max"), UnorderedElementsAre("[113,54]", "[19,174]", "[37,98]"));
}

TEST(TridentCases, C04PartitionAggregateReplacesTheTuple) {
  TestDriver driver(
      [](Topology& topology) {
        events(topology).partition_aggregate(sum(&Event::n)).sink("out", json());
      },
      {.threads = 3, .partitions = {{"in", 3}}});
  push_numbers(driver, {1, 2}, 0);
  push_numbers(driver, {3, 8}, 1);
  push_numbers(driver, {1, 9, 10}, 2);
  driver.commit();
  EXPECT_THAT(driver.sink("out"), UnorderedElementsAre("3", "11", "20"));
}

TEST(TridentCases, C06ProjectionOrderAndReuseOfADroppedName) {
  TestDriver driver([](Topology& topology) {
    const auto constant = [](auto value) {
      return [value](const auto&) { return std::optional(value); };
    };
    topology.source("five", json<Abcde>()).project(&Abcde::d, &Abcde::a).sink("da", json());
    topology.source("three", json<Abc>())
        .each(constant(4))
        .each(constant(std::pair(5, 6)))
        .project([](const auto& row) { return row.first.first.a; },
                 [](const auto& row) { return row.second.second; },
                 [](const auto& row) { return row.first.first.b; })
        .each(constant(8))
        .sink("afbc", json());
  });
  driver.push("five", Abcde{3, 2, 1, 4, 5});
  driver.push("five", Abcde{9, 8, 7, 6, 10});
  driver.push("three", Abc{1, 2, 3});
  driver.commit();
  EXPECT_THAT(driver.sink("da"), ElementsAre("[4,3]", "[6,9]"));
  EXPECT_THAT(driver.sink("afbc"), ElementsAre("[[1,6,2],8]"));
}

void word_count(Topology& topology) {
  const auto counts = count_words(topology);
  topology.drpc("words")
      .flat_map(split_words)
      .group_by()
      .state_query(counts)
      .aggregate(sum([](const auto& found) { return found.value.value_or(0); }));
}

void commit_lines(TestDriver& driver, const Texts& lines, std::int32_t partition = 0) {
  for (const std::string& line : lines) driver.push("lines", line, partition);
  driver.commit();
}

TEST(TridentCases, C07PersistentWordCountWithAQuery) {
  TestDriver driver(word_count, {.threads = 6});
  commit_lines(driver, {"hello the man said", "the"});
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("2"));
  EXPECT_THAT(driver.call("words", "hello"), ElementsAre("1"));
  commit_lines(driver, {"the man on the moon", "where are you"});
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("4"));
  EXPECT_THAT(driver.call("words", "man"), ElementsAre("2"));
  EXPECT_THAT(driver.call("words", "man where you the"), ElementsAre("8"));
}

TEST(TridentCases, C08AQuietSpellDoesNotStallTheSource) {
  TestDriver driver(word_count, {.threads = 6, .partitions = {{"lines", 2}}});
  commit_lines(driver, {"hello the man said", "the"});
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("2"));
  EXPECT_THAT(driver.call("words", "hello"), ElementsAre("1"));
  for (int tick = 0; tick < 5; ++tick) driver.advance_clock(100ms);
  EXPECT_EQ(driver.txid(), 1U) << "unlike Trident, no input means no batch";
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("2"));
  commit_lines(driver, {"the man on the moon", "where are you"}, 1);
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("4"));
  EXPECT_THAT(driver.call("words", "man"), ElementsAre("2"));
  EXPECT_THAT(driver.call("words", "man where you the"), ElementsAre("8"));
  commit_lines(driver, {"the the"});
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("6"));
  commit_lines(driver, {"the"}, 1);
  EXPECT_THAT(driver.call("words", "the"), ElementsAre("7"));
}

struct CountWithoutMerge {
  using State = Int;
  static void add(State& total, std::string_view /*word*/) { ++total; }
};

TEST(TridentCases, C10ABatchAggregateEmitsExactlyOnceEvenWithNoInput) {
  const TestDriver driver(
      [](Topology& topology) {
        count_words(topology);
        topology.drpc("size")
            .flat_map(split_words)
            .parallelism_hint(2)
            .aggregate(CountWithoutMerge());
      },
      {.threads = 2});
  for (int call = 0; call < 100; ++call) ASSERT_THAT(driver.call("size", "the"), ElementsAre("1"));
  EXPECT_THAT(driver.call("size", ""), ElementsAre("0"));
  EXPECT_THAT(driver.call("size", "1 2 3 4 5 6 7 8"), ElementsAre("8"));
}

TEST(TridentCases, C11ForkThenMerge) {
  const TestDriver driver([](Topology& topology) {
    count_words(topology);
    const auto request = topology.drpc("both");
    const auto words =
        request.flat_map(split_words).map([](std::string_view word) { return std::string(word); });
    words.merge(request.map([](const std::string& text) { return std::to_string(text.size()); }));
  });
  EXPECT_THAT(driver.call("both", "the man"), UnorderedElementsAre("\"7\"", "\"the\"", "\"man\""));
  EXPECT_THAT(driver.call("both", "hello"), UnorderedElementsAre("\"5\"", "\"hello\""));
}

/// A user's store, whose next `multi_put` can be made to fail after writing only one key.
struct FlakyMap {
  struct Contents {
    std::map<std::string, Versioned<Int>> rows;
    std::optional<std::string> fails_after;
  };
  std::shared_ptr<Contents> contents = std::make_shared<Contents>();

  std::vector<std::optional<Versioned<Int>>> multi_get(const Texts& keys) const {
    std::vector<std::optional<Versioned<Int>>> found(keys.size());
    for (std::size_t at = 0; at < keys.size(); ++at) {
      if (contents->rows.contains(keys[at])) found[at] = contents->rows[keys[at]];
    }
    return found;
  }

  void multi_put(const Texts& keys, const std::vector<Versioned<Int>>& values) const {
    const std::optional<std::string> only = std::exchange(contents->fails_after, {});
    for (std::size_t at = 0; at < keys.size(); ++at) {
      if (!only || *only == keys[at]) contents->rows[keys[at]] = values[at];
    }
    if (only) throw Retry("the store went away");
  }

  std::pair<Int, Int> value_and_txid(const std::string& key) const {
    return {contents->rows.at(key).state, contents->rows.at(key).txid};
  }

  void operator()(Topology& topology) const {
    events(topology).group_by(&Event::key).partition_persist("store", sum(&Event::n), *this);
  }
};

TEST(TridentCases, C18ATransactionalMapSkipsAReplayedTxid) {
  const FlakyMap map;
  TestDriver driver(map);
  map.contents->fails_after = "k";
  push_numbers(driver, {1, 2});
  driver.commit();
  driver.restart();
  driver.commit();
  EXPECT_THAT(map.value_and_txid("k"), testing::Pair(3, 1));
  push_numbers(driver, {3, 1});
  driver.commit();
  EXPECT_THAT(map.value_and_txid("k"), testing::Pair(7, 2));
}

TEST(TridentCases, C20AHalfAppliedBatchOnTransactionalState) {
  const FlakyMap map;
  TestDriver driver(map, {.threads = 2});
  driver.push("in", Event{"man", 3});
  driver.push("in", Event{"dog", 3});
  driver.commit();
  driver.push("in", Event{"apple", 10});
  driver.commit();
  map.contents->fails_after = "dog";
  for (const char* word : {"man", "man", "dog"}) driver.push("in", Event{word, 1});
  driver.commit();
  EXPECT_THAT(map.value_and_txid("man"), testing::Pair(5, 3));
  EXPECT_THAT(map.value_and_txid("dog"), testing::Pair(4, 3));
  EXPECT_THAT(map.value_and_txid("apple"), testing::Pair(10, 2));
}

TEST(PartitionPersist, RefusesAStoreThatAnotherJobFilled) {
  const FlakyMap map;
  map.contents->rows["k"] = {"another", 9, 1};
  TestDriver driver(map);
  push_numbers(driver, {1});
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("holds values of job another"));
}

TEST(TridentCases, C30WindowSettingsAndTheWindowStore) {
  const auto lengths = [](auto windows) { return std::pair(windows.size, windows.slide); };
  EXPECT_THAT(lengths(tumbling_count(9)), testing::Pair(9, 9));
  EXPECT_THAT(lengths(sliding_count(10, 2)), testing::Pair(10, 2));
  EXPECT_THAT(lengths(tumbling(20s)), testing::Pair(20'000ms, 20'000ms));
  EXPECT_THAT(lengths(sliding(50s, 10s)), testing::Pair(50'000ms, 10'000ms));

  // Windows have no store of their own: their rows are where a table's are.
  TestDriver driver(
      [](Topology& topology) { topology.source("in", records(text())).to_table("t"); });
  std::map<std::string, std::string> rows;
  for (int n = 0; n < 10; ++n) rows["key" + std::to_string(n)] = "valuePrefix" + std::to_string(n);
  for (const auto& [key, value] : rows) driver.push("in", Record<std::string>{key, value});
  driver.commit();
  EXPECT_EQ((driver.table<std::string, std::string>("t")), rows);
  driver.push("in", Record<std::string>{"key1"});
  driver.commit();
  rows.erase("key1");
  EXPECT_EQ((driver.table<std::string, std::string>("t")), rows);
}

TEST(TridentCases, C31CountWindows) {
  const auto windows_of = [](CountWindows windows, Int size, Int batch) {
    TestDriver driver([&](Topology& topology) {
      events(topology)
          .window(windows)
          .aggregate("windows", Trail())
          .map([](const auto& window) { return window.value; })
          .sink("out", json());
    });
    for (Int n = 1; n <= size; ++n) {
      push_numbers(driver, {n});
      if (n % batch == 0) driver.commit();
    }
    driver.commit();
    return driver.sink("out");
  };
  for (const Int batch : {1, 3, 8}) {
    EXPECT_THAT(windows_of(sliding_count(5, 2), 8, batch),
                ElementsAre("[1,2]", "[1,2,3,4]", "[2,3,4,5,6]", "[4,5,6,7,8]"));
    EXPECT_THAT(windows_of(tumbling_count(3), 6, batch), ElementsAre("[1,2,3]", "[4,5,6]"));
  }
}

Build trail_job(TimeWindows windows, Duration lag = 0s) {
  return [=](Topology& topology) {
    const auto results =
        (windows.options.processing_time ? events(topology) : timed_events(topology, {.lag = lag}))
            .group_by(&Event::key)
            .window(windows)
            .aggregate("windows", Trail());
    results.sink("out", json());
    results.late().map(&Event::n).sink("late", json());
  };
}

TEST(TridentCases, C32ProcessingTimeWindows) {
  constexpr WindowOptions kByClock{.processing_time = true};
  const auto windows_of = [](TimeWindows windows) {
    TestDriver driver(trail_job(windows), {.clock = ms(0)});
    for (const Ints& numbers : {Ints{1, 2}, {3, 4, 5, 6}, {7, 8, 9}}) {
      driver.advance_clock(1s);
      push_numbers(driver, numbers);
      driver.advance_clock(4s);
    }
    return trails(driver);
  };
  EXPECT_THAT(
      windows_of(sliding(10s, 5s, kByClock)),
      ElementsAre("-5000-5000 [1,2]", "0-10000 [1,2,3,4,5,6]", "5000-15000 [3,4,5,6,7,8,9]"));
  EXPECT_THAT(windows_of(tumbling(5s, kByClock)),
              ElementsAre("0-5000 [1,2]", "5000-10000 [3,4,5,6]", "10000-15000 [7,8,9]"));

  TestDriver driver(trail_job(sliding(100ms, 60ms, kByClock)), {.clock = ms(0)});
  push_numbers(driver, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  for (int firing = 0; firing < 3; ++firing) {
    driver.advance_clock(60ms);
    EXPECT_THAT(trails(driver), ElementsAre("-40-60 [1,2,3,4,5,6,7,8,9,10]"));
  }
}

// Storm's windows are (start, end] and ours [start, end). No time here is on an edge.
TEST(TridentCases, C33EventTimeAcrossAGap) {
  TestDriver driver(trail_job(sliding(20ms, 10ms), 5ms));
  push_times(driver, {603, 605, 607});
  driver.advance_watermark("in", ms(609));
  EXPECT_THAT(trails(driver), IsEmpty());

  push_times(driver, {618, 626, 636});
  driver.commit();
  Texts expected{"590-610 [603,605,607]", "600-620 [603,605,607,618]", "610-630 [618,626]"};
  EXPECT_EQ(trails(driver), expected);

  push_times(driver, {825, 826, 827, 839});
  driver.commit();
  expected.insert(expected.end(), {"620-640 [626,636]", "630-650 [636]", "810-830 [825,826,827]"});
  EXPECT_EQ(trails(driver), expected);
}

TEST(TridentCases, C35ComputingTheWatermark) {
  const auto build = [](Topology& topology) { timed_events(topology, {.lag = 5ms}); };
  const auto at = [](Int time) { return json_of(Event{"k", 0, ms(time)}); };
  QueriedJob one(build);
  one.commit({});
  EXPECT_EQ(one.watermark(), Time::min());
  one.commit({at(100), at(110)});
  EXPECT_EQ(one.watermark(), ms(105));
  one.commit({at(104)});
  EXPECT_EQ(one.watermark(), ms(105));
  one.commit({at(105), at(106), at(115)});
  EXPECT_EQ(one.watermark(), ms(110));

  QueriedJob two(build, 2);
  two.commit({at(100), at(110)}, 0);
  EXPECT_EQ(two.watermark(), Time::min());
  two.commit({at(95), at(98)}, 1);
  EXPECT_EQ(two.watermark(), ms(93));

  TestDriver driver(trail_job(tumbling(1ms), 5ms));
  push_times(driver, {110, 105, 106, 104, 115});
  driver.commit();
  EXPECT_THAT(driver.sink("late"), ElementsAre("104"));
}

}  // namespace
}  // namespace tine::test
