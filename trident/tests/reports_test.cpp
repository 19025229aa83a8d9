// Calendar windows, offsets, top keys, percentiles, and sums of money and time.
#include "tine/detail/time_text.hpp"
#include "trial.hpp"

namespace tine::test {
namespace {

/// "START END COUNT" of each window, in UTC to the minute.
template <class Windows>
Texts windows_of(const Windows& windows, const Texts& times) {
  TestDriver job([&](Topology& topology) {
    timed_events(topology, {.max_ahead = std::chrono::years(100), .max_jump = Duration::max()})
        .group_by(&Event::key)
        .window(windows)
        .aggregate("counts", count())
        .sink("out", json());
  });
  for (const std::string& time : times) {
    job.push("in", Event{"k", 0, detail::parse_time(time)});
    job.commit();
  }
  job.close_windows();
  Texts lines;
  for (const auto& one : job.sink<Windowed<std::string, Int>>("out")) {
    lines.push_back(detail::time_text(one.start).substr(0, 16) + " " +
                    detail::time_text(one.end).substr(0, 16) + " " + std::to_string(one.value));
  }
  return lines;
}

TEST(CalendarWindows, FollowTheClocksOfTheirZone) {
  EXPECT_THAT(
      windows_of(daily("America/New_York"),
                 {"2025-03-09T00:30:00-05:00", "2025-03-09T23:30:00-04:00",
                  "2025-11-02T23:59:59.999-05:00", "2040-07-01T00:00:00-04:00"}),
      ElementsAre("2025-03-09T05:00 2025-03-10T04:00 2", "2025-11-02T04:00 2025-11-03T05:00 1",
                  "2040-07-01T04:00 2040-07-02T04:00 1"));
  EXPECT_THAT(
      windows_of(weekly("Europe/Berlin"),
                 {"2025-03-30T23:59:00+02:00", "2025-03-31T00:00:00+02:00"}),
      ElementsAre("2025-03-23T23:00 2025-03-30T22:00 1", "2025-03-30T22:00 2025-04-06T22:00 1"));
  EXPECT_THAT(windows_of(monthly("Asia/Kathmandu"),
                         {"2024-02-01T00:00:00+05:45", "2024-02-29T23:59:00+05:45"}),
              ElementsAre("2024-01-31T18:15 2024-02-29T18:15 2"));
}

TEST(CalendarWindows, SurviveAMidnightOrADayThatIsSkippedOrRepeated) {
  EXPECT_THAT(
      windows_of(daily("America/Sao_Paulo"),
                 {"2017-10-15T01:00:00-02:00", "2018-02-17T23:30:00-03:00"}),
      ElementsAre("2017-10-15T03:00 2017-10-16T02:00 1", "2018-02-17T02:00 2018-02-18T03:00 1"));
  EXPECT_THAT(windows_of(daily("America/Havana"),
                         {"2024-11-03T00:30:00-04:00", "2024-11-03T00:30:00-05:00"}),
              ElementsAre("2024-11-03T04:00 2024-11-04T05:00 2"));
  EXPECT_THAT(
      windows_of(daily("Pacific/Apia"), {"2011-12-29T23:00:00-10:00", "2011-12-31T01:00:00+14:00"}),
      ElementsAre("2011-12-29T10:00 2011-12-30T10:00 1", "2011-12-30T10:00 2011-12-31T10:00 1"));
  for (const char* name : {"Europe/Berlim", "", "localtime", "/etc/passwd", "Europe/../UTC"}) {
    EXPECT_THAT(error_of([&] { daily(name); }), HasSubstr("there is no time zone")) << name;
  }
}

TEST(Windows, TakeAnOffset) {
  EXPECT_THAT(windows_of(daily("Europe/Berlin", {.offset = 6h}), {"2025-03-30T05:59:00+02:00"}),
              ElementsAre("2025-03-29T05:00 2025-03-30T04:00 1"));
  EXPECT_THAT(
      windows_of(sliding(2h, 1h, {.offset = -15min}), {"2025-01-01T09:45:00Z"}),
      ElementsAre("2025-01-01T08:45 2025-01-01T10:45 1", "2025-01-01T09:45 2025-01-01T11:45 1"));
  EXPECT_THAT(error_of([] { windows_of(tumbling(1h, {.offset = 1h}), {}); }),
              HasSubstr("the offset must be less"));
}

TEST(TopKeys, AreThoseOfEachWindow) {
  for_each_seed(12, [](Trial& trial) {
    const Duration slide = trial.span(20, 90);
    const Duration size = slide * trial.between(1, 3);
    const auto most = static_cast<std::size_t>(trial.between(1, 4));
    const std::vector<Input> inputs = trial.disordered({"in"}, 200);
    const auto build = [=](Topology& topology) {
      timed_events(topology, {.lag = 300ms})
          .group_by(&Event::key)
          .window(sliding(size, slide, {.grace = 7ms}))
          .top_keys("top", most, count())
          .sink("out", json());
    };
    TestDriver job = trial.start(build, {"in"}, Trial::Cuts::unknown);
    trial.feed(job, inputs);
    trial.close_windows(job);

    Texts expected;
    for (Time start = ms(0) - 100 * slide; start < ms(10'000); start += slide) {
      Counts counts;
      for (const Input& one : inputs) {
        if (one.event.at >= start && one.event.at < start + size) ++counts[one.event.key];
      }
      std::vector<Entry<std::string, Int>> top;
      for (const auto& [key, count] : counts) top.push_back({key, count});
      std::ranges::stable_sort(top, std::greater(), &Entry<std::string, Int>::value);
      top.resize(std::min(top.size(), most));
      if (!top.empty())
        expected.push_back(json_of(Windowed{std::monostate(), start, start + size, top}));
    }
    EXPECT_TRUE(same_lines(job.sink("out"), expected));
  });
}

TEST(Percentiles, AreWithinOnePercentWhereverBatchesAreCut) {
  static const std::vector kFractions{0.0, 0.07, 0.5, 0.95, 1.0};
  const auto build = [](Topology& topology) {
    events(topology).persistent_aggregate("spread", percentiles(kFractions, &Event::n));
  };
  for_each_seed(10, [&](Trial& trial) {
    std::vector<Input> inputs = trial.disordered({"in"}, 100 * trial.between(1, 4));
    Ints numbers;
    for (Input& one : inputs)
      numbers.push_back(one.event.n = trial.between(-300, 1000) * (Int{1} << trial.between(0, 40)));
    TestDriver job = trial.start(build, {"in"}, Trial::Cuts::unknown);
    trial.feed(job, inputs);
    TestDriver whole(build);
    push_numbers(whole, numbers);
    whole.commit();

    const Ints found = job.table<std::monostate, Ints>("spread").at({});
    EXPECT_EQ(found, (whole.table<std::monostate, Ints>("spread").at({})));
    std::ranges::sort(numbers);
    for (std::size_t at = 0; at < kFractions.size(); ++at) {
      const Int rank = std::lround(kFractions[at] * 100) * std::ssize(numbers) / 100;
      const Int exact = numbers.at(std::max<Int>(rank, 1) - 1);
      EXPECT_LE(std::abs(found.at(at) - exact), std::abs(exact) / 100) << kFractions[at];
    }
  });
  EXPECT_THAT(build_error([](Topology& topology) {
                events(topology).aggregate(percentile(95, &Event::n));
              }),
              HasSubstr("such as 0.95"));
}

struct Fee {
  Decimal amount;
  Timestamp at;
  std::chrono::microseconds took;
  BOOST_DESCRIBE_CLASS(Fee, (), (amount, at, took), (), ())
};

TEST(Money, AddsUpExactlyAndNamesTheRecordThatOverflows) {
  using Totals = std::tuple<Decimal, Decimal, Timestamp, std::chrono::microseconds>;
  TestDriver job(
      [](Topology& topology) {
        topology.source("fees", json<Fee>())
            .persistent_aggregate("totals", together(sum(&Fee::amount), mean(&Fee::amount),
                                                     mean(&Fee::at), sum(&Fee::took)));
      },
      {.threads = 2, .dead_letters = true});
  const Timestamp at = detail::parse_time<Timestamp>("2025-01-01T00:00:00Z");
  job.push("fees", Fee{Decimal("0.10"), at + 1us, 1us});
  job.push("fees", Fee{Decimal("0.2"), at + 2us, 2us});
  job.push("fees", Fee{Decimal(std::string(38, '9')), at, 0us});
  job.push("fees", Fee{Decimal("0.7"), at + 6us, 4us});
  job.commit();
  EXPECT_EQ(json_of(job.table<std::monostate, Totals>("totals").at({})),
            R"(["1.00","0.333333333333333333","2025-01-01T00:00:00.000003Z",7])");
  EXPECT_THAT(job.dead_letters(), ElementsAre(HasSubstr("overflows")));
}

}  // namespace
}  // namespace tine::test
