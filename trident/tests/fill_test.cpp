#include <random>

#include "support.hpp"

namespace tine::test {
namespace {

std::string initial(const std::string& key, Int /*n*/) { return key.substr(0, 1); }

Build tables(bool with_derived) {
  return [=](Topology& topology) {
    const auto left = events(topology, "a").group_by(&Event::key).to_table("left", &Event::n);
    const auto right = events(topology, "b").group_by(&Event::key).to_table("right", &Event::n);
    left.changes().sink("old", json());
    left.group_by(initial).persistent_aggregate("stored", sum());
    if (!with_derived) return;
    left.group_by(initial).persistent_aggregate("groups", sum());
    left.join("joined", right, std::plus<Int>());
    left.join_on("foreign", right, initial, std::plus<Int>());
  };
}

TEST(Fill, ANewRegroupingOrJoinHasTheRowsOfItsStoredTables) {
  TestDriver job(tables(false), {.threads = 3});
  Counts left;
  Counts right;
  const auto write = [&](Int step) {
    for (Int n = 0; n < 5000; n += step) {
      job.push("a", Event{std::to_string(n), left[std::to_string(n)] = step * n + 1});
      job.push("b", Event{std::to_string(n / 2), right[std::to_string(n / 2)] = step + n});
    }
  };
  const auto expect_model = [&] {
    std::map<std::string, Counts> model{{"left", left}};
    for (const auto& [key, n] : left) {
      model["groups"][initial(key, n)] = model["stored"][initial(key, n)] += n;
      if (right.contains(key)) model["joined"][key] = n + right.at(key);
      model["foreign"][key] = n + right.at(initial(key, n));
    }
    for (const auto& [name, rows] : model)
      EXPECT_TRUE((job.table<std::string, Int>(name)) == rows) << name;
  };
  write(1);
  job.commit();
  job.fail_next_batch();
  job.upgrade(tables(true));
  expect_model();
  EXPECT_EQ(job.sink("old").size(), left.size());
  write(7);
  job.commit();
  expect_model();
}

Build counts(bool with_windows) {
  return [=](Topology& topology) {
    const auto in = timed_events(topology, {.lag = 10ms, .max_jump = 1h});
    const auto by_key = in.group_by(&Event::key);
    by_key.persistent_aggregate("count", count());
    by_key.window(tumbling(100ms)).aggregate("stored", count()).sink("stored", json());
    in.sink("copy", json());
    if (!with_windows) return;
    by_key.persistent_aggregate("sum", sum(&Event::n));
    by_key.persistent_aggregate("unfilled", count());
    by_key.window(sliding(300ms, 100ms)).aggregate("new", sum(&Event::n)).sink("new", json());
  };
}

TEST(Fill, ANewStateEndsAsIfTheJobHadAlwaysHadIt) {
  const TestOptions options{.threads = 2, .partitions = {{"in", 3}}};
  TestDriver always(counts(true), options);
  TestDriver job(counts(false), options);
  std::mt19937 random(1);
  Int next = 0;
  const auto push = [&](Int count) {
    for (const Int end = next + count; next < end; ++next) {
      const Event event{std::to_string(random() % 5), next, ms(next)};
      for (TestDriver* one : {&always, &job}) one->push("in", event, static_cast<int>(next % 3));
    }
  };
  push(3000);
  job.commit();
  push(500);
  job.upgrade(counts(true), {}, {"sum", "new"});
  push(500);
  for (TestDriver* one : {&always, &job}) one->close_windows();
  for (const char* const name : {"count", "sum"})
    EXPECT_EQ((job.table<std::string, Int>(name)), (always.table<std::string, Int>(name)));
  for (const char* const name : {"stored", "copy", "new"})
    EXPECT_TRUE(sorted(job.sink(name)) == sorted(always.sink(name))) << name;
  Int unfilled = 0;
  for (const auto& [key, n] : job.table<std::string, Int>("unfilled")) unfilled += n;
  EXPECT_EQ(unfilled, 1000);
}

TEST(Fill, IsRefusedAfterAStoredWindowAndLeavesTheJobAsItWas) {
  const auto build = [](bool with_total) -> Build {
    return [=](Topology& topology) {
      const auto windows =
          timed_events(topology).group_by(&Event::key).window(tumbling(1s)).aggregate("w", count());
      if (!with_total) return;
      windows.group_by([](const auto& window) { return window.key; })
          .persistent_aggregate("total", count());
    };
  };
  TestDriver job(build(false));
  job.push("in", Event{"a", 1, ms(1)});
  job.commit();
  EXPECT_THAT(error_of([&] { job.upgrade(build(true), {}, {"total"}); }),
              HasSubstr(R"(it comes after the stored state "w")"));
  EXPECT_THAT(error_of([&] { job.upgrade(build(true), {}, {"totals"}); }),
              HasSubstr(R"(no state "totals")"));
  job.restart();
  job.upgrade(build(true));
}

}  // namespace
}  // namespace tine::test
