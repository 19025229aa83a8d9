// As-of joins and deduplication. No model here is told where batches were cut.
#include "trial.hpp"

namespace tine::test {
namespace {

using Pair = Joined<std::string, Event, std::optional<Event>>;

Build joining(Duration lag, WaitOptions options = {}) {
  return [=](Topology& topology) {
    const auto rates = timed_events(topology, {}, "rates").group_by(&Event::key);
    const auto joined = timed_events(topology, {.lag = lag})
                            .group_by(&Event::key)
                            .as_of_join<Join::left>("then", rates, options);
    joined.sink("out", json());
    joined.late().sink("late", json());
  };
}

/// "RECORD:VERSION" for each result, by their numbers.
Texts pairs(const TestDriver& job) {
  Texts lines;
  for (const Pair& pair : job.sink<Pair>("out")) {
    lines.push_back(std::to_string(pair.left.n) + ":" +
                    (pair.right ? std::to_string(pair.right->n) : "none"));
  }
  return lines;
}

auto in_order(const Input& input) {
  return std::tuple(input.event.at, input.partition, input.event.n);
}

TEST(AsOfJoin, GivesEachRecordTheVersionOfItsTime) {
  for_each_seed(25, [](Trial& trial) {
    const Duration lag = trial.span(0, 60);
    const Duration grace = trial.span(0, 20);
    const std::vector<Input> records = trial.disordered({"in"}, 250);
    const std::vector<Input> versions = trial.disordered({"rates"}, 120);
    // Each version is there before any record that is later, by a random distance.
    std::vector<Input> pending = versions;
    std::ranges::sort(pending, {}, [](const Input& one) { return one.event.at; });
    std::vector<Input> inputs;
    auto next = pending.begin();
    for (const Input& record : records) {
      const Time through = record.event.at + trial.span(0, 300);
      for (; next != pending.end() && next->event.at <= through; ++next) inputs.push_back(*next);
      inputs.push_back(record);
    }
    TestDriver job =
        trial.start(joining(lag, {.grace = grace}), {"in", "rates"}, Trial::Cuts::unknown);
    trial.feed(job, inputs);
    const std::size_t before_the_end = job.sink("out").size();
    trial.close_windows(job);

    Texts expected;
    std::size_t due = 0;
    for (const Input& record : records) {
      if (record.had_reached(record.event.at + grace + 1ms, lag)) continue;
      const Input* best = nullptr;
      for (const Input& version : inputs) {
        if (version.source != "rates" || version.event.key != record.event.key ||
            version.event.at > record.event.at)
          continue;
        if (best == nullptr || std::pair(version.event.at, version.partition) >=
                                   std::pair(best->event.at, best->partition))
          best = &version;
      }
      expected.push_back(std::to_string(record.event.n) + ":" +
                         (best ? std::to_string(best->event.n) : "none"));
      due += static_cast<std::size_t>(record.event.at + grace < trial.watermark(records, lag));
    }
    EXPECT_TRUE(same_lines(pairs(job), expected));
    EXPECT_EQ(job.sink("late").size(), records.size() - expected.size());
    EXPECT_EQ(before_the_end, due) << "the versions' watermark holds nothing back";
  });
}

TEST(AsOfJoin, RefusesOnlyAVersionThatWouldHaveChangedAResult) {
  for (const bool drop_late : {false, true}) {
    TestDriver job(joining(0ms, {.drop_late = drop_late}));
    job.push("rates", Event{"k", 1, ms(0)});
    push_times(job, {10, 100});
    job.commit();
    job.push("rates", Event{"k", 2, ms(11)});
    job.push("rates", Event{"other", 3, ms(5)});
    push_times(job, {200});
    job.commit();
    EXPECT_THAT(pairs(job), ElementsAre("10:1", "100:2"));

    job.push("rates", Event{"k", 4, ms(100)});
    push_times(job, {300});
    if (drop_late) {
      job.commit();
      EXPECT_EQ(pairs(job).back(), "200:4");
      EXPECT_EQ(job.counter("late"), 1U);
    } else {
      EXPECT_THAT(error_of([&] { job.commit(); }), HasSubstr("this version is late"));
    }
  }
}

TEST(AsOfJoin, KeepsAFutureVersionForItsTimeThoughTheInputEnds) {
  TestDriver job(joining(0ms));
  job.push("rates", Event{"k", 1, ms(0)});
  job.push("rates", Event{"k", 2, ms(1000)});
  push_times(job, {10});
  job.close_windows();
  push_times(job, {500, 1000, 2000});
  job.commit();
  EXPECT_THAT(pairs(job), ElementsAre("10:1", "500:1", "1000:2"));
}

TEST(AsOfJoin, AnswersAStrayAtTheEndWithoutMovingOnToIt) {
  const Int day = 86'400'000;
  TestDriver job(joining(0ms));
  job.push("rates", Event{"k", 1, ms(0)});
  job.push("rates", Event{"k", 2, ms(day)});
  push_times(job, {10, 2 * day});
  job.close_windows();
  job.push("rates", Event{"k", 3, ms(600)});
  push_times(job, {500, 700, 800});
  job.commit();
  EXPECT_THAT(pairs(job), ElementsAre("10:1", std::to_string(2 * day) + ":2", "500:1", "700:3"));
}

TEST(AsOfJoin, NeverGivesALaterVersionWhenItGetsMoreGrace) {
  TestDriver job(joining(0ms));
  job.push("rates", Event{"k", 1, ms(0)});
  job.push("rates", Event{"k", 2, ms(95)});
  push_times(job, {100});
  job.commit();
  job.upgrade(joining(0ms, {.grace = 60ms}));
  push_times(job, {90, 97, 200});
  job.commit();
  EXPECT_THAT(pairs(job), ElementsAre("97:2", "100:2"));
  EXPECT_EQ(job.sink<Event>("late").at(0).n, 90);
}

TEST(AsOfJoin, CannotBeAddedToVersionsThatHaveBeenRead) {
  TestDriver job(
      [](Topology& topology) { timed_events(topology, {}, "rates").sink("copy", json()); });
  job.push("rates", Event{"k", 1, ms(0)});
  job.commit();
  EXPECT_THAT(error_of([&] { job.upgrade(joining(0ms)); }), HasSubstr("would start empty"));
  job.restart();
  EXPECT_EQ(job.sink("copy").size(), 1U);
}

TEST(AsOfJoin, WaitsForVersionsThatAnotherOperatorHoldsBack) {
  TestDriver job([](Topology& topology) {
    const auto rates =
        timed_events(topology, {}, "rates").group_by(&Event::n).deduplicate("once", 1h);
    timed_events(topology)
        .group_by(&Event::key)
        .as_of_join<Join::left>("then", rates.group_by(&Event::key))
        .sink("out", json());
  });
  job.push("rates", Event{"k", 1, ms(5)});
  push_times(job, {10, 100});
  job.commit();
  EXPECT_THAT(pairs(job), IsEmpty());
  job.advance_watermark("rates", ms(50));
  EXPECT_THAT(pairs(job), ElementsAre("10:1"));
}

TEST(Deduplicate, KeepsTheFirstByEventTime) {
  for_each_seed(25, [](Trial& trial) {
    const Duration lag = trial.span(0, 60);
    const Duration grace = trial.span(0, 20);
    const Duration within = trial.span(1, 150);
    std::vector<Input> inputs = trial.disordered({"in"}, 300);
    const auto build = [=](Topology& topology) {
      const auto once = timed_events(topology, {.lag = lag})
                            .group_by(&Event::key)
                            .deduplicate("once", within, {.grace = grace});
      once.map(&Event::n).sink("out", json());
      once.late().map(&Event::n).sink("late", json());
    };
    TestDriver job = trial.start(build, {"in"}, Trial::Cuts::unknown);
    trial.feed(job, inputs);
    trial.close_windows(job);

    // A record that is behind its partition is judged as of that partition's watermark.
    const auto judged_at = [&](const Input& one) {
      return std::max(one.event.at,
                      one.latest_before ? *one.latest_before - lag - grace : Time::min());
    };
    std::ranges::sort(inputs, {},
                      [&](const Input& one) { return std::pair(judged_at(one), in_order(one)); });
    std::map<std::string, Time> kept;
    Texts out;
    Texts late;
    for (const Input& one : inputs) {
      const auto last = kept.find(one.event.key);
      if (last != kept.end() && judged_at(one) < last->second + within &&
          one.event.at > last->second - within)
        continue;
      const bool is_late = judged_at(one) > one.event.at;
      (is_late ? late : out).push_back(std::to_string(one.event.n));
      if (!is_late) kept[one.event.key] = one.event.at;
    }
    EXPECT_TRUE(same_lines(job.sink("out"), out));
    EXPECT_TRUE(same_lines(job.sink("late"), late));
  });
}

TEST(Deduplicate, DropsACopyThatIsSentAgainLongAfterAndForgetsOldKeys) {
  TestDriver job([](Topology& topology) {
    timed_events(topology)
        .group_by(&Event::n)
        .deduplicate("once", 1s)
        .map(&Event::n)
        .sink("out", json());
  });
  push_times(job, {1, 500, 1, 600, 1500});
  job.commit();
  EXPECT_THAT(job.sink<Int>("out"), ElementsAre(1, 500, 600));
  EXPECT_EQ((job.table<Int, Time>("once")), (std::map<Int, Time>{{600, ms(600)}}));
}

TEST(Deduplicate, GoesByTheClockWithoutEventTime) {
  TestDriver job([](Topology& topology) {
    events(topology)
        .group_by(&Event::key)
        .deduplicate("once", 1min)
        .map(&Event::n)
        .sink("out", json());
  });
  for (const Int n : {1, 3, 5}) {
    push_numbers(job, {n, n + 1});
    job.advance_clock(30s);
  }
  EXPECT_THAT(job.sink<Int>("out"), ElementsAre(1, 5));
}

}  // namespace
}  // namespace tine::test
