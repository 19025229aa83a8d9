#include "tine/metrics.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <latch>
#include <thread>

#include "scratch.hpp"
#include "tine/detail/metric_values.hpp"

namespace tine {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Metrics, NothingIsLostAmongMoreThreadsThanThereAreLanes) {
  constexpr int kThreads = 100;
  constexpr int kEach = 5000;
  const Counter counter("many-threads");
  const Histogram histogram("many-threads.sizes", {1});
  // The second round's threads take over the lanes of the first's.
  for (int round = 0; round < 2; ++round) {
    std::latch all_have_counted(kThreads);
    std::vector<std::jthread> threads;
    while (threads.size() < kThreads) {
      threads.emplace_back([&] {
        for (int done = 0; done < kEach; ++done) {
          counter.add(3);
          histogram.observe(2);
          if (done == 0) all_have_counted.arrive_and_wait();
        }
      });
    }
  }
  EXPECT_EQ(Counter("many-threads").value(), 2 * kThreads * kEach * 3);
  EXPECT_EQ(histogram.count(), 2 * kThreads * kEach);
  EXPECT_EQ(detail::read_user_metrics().histograms.at("many-threads.sizes").sum,
            2 * kThreads * kEach * 2);
}

TEST(Metrics, ABucketIncludesItsBound) {
  const Histogram histogram("buckets", {-1, 0, 1, 2, 3, 4, 5, 10});
  for (const double value : {-5.0, -1.0, 0.0, 5.5, 10.0, 10.5, std::nan("")}) {
    histogram.observe(value);
  }
  const detail::Distribution seen = detail::read_user_metrics().histograms.at("buckets");
  EXPECT_THAT(seen.counts, ElementsAre(2, 1, 0, 0, 0, 0, 0, 2, 1));
  EXPECT_EQ(seen.sum, 20);
}

TEST(Metrics, AGaugeIsSetAndMoved) {
  const Gauge gauge("level");
  gauge.set(4);
  Gauge("level").add(-1.5);
  EXPECT_EQ(gauge.value(), 2.5);
  EXPECT_EQ(detail::read_user_metrics().gauges.at("level"), 2.5);
}

TEST(Metrics, BadNamesAndBoundsAreRefused) {
  for (const std::string& name : {std::string(), std::string("a b"), std::string(101, 'a')}) {
    EXPECT_THAT(error_of([&] { Counter{name}; }), HasSubstr("1 to 100 letters"));
  }
  for (const auto& bounds : std::vector<std::vector<double>>{{}, {1, 1}, {2, 1}, {1, INFINITY}}) {
    EXPECT_THAT(error_of([&] { Histogram("bad", bounds); }), HasSubstr("finite bounds, rising"));
  }
  const Histogram taken("taken", {1});
  EXPECT_THAT(error_of([] { Gauge{"taken"}; }), HasSubstr("two different metrics"));
  EXPECT_THAT(error_of([] { Histogram("taken", {2}); }), HasSubstr("two different metrics"));
}

TEST(MetricsDeathTest, NamesAreLimited) {
  const auto name_too_many = [] {
    const std::string error = error_of([] {
      for (int number = 0; number <= 1000; ++number) Counter{std::to_string(number)};
    });
    std::fputs(error.c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(name_too_many(), testing::ExitedWithCode(0), "past the limit of 1000");
}

}  // namespace
}  // namespace tine
