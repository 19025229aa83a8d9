#include "trial.hpp"

namespace tine::test {
namespace {

using Maybe = std::optional<Int>;
using Both = std::pair<Maybe, Maybe>;
using JoinedRows = std::map<std::string, Both>;

Both both(Maybe left, Maybe right) { return {left, right}; }
std::string key_of(Int number) { return std::string(number, 'k'); }
std::string foreign_key(Int value) { return key_of(value % 12); }

Table<std::string, Int> table_of(Topology& topology, const std::string& name) {
  return topology.source(name, records(json<Int>())).to_table(name);
}

Maybe find(const Counts& rows, const std::string& key) {
  return rows.contains(key) ? Maybe(rows.at(key)) : std::nullopt;
}

/// Writes or deletes a few rows, in the source and in the model. A key keeps to one partition.
std::set<std::string> write_rows(Trial& trial, TestDriver& driver, const std::string& source,
                                 Counts& rows) {
  std::set<std::string> written;
  for (Int left = trial.between(0, 12); left > 0; --left) {
    const Int number = trial.between(0, 11);
    Record<Int> record{.key = key_of(number)};
    if (trial.one_in(3)) {
      rows.erase(*record.key);
    } else {
      record.value = rows[*record.key] = trial.between(0, 99);
    }
    driver.push(source, record, static_cast<std::int32_t>(number % trial.partitions));
    written.insert(*record.key);
  }
  return written;
}

void note_changes(const std::set<std::string>& written, const Counts& before, const Counts& after,
                  Texts& changes) {
  for (const std::string& key : written) {
    const Change<std::string, Int> change{key, find(before, key), find(after, key)};
    if (change.before || change.after) changes.push_back(json_of(change));
  }
}

TEST(TableProperty, RegroupingAndJoinsMatchTheModelAfterEveryBatch) {
  const auto build = [](Topology& topology) {
    const auto left = table_of(topology, "a");
    const auto right = table_of(topology, "b");
    left.changes().sink("changes", json());
    left.group_by(&foreign_key).persistent_aggregate("groups", together(count(), sum()));
    left.join("inner", right, &both);
    left.join<Join::left>("left", right, &both);
    left.join<Join::right>("right", right, &both);
    left.join<Join::full>("full", right, &both);
    left.join_on("foreign", right, &foreign_key, &both);
    left.join_on<Join::left>("foreign-left", right, &foreign_key, &both);
  };
  for_each_seed(12, [&](Trial& trial) {
    TestDriver driver = trial.start(build, {"a", "b"}, Trial::Cuts::known);
    Counts left;
    Counts right;
    Texts changes;
    for (int batch = 0; batch < 15; ++batch) {
      const Counts before = left;
      note_changes(write_rows(trial, driver, "a", left), before, left, changes);
      write_rows(trial, driver, "b", right);
      trial.commit(driver);

      std::map<std::string, std::tuple<Int, Int>> groups;
      std::map<std::string, JoinedRows> joins;
      for (const auto& [key, value] : left) {
        auto& [size, total] = groups[foreign_key(value)];
        ++size;
        total += value;
        const Both row{value, find(right, key)};
        joins["left"][key] = joins["full"][key] = row;
        if (row.second) joins["inner"][key] = row;
        const Both linked{value, find(right, foreign_key(value))};
        joins["foreign-left"][key] = linked;
        if (linked.second) joins["foreign"][key] = linked;
      }
      for (const auto& [key, value] : right) {
        joins["right"][key] = joins["full"][key] = {find(left, key), value};
      }
      ASSERT_EQ((driver.table<std::string, Int>("a")), left);
      ASSERT_EQ((driver.table<std::string, std::tuple<Int, Int>>("groups")), groups);
      for (const char* name : {"inner", "left", "right", "full", "foreign", "foreign-left"}) {
        ASSERT_EQ((driver.table<std::string, Both>(name)), joins[name]) << name;
      }
    }
    EXPECT_TRUE(same_lines(driver.sink("changes"), changes));
  });
}

TEST(TableProperty, LookUpsScansAndTtlMatchTheModelThatKnowsTheCuts) {
  using Pair = std::pair<std::string, Int>;
  constexpr Duration kTtl = 10s;
  const auto build = [&](Topology& topology) {
    const auto rows = table_of(topology, "rows");
    const auto probes = events(topology);
    probes.join(rows, &Event::key).sink("inner", json());
    probes.join<Join::left>(rows, &Event::key).sink("left", json());
    const auto pairs =
        probes.group_by([](const Event& event) { return Pair(event.key, event.n); })
            .persistent_aggregate("pairs", count(), {.ttl = kTtl, .shard_fields = 1});
    probes.state_scan(pairs, &Event::key).sink("prefix", json());
    probes.state_scan(rows).sink("whole", json());
  };
  for_each_seed(12, [&](Trial& trial) {
    TestDriver driver = trial.start(build, {"rows", "in"}, Trial::Cuts::known);
    Counts rows;
    std::map<Pair, Int> pairs;
    std::map<Pair, Duration> written_at;
    Duration now = 0s;
    std::map<std::string, Texts> expected;
    for (int batch = 0; batch < 15; ++batch) {
      const Duration step = 1s * trial.between(0, 4);
      driver.advance_clock(step);
      now += step;
      std::erase_if(pairs, [&](const auto& row) { return written_at[row.first] + kTtl <= now; });
      ASSERT_EQ((driver.table<Pair, Int>("pairs")), pairs);

      write_rows(trial, driver, "rows", rows);
      std::vector<Event> probes(trial.between(0, 12));
      for (Event& probe : probes) {
        probe = {key_of(trial.between(0, 7)), trial.between(-2, 2)};
        driver.push("in", probe, static_cast<std::int32_t>(trial.between(0, trial.partitions - 1)));
        ++pairs[{probe.key, probe.n}];
        written_at[{probe.key, probe.n}] = now;
      }
      trial.commit(driver);

      for (const Event& probe : probes) {
        const Joined<std::string, Event, Maybe> joined{probe.key, probe, find(rows, probe.key)};
        expected["left"].push_back(json_of(joined));
        if (joined.right) expected["inner"].push_back(json_of(joined));
        for (const auto& [key, times] : pairs) {
          if (key.first != probe.key) continue;
          expected["prefix"].push_back(json_of(std::pair(probe, Entry<Pair, Int>{key, times})));
        }
        for (const auto& [key, value] : rows) {
          expected["whole"].push_back(
              json_of(std::pair(probe, Entry<std::string, Int>{key, value})));
        }
      }
    }
    for (const char* sink : {"inner", "left", "prefix", "whole"}) {
      EXPECT_TRUE(same_lines(driver.sink(sink), expected[sink])) << sink;
    }
  });
}

TEST(TableProperty, RecordsThatWaitOrFanOutKeepTheirOrderAtALaterKey) {
  using Pair = std::pair<std::string, Int>;
  const auto build = [](Topology& topology) {
    const auto rows = table_of(topology, "rows");
    const auto linked = rows.join_on<Join::left>("linked", rows, &foreign_key, &both);
    const auto probes = events(topology);
    const auto pairs = probes.group_by([](const Event& event) { return Pair(event.key, event.n); })
                           .persistent_aggregate("pairs", count(), {.shard_fields = 1});
    const auto keep_trail = [](const std::string& name, const Stream<Event>& results) {
      results.group_by([](const Event&) { return std::string("all"); })
          .persistent_aggregate(name, Trail());
    };
    keep_trail("looked-up",
               probes.join<Join::left>(linked, &Event::key).map([](const auto& joined) {
                 return joined.left;
               }));
    keep_trail("scanned", probes.state_scan(pairs, &Event::key).map([](const auto& row) {
      return row.first;
    }));
  };
  for_each_seed(8, [&](Trial& trial) {
    TestDriver driver = trial.start(build, {"rows", "in"}, Trial::Cuts::known);
    Counts rows;
    Int pushed = 0;
    for (int batch = 0; batch < 5; ++batch) {
      write_rows(trial, driver, "rows", rows);
      for (int left = 10; left > 0; --left)
        driver.push("in", Event{key_of(trial.between(0, 7)), pushed++});
      trial.commit(driver);
    }
    for (const char* name : {"looked-up", "scanned"}) {
      const Ints trail = driver.table<std::string, Ints>(name).at("all");
      EXPECT_GE(std::ssize(trail), pushed) << name;
      EXPECT_EQ(trail, sorted(trail)) << name;
    }
  });
}

TEST(Tables, ExpiryIsAChangeAndAWritePutsItOff) {
  TestDriver driver([](Topology& topology) {
    const auto rows = topology.source("in", records(json<Int>())).to_table("rows", {.ttl = 10s});
    rows.changes().sink("changes", json());
    rows.new_values().sink("values", json());
  });
  driver.push("in", Record<Int>{"a", 1});
  driver.advance_clock(9s);
  driver.push("in", Record<Int>{"a", 2});
  driver.advance_clock(9999ms);
  EXPECT_EQ((driver.table<std::string, Int>("rows")), (Counts{{"a", 2}}));
  driver.advance_clock(1ms);
  using Changed = Change<std::string, Int>;
  EXPECT_THAT(driver.sink<Changed>("changes"),
              ElementsAre(Changed{"a", {}, 1}, Changed{"a", 1, 2}, Changed{"a", 2, {}}));
  EXPECT_THAT(driver.sink("values"),
              ElementsAre(R"({"key":"a","value":1})", R"({"key":"a","value":2})"));
}

TEST(Tables, ARecordWithNoKeyIsABadRecord) {
  TestDriver driver([](Topology& topology) { table_of(topology, "in"); });
  driver.push("in", Record<Int>{.value = 1});
  EXPECT_THAT(error_of([&] { driver.commit(); }), HasSubstr("must have a key"));
}

TEST(Tables, AGlobalTableIsReadToItsEndBeforeTheStream) {
  constexpr Int kRows = 20'000;
  const auto build = [](Topology& topology) {
    const auto probes = events(topology);
    probes.join<Join::left>(topology.global_table("rows", json<Int>()), &Event::key)
        .sink("out", json());
  };
  // So little memory has the table loaded in several batches.
  TestDriver driver = adjusted_driver(build, {.threads = 2}, [](detail::EngineOptions& engine) {
    engine.whole_batches = false;
    engine.memory = detail::kMinimumMemory;
  });
  for (const Int start : {Int{0}, kRows}) {
    const TxId before = driver.txid();
    driver.push("in", Event{"k"});
    for (Int n = start + 1; n <= start + kRows; ++n) driver.push("rows", Record<Int>{"k", n});
    driver.restart();
    driver.commit();
    EXPECT_GT(driver.txid(), before + 2);
    EXPECT_EQ((driver.sink<Joined<std::string, Event, Maybe>>("out").back().right), start + kRows);
  }
}

TEST(Tables, AGlobalTableCanTakeItsKeysFromCsvRows) {
  TestDriver driver([](Topology& topology) {
    events(topology)
        .join(topology.global_table("rows", csv<Event>(), &Event::key), &Event::key)
        .map([](const auto& joined) { return joined.right.n; })
        .sink("out", json());
  });
  driver.push("in", Event{"b"});
  for (const char* line : {"key,n,at", "a,1,2020-01-01T00:00:00Z", "b,2,2020-01-01T00:00:00Z"}) {
    driver.push("rows", line);
  }
  driver.commit();
  EXPECT_THAT(driver.sink("out"), ElementsAre("2"));
}

struct Visit {
  std::string site;
  std::string page;
  Int user = 0;
};
BOOST_DESCRIBE_STRUCT(Visit, (), (site, page, user))

TEST(Tables, APrefixOfSeveralFieldsFindsOnlyItsOwnRows) {
  TestDriver driver(
      [](Topology& topology) {
        const auto visits = topology.source("in", json<Visit>())
                                .group_by()
                                .persistent_aggregate("visits", count(), {.shard_fields = 2});
        topology.drpc("users")
            .state_scan(visits,
                        [](std::string_view page) {
                          return std::pair<std::string_view, std::string_view>("a", page);
                        })
            .map([](const auto& row) { return row.second.key.user; });
      },
      {.threads = 3});
  for (const Visit& visit :
       {Visit{"a", "b", 2}, {"a", "b", -1}, {"a", "bc", 3}, {"ab", "", 4}, {"a", "", 5}}) {
    driver.push("in", visit);
  }
  driver.commit();
  EXPECT_THAT(driver.call<Int>("users", "b"), ElementsAre(-1, 2));
  EXPECT_THAT(driver.call<Int>("users", ""), ElementsAre(5));
}

TEST(Tables, AChangeThatWouldMissStoredRowsIsRefusedAtStart) {
  const auto error_after_change = [](const Build& changed) {
    const Scratch data;
    const auto start = [&](const Build& build) {
      return adjusted_driver(build, {}, [&](auto& engine) { engine.data = data / "data"; });
    };
    {
      TestDriver driver = start([](Topology& topology) { table_of(topology, "in"); });
      driver.push("in", Record<Int>{"a", 1});
      driver.commit();
    }
    return error_of([&] { start(changed); });
  };
  EXPECT_THAT(error_after_change([](Topology& topology) {
                topology.source("in", records(json<Int>())).to_table("in", {.ttl = 1s});
              }),
              HasSubstr("with a ttl"));
}

TEST(Table, AKeyFunctionMayReuseItsBuffer) {
  TestDriver driver([](Topology& topology) {
    const auto initial = [kept = std::string()](const Event& event) mutable -> const std::string& {
      return kept = event.key.substr(0, 1);
    };
    events(topology).group_by(initial).persistent_aggregate("counts", count());
  });
  for (const char* key : {"ant", "bee", "ape", "cat"}) driver.push("in", Event{key});
  driver.commit();
  EXPECT_EQ((driver.table<std::string, Int>("counts")), (Counts{{"a", 2}, {"b", 1}, {"c", 1}}));
}

TEST(Table, StaysExactWhenMostRowsComeFromTheDisk) {
  TestDriver driver =
      adjusted_driver(count_words, {.threads = 2}, [](detail::EngineOptions& options) {
        options.cache_bytes = 1;
        options.checkpoint_bytes = 64 << 10;
      });
  std::mt19937 random(1);
  Counts expected;
  for (int batch = 0; batch < 12; ++batch) {
    std::string line;
    for (int word = 0; word < 8000; ++word) {
      const std::string key = std::to_string(random() % 20'000);
      ++expected[key];
      (line += key) += ' ';
    }
    driver.push("lines", line);
    if (batch == 7) driver.fail_next_batch();
    driver.commit();
  }
  EXPECT_EQ((driver.table<std::string, Int>("counts")), expected);
}

}  // namespace
}  // namespace tine::test
