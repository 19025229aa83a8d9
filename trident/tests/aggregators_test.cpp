#include <cmath>
#include <numeric>
#include <random>

#include "support.hpp"

namespace tine::test {

/// Not a described struct, so it is stored only through its Codec.
class Letters {
 public:
  void add(std::string_view text) { seen_.insert(text.begin(), text.end()); }
  std::string text() const { return {seen_.begin(), seen_.end()}; }

 private:
  std::set<char> seen_;
};

}  // namespace tine::test

template <>
struct tine::Codec<tine::test::Letters> {
  static constexpr std::string_view name = "letters";
  static void encode(const test::Letters& letters, std::string& out) { out += letters.text(); }
  static test::Letters decode(std::string_view bytes) {
    test::Letters letters;
    letters.add(bytes);
    return letters;
  }
};

namespace tine::test {
namespace {

struct Statistics {
  Int count = 0;
  Int sum = 0;
  double mean = 0;
  Int min = 0;
  Int max = 0;
  Int first = 0;
  Int last = 0;
  Int distinct = 0;
  Event least;
  Event most;
  std::vector<Event> top;
  std::vector<Event> bottom;
};
BOOST_DESCRIBE_STRUCT(Statistics, (),
                      (count, sum, mean, min, max, first, last, distinct, least, most, top, bottom))

Statistics statistics_of(std::vector<Event> all) {
  Statistics expected{.count = std::ssize(all), .first = all.front().n, .last = all.back().n};
  std::set<Int> numbers;
  expected.least = expected.most = all.front();
  for (const Event& event : all) {
    expected.sum += event.n;
    numbers.insert(event.n);
    if (event.n <= expected.least.n) expected.least = event;
    if (event.n >= expected.most.n) expected.most = event;
  }
  expected.mean = static_cast<double>(expected.sum) / static_cast<double>(expected.count);
  expected.min = *numbers.begin();
  expected.max = *numbers.rbegin();
  expected.distinct = std::ssize(numbers);
  std::ranges::stable_sort(all, std::greater(), &Event::n);
  expected.top.assign(all.begin(), all.begin() + 3);
  std::ranges::stable_sort(all, std::less(), &Event::n);
  expected.bottom.assign(all.begin(), all.begin() + 3);
  return expected;
}

TEST(Aggregators, AllMatchTheModelInOnePassAcrossThreadsAndRestarts) {
  TestDriver driver(
      [](Topology& topology) {
        const auto n = &Event::n;
        events(topology)
            .shuffle()
            .group_by(&Event::key)
            .persistent_aggregate(
                "all", together<Statistics>(count(), sum(n), mean(n), min(n), max(n), first(n),
                                            last(n), distinct_count(n), min_by(n), max_by(n),
                                            top_n(3, n), bottom_n(3, n)));
      },
      {.threads = 3});
  std::mt19937 random(1);
  std::map<std::string, std::vector<Event>> model;
  for (Int at = 1; at <= 600; ++at) {
    const Event event{std::to_string(random() % 5), static_cast<Int>(random() % 41) - 20, ms(at)};
    model[event.key].push_back(event);
    driver.push("in", event);
    if (at % 100 == 0) driver.commit();
    if (at % 250 == 0) driver.restart(2);
  }
  const auto rows = driver.table<std::string, Statistics>("all");
  for (const auto& [key, all] : model)
    EXPECT_EQ(json_of(rows.at(key)), json_of(statistics_of(all)));
}

TEST(Aggregators, IntegerOverflowIsAnError) {
  constexpr Int kMost = std::numeric_limits<Int>::max();
  const auto error_after = [](const std::vector<Ints>& batches) {
    TestDriver driver(
        [](Topology& topology) { events(topology).persistent_aggregate("t", sum(&Event::n)); });
    return error_of([&] {
      for (const Ints& batch : batches) {
        push_numbers(driver, batch);
        driver.commit();
      }
    });
  };
  EXPECT_EQ(error_after({{kMost - 1}, {1}}), "no error");
  EXPECT_THAT(error_after({{kMost, 1}}), HasSubstr("overflows"));
  EXPECT_THAT(error_after({{kMost}, {1}}), HasSubstr("overflows"));
  EXPECT_THAT(error_after({{-kMost}, {-2}}), HasSubstr("overflows"));
}

TEST(Aggregators, TheRecordThatOverflowsASumIsNamedAndCanBeLeftOut) {
  constexpr Int kMost = std::numeric_limits<Int>::max();
  const auto build = [](Topology& topology) {
    const auto by_key = timed_events(topology).group_by(&Event::key);
    by_key.persistent_aggregate("t", sum(&Event::n));
    by_key.window(sliding(20ms, 10ms)).aggregate("w", sum(&Event::n));
  };
  const auto push = [](TestDriver& driver) {
    for (const Int n : {kMost - 1, Int{5}, Int{1}}) driver.push("in", Event{"whale", n});
    driver.push("in", Event{"minnow", 2});
    driver.commit();
  };
  TestDriver strict(build);
  EXPECT_THAT(
      error_of([&] { push(strict); }),
      testing::AllOf(HasSubstr("\"whale\""), HasSubstr("overflows"), HasSubstr("offset 1")));
  TestDriver lenient(build, {.threads = 2, .dead_letters = true});
  push(lenient);
  EXPECT_EQ((lenient.table<std::string, Int>("t")), (Counts{{"minnow", 2}, {"whale", kMost}}));
  EXPECT_THAT(lenient.dead_letters(), ElementsAre(HasSubstr(R"("offset":1)")));
}

TEST(Aggregators, IgnoreEmptyOptionalsAndTheMeanDoesNotOverflow) {
  constexpr Int kHuge = Int{1} << 62;
  TestDriver driver([](Topology& topology) {
    const auto n = [](const Event& event) {
      return event.n == 0 ? std::nullopt : std::optional(event.n);
    };
    const auto by_key = events(topology).group_by(&Event::key);
    by_key
        .persistent_aggregate("t", together(count(), min(n), max(n), mean(n), distinct_count(n),
                                            approximate_distinct_count(n)))
        .new_values()
        .sink("out", json());
    events(topology, "small").persistent_aggregate("sum", sum(n));
  });
  for (const Int n : {0, 4, 0, 8, 0}) {
    for (const char* source : {"in", "small"}) driver.push(source, Event{"some", n});
  }
  driver.push("in", Event{"none", 0});
  for (int times = 0; times < 5; ++times) driver.push("in", Event{"huge", kHuge});
  driver.commit();
  EXPECT_THAT(driver.sink("out"),
              UnorderedElementsAre(R"({"key":"some","value":[5,4,8,6,2,2]})",
                                   R"({"key":"none","value":[1,null,null,null,0,0]})",
                                   HasSubstr(json_of(static_cast<double>(kHuge)) + ",1,1]")));
  EXPECT_EQ((driver.table<std::monostate, Int>("sum").at({})), 12);
}

TEST(Aggregators, NarrowIntegersAddUpIn64Bits) {
  auto adder = detail::bound_to<std::int32_t>(sum());
  decltype(adder)::State total = 0;
  for (int times = 0; times < 3; ++times) adder.add(total, 2'000'000'000);
  EXPECT_EQ(total, 6'000'000'000);
}

TEST(Aggregators, HyperLogLogHasItsStatedErrorAtEverySize) {
  auto counter = detail::bound_to<Int>(approximate_distinct_count());
  Int next = 0;
  for (const Int size : {10, 500, 600, 3'000, 12'000, 40'000}) {
    constexpr int kRuns = 16;
    double squares = 0;
    for (int run = 0; run < kRuns; ++run) {
      detail::Sketch one;
      detail::Sketch other;
      for (Int added = 0; added < size; ++added, ++next) {
        if (added % 3 != 0) counter.add(one, next);
        if (added % 3 != 1) counter.add(other, next);
      }
      counter.merge(one, other);
      squares += std::pow(static_cast<double>(counter.result(one) - size) / size, 2);
      EXPECT_LT(detail::encoded(one).size(), 4200U);
    }
    EXPECT_LT(std::sqrt(squares / kRuns), 0.016 * 1.5) << size;
  }
  EXPECT_EQ(counter.result({}), 0);
}

struct Alphabet {
  using State = Letters;
  static void add(State& letters, const Event& event) { letters.add(event.key); }
  static void merge(State& letters, const State& other) { letters.add(other.text()); }
  static std::string result(const State& letters) { return letters.text(); }
};

TEST(Aggregators, SketchesAndAUsersCodecSurviveShufflesAndRestarts) {
  TestDriver driver(
      [](Topology& topology) {
        events(topology).shuffle().persistent_aggregate(
            "t", together(Alphabet(), approximate_distinct_count(&Event::key)));
      },
      {.threads = 2});
  for (const char* word : {"cab", "bad", "cab", "ace"}) {
    driver.push("in", Event{word});
    driver.commit();
    driver.restart();
  }
  EXPECT_THAT((driver.table<std::monostate, std::tuple<std::string, Int>>("t").at({})),
              testing::FieldsAre("abcde", 3));
}

TEST(Aggregators, FloatingPointSumsDoNotDependOnTheOrderOrTheCuts) {
  std::vector<double> numbers{-1e17, 0.25, 1.25, 1e17};
  do {
    TestDriver driver([](Topology& topology) {
      topology.source("in", json<double>()).persistent_aggregate("t", together(sum(), mean()));
    });
    for (const double number : numbers) {
      driver.push("in", number);
      if (number == 0.25) driver.commit();
    }
    driver.commit();
    EXPECT_THAT((driver.table<std::monostate, std::tuple<double, double>>("t").at({})),
                testing::FieldsAre(1.5, 0.375));
  } while (std::ranges::next_permutation(numbers).found);
}

TEST(Aggregators, RetractingARowLeavesNoTraceOfIt) {
  TestDriver driver([](Topology& topology) {
    topology.source("in", records(json<double>()))
        .to_table("rows")
        .group_by([](double) { return true; })
        .persistent_aggregate("t", together(sum(), mean(), distinct_count()));
  });
  for (const Record<double>& record :
       {Record<double>{"a", 0.5}, {"b", 1e17}, {"c", 0.5}, {"d", 0.5}, {"b", 2.0}, {"d", {}}}) {
    driver.push("in", record);
    driver.commit();
  }
  EXPECT_THAT((driver.table<bool, std::tuple<double, double, Int>>("t").at(true)),
              testing::FieldsAre(3.0, 1.0, 2));
}

TEST(Aggregators, MergedWithAnUntimedStreamLastGoesByArrival) {
  TestDriver driver([](Topology& topology) {
    timed_events(topology)
        .merge(events(topology, "untimed"))
        .persistent_aggregate("t", last(&Event::n));
  });
  push_times(driver, {1000});
  driver.commit();
  driver.push("untimed", Event{"k", 2});
  driver.commit();
  EXPECT_EQ((driver.table<std::monostate, Int>("t").at({})), 2);
}

}  // namespace
}  // namespace tine::test
