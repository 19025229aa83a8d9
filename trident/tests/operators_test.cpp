#include <condition_variable>
#include <numeric>
#include <random>
#include <sstream>

#include "support.hpp"

namespace tine::test {
namespace {

Ints numbers_below(Int end) {
  Ints numbers(end);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Sends 0 to 11 through `route` in each batch. Returns the shares that reach each of three
/// threads.
std::vector<Ints> shares(const std::function<Stream<Event>(Stream<Event>)>& route,
                         int batches = 1) {
  TestDriver driver(
      [&](Topology& topology) {
        route(events(topology)).partition_aggregate(Trail()).sink("out", json());
      },
      {.threads = 3, .partitions = {{"in", 3}}});
  for (int batch = 0; batch < batches; ++batch) {
    for (int n = 0; n < 12; ++n) driver.push("in", Event{std::to_string(n % 6), n}, n / 4);
    driver.commit();
  }
  return driver.sink<Ints>("out");
}

TEST(Repartitioning, ShuffleSpreadsEvenly) {
  const auto spread = shares([](auto in) { return in.global().shuffle(); });
  EXPECT_THAT(spread, ElementsAre(Ints{0, 3, 6, 9}, Ints{1, 4, 7, 10}, Ints{2, 5, 8, 11}));
}

TEST(Repartitioning, PartitionByKeepsAKeyTogether) {
  Ints all;
  for (const Ints& share : shares([](auto in) { return in.partition_by(&Event::key); })) {
    EXPECT_LT(share.size(), 12U);
    for (const Int n : share) EXPECT_THAT(share, testing::Contains((n + 6) % 12));
    all.insert(all.end(), share.begin(), share.end());
  }
  EXPECT_EQ(sorted(all), numbers_below(12));
}

TEST(Repartitioning, GlobalBatchGlobalAndBroadcast) {
  const Ints all = numbers_below(12);
  const Ints none;
  EXPECT_THAT(shares([](auto in) { return in.global(); }, 2),
              ElementsAre(all, none, none, all, none, none));
  EXPECT_THAT(shares([](auto in) { return in.batch_global(); }, 2),
              ElementsAre(none, all, none, none, none, all));
  EXPECT_THAT(shares([](auto in) { return in.broadcast(); }), ElementsAre(all, all, all));
}

TEST(Repartitioning, ACustomFunctionChoosesAmongTheThreads) {
  const auto by = [](Int divisor) {
    return shares([=](Stream<Event> in) {
      return in.partition([=](const Event& event, std::size_t) { return event.n / divisor; });
    });
  };
  EXPECT_THAT(by(5), ElementsAre(Ints{0, 1, 2, 3, 4}, Ints{5, 6, 7, 8, 9}, Ints{10, 11}));
  EXPECT_THAT(error_of([&] { by(1); }), HasSubstr("a thread that does not exist"));
}

TEST(Repartitioning, AParallelismHintLimitsTheThreads) {
  EXPECT_THAT(shares([](auto in) { return in.parallelism_hint(1); }),
              ElementsAre(testing::SizeIs(12)));
  EXPECT_THAT(shares([](auto in) { return in.shuffle().merge().parallelism_hint(2); }),
              ElementsAre(testing::SizeIs(6), testing::SizeIs(6)));
  EXPECT_THAT(shares([](auto in) { return in.broadcast().parallelism_hint(64); }),
              testing::SizeIs(3));
}

TEST(Repartitioning, APartitionsOrderSurvivesTwoShuffles) {
  TestDriver driver(
      [](Topology& topology) {
        events(topology)
            .shuffle()
            .shuffle()
            .group_by(&Event::key)
            .persistent_aggregate("trails", Trail());
      },
      {.threads = 4, .partitions = {{"in", 3}}});
  for (Int n = 0; n < 1500; ++n) {
    for (int partition = 0; partition < 3; ++partition) {
      driver.push("in", Event{std::to_string(partition), n}, partition);
    }
    if (n == 100) driver.commit();
  }
  driver.commit();
  const auto trails = driver.table<std::string, Ints>("trails");
  EXPECT_THAT(trails, testing::SizeIs(3));
  EXPECT_THAT(trails, Each(testing::Pair(testing::_, numbers_below(1500))));
}

TEST(BatchOperators, EachBatchStandsAlone) {
  Ints seen;
  TestDriver driver(
      [&](Topology& topology) {
        const auto in = events(topology).peek([&](const Event& event) { seen.push_back(event.n); });
        const auto numbers = in.shuffle().map(&Event::n);
        numbers.first_n(2).sink("first", json());
        numbers.first_n(2, std::identity()).sink("least", json());
        numbers.distinct().sink("distinct", json());
        const auto large = numbers.filter([](Int n) { return n > 6; });
        large.aggregate(count()).sink("count", json());
        large.aggregate(max()).sink("max", json());
        numbers.persistent_aggregate("total", sum()).new_values().sink("totals", json());
        in.group_by(&Event::key).partition_aggregate(count()).sink("by-key", json());
      },
      {.threads = 3});
  for (const Ints& batch : {Ints{5, 7, 1, 5, 2}, Ints{5}}) {
    push_numbers(driver, batch);
    driver.commit();
  }
  EXPECT_THAT(seen, ElementsAre(5, 7, 1, 5, 2, 5));
  EXPECT_THAT(driver.sink("first"), ElementsAre("5", "7", "5"));
  EXPECT_THAT(driver.sink("least"), ElementsAre("1", "2", "5"));
  EXPECT_THAT(sorted(driver.sink<Int>("distinct")), ElementsAre(1, 2, 5, 5, 7));
  EXPECT_THAT(driver.sink("count"), ElementsAre("1", "0"));
  EXPECT_THAT(driver.sink("max"), ElementsAre("7"));
  EXPECT_THAT(driver.sink("totals"), ElementsAre(HasSubstr(":20}"), HasSubstr(":25}")));
  EXPECT_THAT(driver.sink("by-key"),
              ElementsAre(R"({"key":"k","value":5})", R"({"key":"k","value":1})"));
  EXPECT_EQ((driver.table<std::monostate, Int>("total").at({})), 25);
}

TEST(BatchOperators, JoinsAndMultiReduceSeeOnlyTheirBatch) {
  TestDriver driver(
      [](Topology& topology) {
        const auto tens = +[](Int n) { return n / 10; };
        const auto a = topology.source("a", json<Int>());
        const auto b = topology.source("b", json<Int>());
        const auto left = a.group_by(tens);
        const auto right = b.group_by(tens);
        const auto sides = [](const auto& row) { return json_of(std::tie(row.left, row.right)); };
        left.batch_join(right).map(sides).sink("inner", text());
        left.batch_join<Join::left>(right).map(sides).sink("left", text());
        left.batch_join<Join::right>(right).map(sides).sink("right", text());
        left.batch_join<Join::full>(right).map(sides).sink("full", text());
        const auto show = [](const auto&... parts) {
          return std::optional(json_of(std::tie(parts...)));
        };
        left.multi_reduce(show, right).sink("grouped", text());
        a.global().multi_reduce(show, b.global()).sink("ungrouped", text());
      },
      {.threads = 2});
  for (const Int n : {10, 11, 20}) driver.push("a", n);
  for (const Int n : {12, 30}) driver.push("b", n);
  driver.commit();
  driver.push("b", 21);
  driver.commit();
  EXPECT_THAT(driver.sink("inner"), UnorderedElementsAre("[10,12]", "[11,12]"));
  EXPECT_THAT(driver.sink("left"), UnorderedElementsAre("[10,12]", "[11,12]", "[20,null]"));
  EXPECT_THAT(driver.sink("right"),
              UnorderedElementsAre("[10,12]", "[11,12]", "[null,30]", "[null,21]"));
  EXPECT_THAT(driver.sink("full"),
              UnorderedElementsAre("[10,12]", "[11,12]", "[20,null]", "[null,30]", "[null,21]"));
  EXPECT_THAT(driver.sink("grouped"), UnorderedElementsAre("[1,[10,11],[12]]", "[2,[20],[]]",
                                                           "[3,[],[30]]", "[2,[],[21]]"));
  EXPECT_THAT(driver.sink("ungrouped"),
              ElementsAre("[[10,11,20],[12,30]]", "[[],[]]", "[[],[21]]", "[[],[]]"));
}

TEST(Records, KeepKeysHeadersTimestampsAndTombstones) {
  TestDriver driver([](Topology& topology) {
    topology.source("whole", records(text())).shuffle().sink("out", text());
    events(topology).sink("keyed", json(), &Event::n);
  });
  const std::vector<Record<std::string>> whole{
      {"a", "", {{"h", "1"}, {"null", {}}}, ms(5)}, {"", std::nullopt}, {std::nullopt, "v"}};
  for (const auto& record : whole) driver.push("whole", record);
  driver.push("in", Record<Event>{"gone"});
  push_numbers(driver, {7});
  driver.commit();
  EXPECT_EQ(driver.sink_records("out"), whole);
  EXPECT_THAT(driver.sink_records("keyed"),
              ElementsAre(testing::Field(&Record<std::string>::key, "7")));
  EXPECT_EQ(driver.counter("tombstones"), 1U);
}

TEST(BadRecords, LeaveNoTraceInAnyStateOrSink) {
  TestDriver driver(
      [](Topology& topology) {
        const auto refusing = [](std::string_view bad) {
          return [bad](std::string_view word) {
            if (word == bad) throw std::runtime_error("refused " + std::string(word));
          };
        };
        const auto words = topology.source("lines").flat_map(split_words);
        words.group_by().persistent_aggregate("counts", count());
        words.sink("words", text());
        words.peek(refusing("early")).shuffle().peek(refusing("shuffled"));
      },
      {.threads = 2, .dead_letters = true});
  for (const char* line : {"a b", "a early", "\xff", "b shuffled", "a"}) driver.push("lines", line);
  driver.commit();
  EXPECT_EQ((driver.table<std::string, Int>("counts")), (Counts{{"a", 2}, {"b", 1}}));
  EXPECT_THAT(driver.sink("words"), ElementsAre("a", "b", "a"));
  EXPECT_THAT(driver.dead_letters(), ElementsAre(HasSubstr("refused early"), HasSubstr("UTF-8"),
                                                 HasSubstr("refused shuffled")));
  EXPECT_EQ(driver.counter("rejected"), 3U);
}

TEST(Driver, AFailedBatchRunsAgainAndCountsOnce) {
  Int calls = 0;
  TestDriver driver([&](Topology& topology) {
    events(topology).map([&](const Event&) { return ++calls; }).sink("out", json());
  });
  push_numbers(driver, {0});
  driver.fail_next_batch();
  driver.commit();
  EXPECT_THAT(driver.sink("out"), ElementsAre("2"));
  EXPECT_EQ(driver.counter("records"), 1U);
}

TEST(Driver, NamesWhatATestGotWrong) {
  TestDriver driver([](Topology& topology) { count_words(topology); });
  EXPECT_THAT(error_of([&] { driver.push("line", "a"); }), HasSubstr("its sources are: lines"));
  EXPECT_THAT(error_of([&] { driver.push("lines", "a", 1); }), HasSubstr("no partition 1"));
  EXPECT_THAT(error_of([&] { driver.sink("out"); }), HasSubstr("no sink \"out\""));
  EXPECT_THAT(error_of([&] { driver.table<std::string, Ints>("counts"); }), HasSubstr(", not "));
  EXPECT_THAT(error_of([&] { driver.call("f", ""); }), HasSubstr("no DRPC function \"f\""));
}

Build async_job(const std::function<Int(const Event&)>& call, AsyncOptions options = {}) {
  return [=](Topology& topology) { events(topology).async_map(call, options).sink("out", json()); };
}

TEST(AsyncMap, KeepsAHundredCallsInFlightAndTheirOrder) {
  std::atomic<Int> running = 0;
  std::atomic<Int> too_many = 0;
  std::mutex mutex;
  std::condition_variable changed;
  Int arrived = 0;
  Int next_to_leave = 99;
  // None of the first hundred returns until all have begun, and then the last returns first.
  TestDriver driver(async_job(
      [&](const Event& event) {
        if (++running > 100) ++too_many;
        std::unique_lock lock(mutex);
        ++arrived;
        changed.notify_all();
        if (!changed.wait_for(lock, 2min,
                              [&] { return arrived >= 100 && event.n >= next_to_leave; })) {
          throw std::runtime_error("the calls were not in flight together");
        }
        if (event.n == next_to_leave) --next_to_leave;
        changed.notify_all();
        --running;
        return event.n;
      },
      {.in_flight = 100, .timeout = 1h}));
  push_numbers(driver, numbers_below(1000));
  driver.commit();
  EXPECT_EQ(driver.sink<Int>("out"), numbers_below(1000));
  EXPECT_EQ(too_many, 0);
}

TEST(AsyncMap, ACallThatTimesOutHasItsBatchReplayed) {
  const auto attempts = std::make_shared<std::atomic<Int>>();
  TestDriver driver(async_job(
      [attempts](const Event&) {
        const Int attempt = ++*attempts;
        if (attempt == 1 && !eventually([&] { return *attempts > 1; })) return Int{0};
        return attempt;
      },
      {.timeout = 100ms}));
  push_numbers(driver, {0});
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(testing::Gt(1)));
}

TEST(AsyncMap, AThrowIsBlamedOnItsRecord) {
  TestDriver driver(async_job([](const Event& event) {
                      if (event.n == 2) throw std::runtime_error("no such user");
                      return event.n;
                    }),
                    {.dead_letters = true});
  push_numbers(driver, {1, 2, 3});
  driver.commit();
  EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(1, 3));
  EXPECT_THAT(driver.dead_letters(),
              ElementsAre(testing::AllOf(HasSubstr("no such user"), HasSubstr("\"offset\":1"))));
}

TEST(AsyncMap, WorksOnViewsAfterAShuffleAndInAFunction) {
  const auto twice = [](std::string_view word) { return std::string(word).append(word); };
  TestDriver driver(
      [&](Topology& topology) {
        const auto words = topology.source("lines").flat_map(split_words);
        words.shuffle().async_map(twice).global().sink("out", text());
        topology.drpc("twice").flat_map(split_words).async_map(twice);
      },
      {.threads = 3});
  for (const char* line : {"a", "b", "c", "d"}) driver.push("lines", line);
  driver.commit();
  EXPECT_THAT(driver.sink("out"), ElementsAre("aa", "bb", "cc", "dd"));
  EXPECT_THAT(driver.call("twice", "x y"), ElementsAre("\"xx\"", "\"yy\""));
}

TEST(SplitWords, AgreesWithAStringStream) {
  constexpr std::string_view kLetters("ab\0\x08\x0e\x1f!\x80\x89\xa0\xff", 11);
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    const unsigned space_percent = std::array{0U, 2U, 20U, 90U, 100U}[random() % 5];
    std::string line(round % 200, ' ');
    for (char& letter : line) {
      const std::string_view from = random() % 100 < space_percent ? kSpaces : kLetters;
      letter = from[random() % from.size()];
    }
    std::istringstream stream(line);
    const Texts expected(std::istream_iterator<std::string>(stream), {});
    Texts words;
    for (const std::string_view word : split_words(line)) words.emplace_back(word);
    ASSERT_EQ(words, expected) << "round " << round;
  }
}

}  // namespace
}  // namespace tine::test
