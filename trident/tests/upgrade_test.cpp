#include <random>

#include "support.hpp"

namespace tine::test {
namespace {

using testing::AllOf;
using testing::Pair;

/// Event with its fields in another order, and two more.
struct Wide {
  std::string note = "none";
  Time at;
  std::string key;
  Ints marks{4, 2};
  Int n = 0;
};
BOOST_DESCRIBE_STRUCT(Wide, (), (note, at, key, marks, n))

template <class T>
struct Keeper {
  using Key = std::string;
  using Output = std::string;

  std::optional<T> last;
  List<T> recent;
  Map<Int, T> by_parity;

  void on_record(const T& value, auto& scope) {
    scope.emit(json_of(std::tuple(scope.key(), value, last, recent.values(), by_parity.entries())));
    last = value;
    recent.push_back(value);
    if (recent.size() > 2) recent.pop_front();
    by_parity.put(value.n & 1, value);
    scope.set_timer("quiet", scope.time() + 300ms);
  }
  void on_timer(const Timer& timer, auto& scope) {
    scope.emit(json_of(std::tuple(scope.key(), timer.at, last)));
  }

  BOOST_DESCRIBE_CLASS(Keeper, (), (last, recent, by_parity), (), ())
};

struct WideKeeper : Keeper<Wide> {
  Int bonus = 0;
  List<Int> unused;

  void on_record(const Wide& value, Scope<WideKeeper>& scope) {
    Keeper::on_record(value, scope);
    scope.emit(json_of(std::tuple(bonus, unused.values())));
  }
};
BOOST_DESCRIBE_STRUCT(WideKeeper, (Keeper<Wide>), (bonus, unused))

const Texts kStates{"latest", "best", "pairs", "kept"};

/// A state of each kind that holds whole records, each with a sink of its name.
template <class T, class P>
void every_kind(Topology& topology, P prototype) {
  const auto by_key =
      topology.source("in", json<T>()).event_time(&T::at, {.lag = 200ms}).group_by(&T::key);
  by_key.to_table("latest").changes().sink("latest", json());
  by_key.window(sliding(400ms, 100ms)).aggregate("best", max_by(&T::n)).sink("best", json());
  by_key.template interval_join<Join::left>("pairs", by_key, {.from = 1ms, .to = 150ms})
      .sink("pairs", json());
  by_key.process("kept", {.event_time_order = true, .expire_after = 600ms}, prototype)
      .sink("kept", text());
}

void narrow(Topology& topology) { every_kind<Event>(topology, Keeper<Event>()); }
void wide(Topology& topology) {
  WideKeeper prototype;
  prototype.bonus = 7;
  every_kind<Wide>(topology, prototype);
}

std::vector<Event> random_events(Int first, Int end) {
  std::mt19937 random(static_cast<unsigned>(first));
  std::vector<Event> all;
  for (Int n = first; n < end; ++n) {
    all.push_back({"k" + std::to_string(random() % 60), n, ms(2 * n + random() % 100)});
  }
  return all;
}

/// The parameter says whether old rows are in RocksDB's tables, or still in the log.
class EveryKind : public testing::TestWithParam<bool> {
 protected:
  static TestDriver driver(const Build& build) {
    return adjusted_driver(build, {.threads = 3}, [](detail::EngineOptions& options) {
      if (GetParam()) options.checkpoint_bytes = options.cache_bytes = 1;
    });
  }

  /// As JSON that both versions read.
  static void push(TestDriver& job, const Event& event) {
    job.push("in", Wide{.at = event.at, .key = event.key, .n = event.n});
  }

  /// What the sinks get from more events, and from the end of the input.
  static Texts sequel(TestDriver& job, const std::string& key_suffix = "") {
    job.commit();
    std::map<std::string, std::size_t> before;
    for (const std::string& sink : kStates) before[sink] = job.sink(sink).size();
    for (Event event : random_events(500, 700)) {
      event.key += key_suffix;
      push(job, event);
    }
    job.commit();
    job.restart(2);
    job.close_windows();
    Texts lines;
    for (const std::string& sink : kStates) {
      const Texts all = job.sink(sink);
      EXPECT_GT(all.size(), before[sink] + 20) << sink;
      for (const std::string& line : std::span(all).subspan(before[sink]))
        lines.push_back(sink + line);
    }
    return sorted(lines);
  }

