// Keys that hold more than one row should.
#include "trial.hpp"

namespace tine::test {
namespace {

TestDriver splitting_driver(const Build& build, std::size_t row_bytes) {
  return adjusted_driver(build, {.threads = 2},
                         [=](detail::EngineOptions& engine) { engine.row_bytes = row_bytes; });
}

TEST(LargeKeyProperty, DistinctCountsMatchTheModelThroughExpiryAndRetraction) {
  using Sizes = std::tuple<Int, Int>;
  constexpr Duration kTtl = 5s;
  const auto build = [&](Topology& topology) {
    const auto by_key = events(topology).group_by(&Event::key);
    by_key.persistent_aggregate("seen", together(count(), distinct_count(&Event::n)),
                                {.ttl = kTtl});
    events(topology, "rows")
        .group_by(&Event::at)
        .to_table("rows")
        .group_by(&Event::key)
        .persistent_aggregate("held", distinct_count(&Event::n));
  };
  for_each_seed(8, [&](Trial& trial) {
    TestDriver driver = trial.start(build, {"in", "rows"}, Trial::Cuts::known);
    std::map<std::string, std::multiset<Int>> seen;
    std::map<std::string, Duration> written_at;
    std::map<Time, Event> rows;
    Duration now = 0s;
    for (int batch = 0; batch < 20; ++batch) {
      const Duration step = 1s * trial.between(0, 3);
      driver.advance_clock(step);
      now += step;
      std::erase_if(seen, [&](const auto& row) { return written_at[row.first] + kTtl <= now; });
      const std::string key(trial.between(0, 2), 'k');
      for (Int left = trial.between(0, 25); left > 0; --left) {
        const Event event{key, trial.between(-15, 15), ms(trial.between(0, 20))};
        driver.push("in", event);
        driver.push("rows", event);
        seen[key].insert(event.n);
        written_at[key] = now;
        rows[event.at] = event;
      }
      trial.commit(driver);

      std::map<std::string, Sizes> sizes;
      for (const auto& [name, all] : seen)
        sizes[name] = {std::ssize(all), std::ssize(std::set(all.begin(), all.end()))};
      ASSERT_EQ((driver.table<std::string, Sizes>("seen")), sizes);
      std::map<std::string, std::set<Int>> values;
      for (const auto& [at, event] : rows) values[event.key].insert(event.n);
      Counts held;
      for (const auto& [name, distinct] : values) held[name] = std::ssize(distinct);
      ASSERT_EQ((driver.table<std::string, Int>("held")), held);
    }
  });
}

TEST(LargeKeys, AreMigratedWhole) {
  const auto build = [](Topology& topology) {
    const auto by_key = timed_events(topology, {.lag = 1h}).group_by(&Event::key);
    by_key.persistent_aggregate("table", distinct_count(&Event::n));
    by_key.window(tumbling(1h)).aggregate("panes", distinct_count(&Event::n)).sink("out", json());
    by_key.window(session(5ms)).aggregate("sessions", count()).sink("sessions", json());
  };
  TestDriver driver = splitting_driver(build, 40);
  for (Int n = 0; n < 60; ++n) {
    driver.push("in", Event{"a", n, ms(10 * n)});
    driver.push("in", Event{"b", n + 30, ms(10 * n + 1)});
    if (n % 6 == 5) driver.commit();
  }
  driver.upgrade([&](Topology& topology) {
    build(topology);
    for (const char* state : {"table", "panes", "sessions"})
      topology.migrate(state, "v2").key([](const std::string&) { return std::string("both"); });
  });
  driver.push("in", Event{"both", 45, ms(2)});
  driver.push("in", Event{"both", 1000, ms(3)});
  driver.close_windows();

  EXPECT_EQ((driver.table<std::string, Int>("table")), (Counts{{"both", 91}}));
  const auto values_of = [&](const std::string& sink) {
    Ints values;
    for (const auto& one : driver.sink<Windowed<std::string, Int>>(sink))
      values.push_back(one.value);
    return values;
  };
  EXPECT_THAT(values_of("out"), ElementsAre(91));
  Ints sessions(60, 2);
  sessions.front() = 4;
  EXPECT_EQ(values_of("sessions"), sessions);
}

TEST(LargeKeys, AWindowInPartsIsMergedByAQueryAndMarkedInADump) {
  QueriedJob job([](Topology& topology) {
    timed_events(topology)
        .group_by(&Event::key)
        .window(tumbling(1h))
        .aggregate("open", distinct_count(&Event::n));
  });
  for (Int batch = 0; batch < 6; ++batch) {
    Texts records;
    for (Int n = 0; n < 400; ++n) records.push_back(json_of(Event{"k", 400 * batch + n}));
    job.commit(records);
  }
  EXPECT_THAT(job.queries().get("open", {"k"}, {}).rows,
              ElementsAre(R"([{"start":0,"end":3600000,"value":2400}])"));
  detail::Queries without_code(job.latest());
  Texts rows;
  without_code.dump("open", [&](std::string_view row) { rows.emplace_back(row); });
  EXPECT_THAT(rows, ElementsAre(HasSubstr(R"("in_parts":true)")));
  EXPECT_THAT(error_of([&] { without_code.top("open", 1, "", {}); }), HasSubstr("in parts"));
}

/// Counts how often one is read from its bytes.
struct Tracked {
  static inline std::atomic<Int> decodings = 0;
};

}  // namespace
}  // namespace tine::test

template <>
struct tine::Codec<tine::test::Tracked> {
  static constexpr std::string_view name = "tracked";
  static void encode(const test::Tracked& /*value*/, std::string& out) { out += "12345678"; }
  static test::Tracked decode(std::string_view /*bytes*/) {
    ++test::Tracked::decodings;
    return {};
  }
};

namespace tine::test {
namespace {

struct Hoard {
  using State = std::vector<Tracked>;
  static void add(State& all, const Event& /*event*/) { all.emplace_back(); }
  static void merge(State& all, const State& more) {
    all.insert(all.end(), more.begin(), more.end());
  }
  static Int result(const State& all) { return std::ssize(all); }
};

TEST(LargeKeys, AreNotReadWholeForEachBatch) {
  constexpr Int kBatches = 200;
  const auto decodings_with = [](std::size_t row_bytes) {
    Tracked::decodings = 0;
    TestDriver driver = splitting_driver(
        [](Topology& topology) {
          timed_events(topology)
              .window(tumbling(1h))
              .aggregate("all", Hoard())
              .map([](const auto& window) { return window.value; })
              .sink("out", json());
        },
        row_bytes);
    for (Int n = 0; n < kBatches; ++n) {
      push_times(driver, {n});
      driver.commit();
    }
    driver.close_windows();
    EXPECT_THAT(driver.sink<Int>("out"), ElementsAre(Int{kBatches}));
    return Tracked::decodings.load();
  };
  EXPECT_GE(decodings_with(~std::size_t{0}), kBatches * (kBatches - 1) / 2);
  EXPECT_LT(decodings_with(100), 20 * kBatches);
}

}  // namespace
}  // namespace tine::test