  static void push_first(TestDriver& job, const std::function<Event(Event)>& change = {}) {
    for (const Event& event : random_events(0, 500)) push(job, change ? change(event) : event);
    job.commit();
  }
};

TEST_P(EveryKind, TakesNewFieldsAsIfTheyHadAlwaysBeenThere) {
  TestDriver always = driver(wide);
  push_first(always);
  TestDriver upgraded = driver(narrow);
  push_first(upgraded);
  upgraded.upgrade(wide);
  const Wide row = upgraded.table<std::string, Wide>("latest").at("k7");
  EXPECT_EQ(json_of(std::tuple(row.note, row.marks, row.key)), R"(["none",[4,2],"k7"])");
  EXPECT_EQ(sequel(upgraded), sequel(always));
}

TEST_P(EveryKind, IsMigratedToOtherKeysAndValuesAsIfTheyHadAlwaysBeenSo) {
  TestDriver always = driver(narrow);
  push_first(always, [](Event event) { return Event{event.key + "!", event.n - 1000, event.at}; });
  TestDriver upgraded = driver(wide);
  push_first(upgraded);
  const std::string refusal = error_of([&] { upgraded.upgrade(narrow); });
  for (const std::string& state : kStates) {
    EXPECT_THAT(refusal, HasSubstr("--drop-state " + state));
  }
  EXPECT_THAT(refusal, HasSubstr("the field note is gone"));

  const auto migrating = [](Topology& topology) {
    narrow(topology);
    for (const std::string& state : kStates) {
      topology.migrate(state, "v2")
          .key([](const std::string& key) { return key + "!"; })
          .value([](const Wide& old) {
            return Event{old.key + "!", old.n - 1000, old.at};
          });
    }
  };
  upgraded.fail_next_batch();
  upgraded.upgrade(migrating);
  upgraded.upgrade(migrating);
  EXPECT_EQ(sequel(upgraded, "!"), sequel(always, "!"));
}

INSTANTIATE_TEST_SUITE_P(Upgrades, EveryKind, testing::Bool());

auto by_key(Topology& topology) { return timed_events(topology).group_by(&Event::key); }
void counts(Topology& topology) { by_key(topology).persistent_aggregate("t", count()); }
void sums(Topology& topology) { by_key(topology).persistent_aggregate("t", sum(&Event::n)); }
void stateless(Topology& topology) { timed_events(topology); }

Build with(const Build& build, const std::function<void(const Migration&)>& functions = {},
           const std::string& label = "v2") {
  return [=](Topology& topology) {
    build(topology);
    const Migration migration = topology.migrate("t", label);
    if (functions) functions(migration);
  };
}

Counts totals(const TestDriver& job) { return job.table<std::string, Int>("t"); }

/// Keys "0" to "999", once each.
Counts push_keys(TestDriver& job) {
  Counts model;
  for (Int n = 0; n < 1000; ++n) {
    job.push("in", Event{std::to_string(n), n});
    ++model[std::to_string(n)];
  }
  job.commit();
  return model;
}

TEST(Migration, MergesKeysThatBecomeOneAndDropsOthers) {
  TestDriver job(counts, {.threads = 3});
  push_keys(job);
  job.upgrade(with(sums, [](const Migration& rows) {
    rows.value([](Int count) { return 5 * count; }).key([](std::string_view key) {
      return key.ends_with('7') ? std::nullopt : std::optional(std::to_string(key.size()));
    });
  }));
  job.push("in", Event{"1", 100});
  job.upgrade(sums);
  EXPECT_EQ(totals(job), (Counts{{"1", 145}, {"2", 405}, {"3", 4050}}));
}

TEST(Migration, ChangesTheTypesOfKeyAndAggregate) {
  TestDriver job(sums, {.threads = 2});
  push_keys(job);
  const auto by_number = [](Topology& topology) {
    timed_events(topology).group_by(&Event::n).persistent_aggregate("t", mean(&Event::n));
  };
  const auto number = [](const std::string& key) { return Int{std::stoll(key)}; };
  EXPECT_THAT(error_of([&] { job.upgrade(with(by_number)); }),
              AllOf(HasSubstr("its key was string and is now int"),
                    HasSubstr("needs a key function from string to int")));
  EXPECT_THAT(
      error_of([&] { job.upgrade(with(by_number, [&](auto& rows) { rows.key(number); })); }),
      HasSubstr("no function makes the aggregator's state, {first: int, second: int, carries: "
                "int}, from int"));
  job.push("in", Event{"", 9});
  job.upgrade(with(by_number, [&](const Migration& rows) {
    rows.key(number).value([](Int sum) { return std::pair(sum, Int{3}); });
  }));
  const auto means = job.table<Int, double>("t");
  EXPECT_EQ(means.size(), 1000U);
  EXPECT_EQ(means.at(9), 4.5);
  EXPECT_EQ(means.at(30), 10);
}

TEST(Migration, OneThatFailsHalfWayLeavesTheOldStateAndNoTrace) {
  TestDriver job(counts, {.threads = 2});
  Counts model = push_keys(job);
  const auto failing = with(sums, [](const Migration& rows) {
    rows.key([seen = 0](const std::string& key) mutable {
      if (++seen == 400) throw std::runtime_error("too many");
      return "stale " + key;
    });
  });
  const TxId before = job.txid();
  EXPECT_THAT(error_of([&] { job.upgrade(failing); }),
              AllOf(HasSubstr("\"t\" failed on the key \""), HasSubstr("too many")));
  job.restart();
  EXPECT_GT(job.txid(), before) << "some of its batches must have committed";
  job.push("in", Event{"5"});
  job.commit();
  ++model["5"];
  EXPECT_EQ(totals(job), model);

  // This time the mended job comes straight after, and finds the rows of the failed one.
  EXPECT_THROW(job.upgrade(failing), Error);
  job.upgrade(with(sums));
  EXPECT_EQ(totals(job), model);
}

TEST(Migration, RunsOnceAndIsCheckedBeforeAnyWrite) {
  TestDriver job(counts);
  push_numbers(job, {1, 2});
  job.commit();
  const auto doubling = [](const Migration& rows) { rows.value([](Int n) { return 2 * n; }); };
  job.upgrade(with(counts, doubling));
  job.upgrade(with(counts, doubling));
  EXPECT_THAT(totals(job), ElementsAre(Pair("k", 4)));
  EXPECT_THAT(error_of([&] { job.upgrade(with(sums, doubling)); }), HasSubstr("needs a new label"));
  const auto of_text = [](const Migration& rows) {
    rows.value([](const std::string& text) { return std::ssize(text); });
  };
  EXPECT_THAT(error_of([&] { job.upgrade(with(sums, of_text, "v3")); }),
              HasSubstr("nowhere does the state go from string to int"));
  job.upgrade(with(sums, doubling, "v3"));
  EXPECT_THAT(totals(job), ElementsAre(Pair("k", 8)));
  EXPECT_THAT(build_error(with(stateless)), HasSubstr("\"t\", which the job lacks"));
  EXPECT_THAT(build_error(with(with(counts))), HasSubstr("two migrations"));
}

TEST(Migration, GivesRowsATtl) {
  TestDriver job(counts);
  push_keys(job);
  job.upgrade(with([](Topology& topology) {
    by_key(topology).persistent_aggregate("t", count(), {.ttl = 1h});
  }));
  job.advance_clock(59min);
  EXPECT_EQ(totals(job).size(), 1000U);
  job.advance_clock(1min);
  EXPECT_THAT(totals(job), IsEmpty());
}

template <class Windows>
Build windowed(Windows windows) {
  return [=](Topology& topology) {
    timed_events(topology, {.lag = 20ms})
        .group_by(&Event::key)
        .window(windows)
        .aggregate("t", Trail())
        .sink("out", json());
  };
}

Texts rewindowed(const Build& before, const Build& after) {
  TestDriver job(before);
  push_times(job, {1, 12, 25, 38});
  job.commit();
  EXPECT_THAT(error_of([&] { job.upgrade(after); }), HasSubstr("its definition was"));
  job.upgrade(with(after));
  push_times(job, {39});
  job.close_windows();
  return trails(job);
}

TEST(Migration, MovesOpenPanesIntoOtherWindows) {
  EXPECT_THAT(rewindowed(windowed(tumbling(10ms)), windowed(tumbling(30ms))),
              ElementsAre("0-10 [1]", "0-30 [12,25]?", "30-60 [38,39]"));
  EXPECT_THAT(rewindowed(windowed(sliding(20ms, 10ms)), windowed(sliding(30ms, 10ms))),
              ElementsAre("-10-10 [1]", "-10-20 [1,12]?", "0-30 [1,12,25]", "10-40 [12,25,38,39]",
                          "20-50 [25,38,39]", "30-60 [38,39]"));
  EXPECT_THAT(rewindowed(windowed(session(10ms)), windowed(session(14ms))),
              ElementsAre("1-11 [1]", "12-53 [12,25,38,39]?"));

  TestDriver job(windowed(tumbling(10ms)));
  EXPECT_THAT(error_of([&] { job.upgrade(with(windowed(session(10ms)))); }),
              HasSubstr("windows cannot change between"));
}

Build counted(CountWindows windows) {
  return [=](Topology& topology) {
    by_key(topology).window(windows).aggregate("t", Trail()).sink("out", json());
  };
}

/// The windows that fire after the upgrade, which comes between the fifth number and the sixth.
std::vector<Ints> recounted(CountWindows before, const Build& after, const std::string& key = "k") {
  TestDriver job(counted(before), {.threads = 2});
  push_numbers(job, {1, 2, 3, 4, 5});
  job.commit();
  const std::size_t fired = job.sink("out").size();
  job.upgrade(after);
  for (Int n = 6; n <= 9; ++n) job.push("in", Event{key, n});
  job.commit();
  std::vector<Ints> windows;
  for (const auto& window : job.sink<Entry<std::string, Ints>>("out"))
    windows.push_back(window.value);
  windows.erase(windows.begin(), windows.begin() + fired);
  return windows;
}

TEST(Migration, KeepsAKeysPlaceInItsCountWindows) {
  const auto renamed_and_negated = [](const Migration& rows) {
    rows.key([](const std::string& key) { return key + "!"; }).value([](Event event) {
      event.n = -event.n;
      return event;
    });
  };
  const CountWindows four_by_two = sliding_count(4, 2);
  EXPECT_THAT(recounted(four_by_two, with(counted(four_by_two), renamed_and_negated), "k!"),
              ElementsAre(Ints{-3, -4, -5, 6}, Ints{-5, 6, 7, 8}));
  EXPECT_THAT(error_of([&] { recounted(four_by_two, with(counted(sliding_count(6, 2)))); }),
              HasSubstr("count windows cannot change their size"));

  TestDriver job(counted(four_by_two));
  push_keys(job);
  const auto to_one = [](const Migration& rows) {
    rows.key([](const std::string& /*key*/) { return std::string("all"); });
  };
  EXPECT_THAT(error_of([&] { job.upgrade(with(counted(four_by_two), to_one)); }),
              HasSubstr("count windows cannot be merged"));
}

using Functions = std::map<std::string, std::function<void(const Migration&)>>;

/// Two tables, one of them regrouped, joined by key, and joined by a foreign key.
Build related(const Functions& migrations = {}) {
  return [=](Topology& topology) {
    const auto left = events(topology, "a").group_by(&Event::key).to_table("left", &Event::n);
    const auto right = events(topology, "b").group_by(&Event::key).to_table("right", &Event::n);
    const auto initial = [](const std::string& key, Int /*n*/) { return key.substr(0, 1); };
    left.group_by(initial).persistent_aggregate("groups", sum());
    left.join("joined", right, std::plus<Int>());
    left.join_on("foreign", right, initial, std::plus<Int>());
    for (const auto& [state, functions] : migrations) functions(topology.migrate(state, "v2"));
  };
}

TEST(Migration, TakesRegroupedAndJoinedTablesAlongWithTheirInputs) {
  TestDriver job(related(), {.threads = 3});
  Counts left;
  Counts right;
  const auto write = [&](Int step, Int factor) {
    for (Int n = 0; n < 60; n += step) {
      job.push("a", Event{std::to_string(n), left[std::to_string(n)] = factor * n + 1});
      job.push("b", Event{std::to_string(n / 2), right[std::to_string(n / 2)] = factor + n});
    }
    job.commit();
  };
  const auto expect_model = [&] {
    std::map<std::string, Counts> model{{"left", left}};
    for (const auto& [key, n] : left) {
      const std::string initial = key.substr(0, 1);
      model["groups"][initial] += n;
      if (right.contains(key)) model["joined"][key] = n + right.at(key);
      if (right.contains(initial)) model["foreign"][key] = n + right.at(initial);
    }
    for (const auto& [name, rows] : model)
      EXPECT_EQ((job.table<std::string, Int>(name)), rows) << name;
  };
  write(1, 3);

  const auto in_cents = [](const Migration& rows) { rows.value([](Int n) { return 100 * n; }); };
  Functions all{{"left", in_cents}, {"right", in_cents}};
  const std::string refusal = error_of([&] { job.upgrade(related(all)); });
  for (const std::string name : {"groups", "joined", "foreign"}) {
    EXPECT_THAT(refusal, HasSubstr('"' + name + R"(" is made of the rows of "left")"));
  }
  all["joined"] = all["foreign"] = in_cents;
  all["groups"] = [](const Migration& rows) {
    rows.value(
        [](std::pair<Int, Int> group) { return std::pair(group.first, 100 * group.second); });
  };
  for (const char* side : {"left", "right"}) {
    Functions rekeyed = all;
    rekeyed[side] = [](const Migration& rows) {
      rows.key([](const std::string& key) { return "0" + key; });
    };
    EXPECT_THAT(error_of([&] { job.upgrade(related(rekeyed)); }),
                HasSubstr("a join_on cannot follow the key function"));
  }

  job.upgrade(related(all));
  for (Counts* table : {&left, &right}) {
    for (auto& [key, n] : *table) n *= 100;
  }
  expect_model();
  write(7, 5);
  expect_model();
}

TEST(Migration, ThatChangesAForeignKeyFailsAndLeavesTheJoin) {
  const auto joined = [](Int shift) {
    return [=](Topology& topology) {
      const auto left = events(topology, "a").group_by(&Event::key).to_table("left", &Event::n);
      const auto right = events(topology, "b").group_by(&Event::key).to_table("right", &Event::n);
      left.join_on(
          "t", right, [](Int n) { return std::to_string(n / 10); }, std::plus<Int>());
      if (shift == 0) return;
      for (const char* state : {"left", "t"}) {
        topology.migrate(state, "v2").value([=](Int n) { return n + shift; });
      }
    };
  };
  TestDriver job(joined(0), {.threads = 2});
  job.push("a", Event{"order", 15});
  job.push("b", Event{"1", 100});
  job.commit();
  EXPECT_THAT(error_of([&] { job.upgrade(joined(10)); }), HasSubstr("changes a foreign key"));
  job.upgrade(joined(1));
  EXPECT_THAT(totals(job), ElementsAre(Pair("order", 116)));
}

TEST(Upgrade, NewWindowsThatHadBegunAreNotFinal) {
  TestDriver job([](Topology& topology) { timed_events(topology, {.lag = 20ms}); });
  push_times(job, {1, 12});
  job.commit();
  job.upgrade(windowed(tumbling(10ms)));
  push_times(job, {13, 21});
  job.close_windows();
  EXPECT_THAT(trails(job), ElementsAre("10-20 [13]?", "20-30 [21]"));
}

TEST(Upgrade, ADroppedStateNeedsTheFlagAndComesBackEmpty) {
  TestDriver job(counts);
  push_keys(job);
  EXPECT_THAT(error_of([&] { job.upgrade(stateless); }), HasSubstr("--drop-state t"));
  job.upgrade(stateless, {"t"});
  job.upgrade(stateless, {"t"});
  EXPECT_THAT(error_of([&] { totals(job); }), HasSubstr("has no state \"t\""));
  push_numbers(job, {5});
  job.upgrade(counts);
  EXPECT_THAT(totals(job), ElementsAre(Pair("k", 1)));

  push_numbers(job, {7});
  job.upgrade(sums, {"t"});
  job.upgrade(sums, {"t"});
  EXPECT_THAT(totals(job), ElementsAre(Pair("k", 7)));
}

TEST(Upgrade, TheOldJobTakesOverFromOneThatFailsBeforeItsFirstCommit) {
  const auto failing = [](Topology& topology) {
    timed_events(topology).peek([](const Event&) { throw std::runtime_error("a bug"); });
  };
  const auto migrated_and_failing = [](Topology& topology) {
    const auto in = timed_events(topology);
    in.peek([](const Event&) { throw std::runtime_error("a bug"); });
    in.group_by(&Event::key).persistent_aggregate("t", sum(&Event::n));
    topology.migrate("t", "v2").value([](Int /*count*/) { return Int{-1}; });
  };
  TestDriver job(counts);
  Counts model = push_keys(job);
  for (const Build& build : {Build(failing), Build(migrated_and_failing)}) {
    push_numbers(job, {1});
    EXPECT_THAT(error_of([&] { job.upgrade(build, {"t"}); }), HasSubstr("a bug"));
    job.restart();
    job.commit();
    ++model["k"];
    EXPECT_EQ(totals(job), model);
  }
}

TEST(Upgrade, SourcesAndSinksComeAndGo) {
  const auto job_of = [](const Texts& sources, const std::string& sink) {
    return [=](Topology& topology) {
      auto in = timed_events(topology, {}, sources.front());
      if (sources.size() > 1) in = in.merge(timed_events(topology, {}, sources.back()));
      in.group_by(&Event::key)
          .window(tumbling(10ms, {.drop_late = true}))
          .aggregate("t", Trail())
          .sink(sink, json());
    };
  };
  TestDriver job(job_of({"in"}, "out"));
  push_times(job, {1, 15});
  job.commit();
  job.upgrade(job_of({"in", "more"}, "other"));
  for (const Int time : {2, 16, 21}) job.push("more", Event{"k", time, ms(time)});
  push_times(job, {22});
  job.commit();
  EXPECT_EQ(job.counter("late"), 1U) << "a closed window must not fire again";
  job.upgrade(job_of({"more"}, "other"));
  push_times(job, {23});
  job.upgrade(job_of({"in"}, "out"));
  job.close_windows();
  EXPECT_THAT(trails(job, "other"), ElementsAre("10-20 [15,16]"));
  EXPECT_THAT(trails(job), ElementsAre("0-10 [1]", "20-30 [21,22,23]"));
}

TEST(Upgrade, AGlobalTableThatComesBackIsLoadedAgain) {
  const auto loaded = [](Topology& topology) {
    topology.global_table("t", json<Event>(), &Event::key);
  };
  TestDriver job(loaded);
  job.push("t", Event{"k", 3});
  job.commit();
  job.upgrade(stateless, {"t"});
  job.upgrade(loaded);
  EXPECT_EQ((job.table<std::string, Event>("t").at("k").n), 3);
}

}  // namespace
}  // namespace tine::test
