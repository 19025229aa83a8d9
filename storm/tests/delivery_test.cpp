#include <set>
#include <thread>

#include "support.hpp"

namespace tine::storm {
namespace {

using testing::IsSupersetOf;

/// numbers -> twice -> last, which does what the test says with both copies of each number.
std::function<void(Topology&)> chain(Options options, std::int64_t end, Heard& heard,
                                     Does::Action last) {
  return [=, &heard](Topology& topology) {
    TopologyBuilder builder(options);
    builder.set_spout<Counting>("numbers", end, &heard).emits({"n"}).tasks(2);
    builder
        .set_bolt<Does>("twice",
                        [](const Tuple& input, Collector& out) {
                          for (const int copy : {0, 1}) out.emit(input, {input["n"], copy});
                          out.ack(input);
                        })
        .emits({"n", "copy"})
        .tasks(3)
        .shuffle_grouping("numbers");
    builder.set_bolt<Does>("last", last)
        .emits({"n"})
        .tasks(3)
        .fields_grouping("twice", {"n", "copy"});
    builder.build(topology);
    sink(builder, "last", "out");
  };
}

Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

bool is_second(const Tuple& input) { return input["copy"].as_int() == 1; }

void keep_second(const Tuple& input, Collector& out) {
  if (is_second(input)) out.emit(input, {input["n"]});
  out.ack(input);
}

TEST(AtLeastOnce, OnlyTheTreesThatFailOrTimeOutAreReplayed) {
  Heard heard;
  Notes<std::int64_t> seen;
  const auto flaky = [&](const Tuple& input, Collector& out) {
    const std::int64_t n = input["n"].as_int();
    if (!is_second(input) || !seen.first(n) || n % 10 > 2) return keep_second(input, out);
    if (n % 10 == 0) out.fail(input);
    if (n % 10 == 1) throw Retry();
  };
  TestDriver driver(chain({.message_timeout = 50ms}, 30, heard, flaky), {.threads = 3});
  EXPECT_THAT(log_of([&] { driver.commit(); }), HasSubstr("its spout is told"));
  EXPECT_THAT(heard.fails.all(), UnorderedElementsAre(0, 1, 2, 10, 11, 12, 20, 21, 22));
  EXPECT_THAT(heard.acks.all(), UnorderedElementsAreArray(below(30)));
  EXPECT_THAT(numbers_in(driver, "out"), UnorderedElementsAreArray(below(30)));
}

TEST(AtLeastOnce, AFailedBatchFailsItsTuplesAndNoAckComesBeforeItsCommit) {
  Heard heard;
  std::atomic<TxId> open = 0;
  std::atomic<TxId> decided = 0;
  std::array<std::atomic<TxId>, 1000> batch_of{};
  heard.on_ack = [&](std::int64_t n) { EXPECT_GE(decided, batch_of.at(n)) << n; };
  const auto last = [&](const Tuple& input, Collector& out) {
    batch_of.at(input["n"].as_int()) = open.load();
    keep_second(input, out);
  };
  std::atomic<bool> failed = false;
  auto driver = detail::Access::make<TestDriver>(
      chain({}, 1000, heard, last), TestOptions{.threads = 2}, [&](detail::EngineOptions& options) {
        options.whole_batches = false;
        options.on_step = [&](detail::Step step, TxId txid) {
          if (step == detail::Step::cut) open = txid;
          if (step == detail::Step::processed && txid == 2 && !failed.exchange(true)) throw Retry();
          // Later batches run meanwhile, and call the spout.
          if (step == detail::Step::prepared) std::this_thread::sleep_for(100ms);
          if (step == detail::Step::decided) decided = txid;
        };
      });
  driver.commit();
  EXPECT_THAT(heard.fails.all(), testing::Not(IsEmpty()));
  EXPECT_EQ(sorted(heard.acks.all()), below(1000));
  EXPECT_EQ(sorted(numbers_in(driver, "out")), below(1000));
}

TEST(AtLeastOnce, AcksDoNotWaitForASinkToEndItsWrite) {
  static constexpr std::int64_t kNumbers = 60;
  struct EndsOnceAcked final : Sink {
    explicit EndsOnceAcked(const Heard& by) : heard(by) {}
    std::optional<TxId> open() override { return std::nullopt; }
    void write(Batches /*batches*/) override {}
    void write_gathering(Batches /*batches*/, const std::function<Batches()>& gather) override {
      gather();
      if (std::exchange(has_written, true)) return;
      EXPECT_TRUE(eventually([&] { return std::ssize(heard.acks.all()) == kNumbers; }));
    }
    const Heard& heard;
    bool has_written = false;
  };
  Heard heard;
  const auto adjust = [&](detail::EngineOptions& options) {
    // A job without spouts would now wait for the sink, but would not space its batches.
    options.latency = 1h;
    options.until_caught_up = true;
    options.sinks["out"] = [&](const SinkOptions&) {
      return std::make_unique<EndsOnceAcked>(heard);
    };
  };
  detail::Access::make<TestDriver>(chain({.max_spout_pending = 1}, kNumbers, heard, keep_second),
                                   TestOptions{}, adjust)
      .commit();
  EXPECT_EQ(sorted(heard.acks.all()), below(kNumbers));
}

TEST(AtLeastOnce, EachBoltHasItsWholeTimeoutWithinABatch) {
  Heard heard;
  Notes<std::int64_t> seen;
  const auto build = [&](Topology& topology) {
    TopologyBuilder builder({.message_timeout = 300ms, .subprocess_timeout = 1ms});
    builder.set_spout<Counting>("numbers", 10, &heard).emits({"n"});
    for (const std::int64_t lost : below(5)) {
      const auto loses_one = [&, lost](const Tuple& input, Collector& out) {
        if (input[0].as_int() != lost || !seen.first(lost)) out.ack(input);
      };
      builder.set_bolt<Does>("b" + std::to_string(lost), loses_one).shuffle_grouping("numbers");
    }
    builder.build(topology);
  };
  detail::Access::make<TestDriver>(build, TestOptions{}, [](detail::EngineOptions& options) {
    options.batch_timeout = 900ms;
  }).commit();
  EXPECT_EQ(heard.fails.all(), below(5));
}

TEST(AtLeastOnce, AComponentsOwnConfigSetsItsLimitsAndTicks) {
  Heard heard;
  std::optional<Tuple> held;
  const auto acks_on_ticks = [&](const Tuple& input, Collector& out) {
    if (!input.is_tick()) return void(held = input);
    if (held) out.ack(*std::exchange(held, std::nullopt));
  };
  TestDriver([&](Topology& topology) {
    TopologyBuilder builder({.config = {{"topology.max.spout.pending", 3}}});
    builder.set_spout<Counting>("numbers", 4, &heard)
        .emits({"n"})
        .config("topology.max.spout.pending", 1);
    builder.set_bolt<Does>("hold", acks_on_ticks)
        .config("topology.tick.tuple.freq.secs", 0.01)
        .shuffle_grouping("numbers");
    builder.build(topology);
  }).commit();
  EXPECT_EQ(heard.most_pending, 1);
  EXPECT_EQ(heard.acks.all(), below(4));
}

/// Holds its input until its second tick, and then emits one tuple anchored to all of it.
class Batching final : public Bolt {
 public:
  void execute(const Tuple& input, Collector& out) override {
    if (!input.is_tick()) return held_.push_back(input);
    if (held_.empty() || ++ticks_ % 2 == 1) return;
    out.emit(held_, {held_.size()});
    for (const Tuple& tuple : std::exchange(held_, {})) out.ack(tuple);
  }

 private:
  std::vector<Tuple> held_;
  int ticks_ = 0;
};

TEST(AtLeastOnce, ABoltAcksOnATickAndItsAnchorsFailTogether) {
  Heard heard;
  std::atomic<bool> failed = false;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_spout<Counting>("numbers", 5, &heard).emits({"n"});
    builder.set_bolt<Batching>("batch").emits({"n"}).tick_every(10ms).global_grouping("numbers");
    builder
        .set_bolt<Does>("last",
                        [&](const Tuple& input, Collector& out) {
                          failed.exchange(true) ? pass_on(input, out) : out.fail(input);
                        })
        .emits({"n"})
        .shuffle_grouping("batch");
    builder.build(topology);
    sink(builder, "last", "out");
  });
  driver.commit();
  EXPECT_EQ(heard.fails.all(), below(5));
  EXPECT_EQ(heard.acks.all(), below(5));
  EXPECT_THAT(numbers_in(driver, "out"), ElementsAre(5));
}

/// Emits and acks from a thread of its own, and fails each number once.
class Writer final : public Bolt {
 public:
  void prepare(Task&, Collector& out) override {
    thread_ = std::jthread([this, &out](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(2ms)) {
        const std::lock_guard lock(mutex_);
        for (const Tuple& input : std::exchange(queue_, {})) {
          tried_.insert(input[0].as_int()).second ? out.fail(input) : pass_on(input, out);
        }
      }
    });
  }
  void execute(const Tuple& input, Collector&) override {
    const std::lock_guard lock(mutex_);
    queue_.push_back(input);
  }
  void cleanup() override { thread_ = {}; }

 private:
  std::mutex mutex_;
  std::vector<Tuple> queue_;
  std::set<std::int64_t> tried_;
  std::jthread thread_;
};

TEST(AtLeastOnce, ABoltAcksFromAWriterThreadWithinThePendingLimit) {
  Heard heard;
  TestDriver driver(
      [&](Topology& topology) {
        TopologyBuilder builder({.max_spout_pending = 16});
        builder.set_spout<Counting>("numbers", 100, &heard).emits({"n"});
        builder.set_bolt<Writer>("write").emits({"n"}).tasks(3).fields_grouping("numbers", {"n"});
        builder.build(topology);
        sink(builder, "write", "out");
      },
      {.threads = 2});
  driver.commit();
  EXPECT_EQ(heard.most_pending, 16);
  EXPECT_THAT(heard.fails.all(), UnorderedElementsAreArray(below(100)));
  EXPECT_THAT(heard.acks.all(), UnorderedElementsAreArray(below(100)));
  EXPECT_THAT(numbers_in(driver, "out"), UnorderedElementsAreArray(below(100)));
}

TEST(AtLeastOnce, ASourceGetsPastFailuresThatNoLargeBatchEscapes) {
  int executed = 0;
  auto driver = sizing_driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_source("in", {"offset"});
    builder
        .set_bolt<Does>("flaky",
                        [&](const Tuple& input, Collector& out) {
                          ++executed % 40 == 0 ? out.fail(input) : pass_on(input, out);
                        })
        .emits({"n"})
        .shuffle_grouping("in");
    builder.build(topology);
    sink(builder, "flaky", "out");
  });
  for (int n = 0; n < 100; ++n) driver.push("in", "");
  driver.commit();
  EXPECT_GT(executed, 100);
  EXPECT_EQ(numbers_in(driver, "out"), below(100));
}

TEST(AtLeastOnce, WaitingForTicksDoesNotShrinkBatches) {
  auto driver = sizing_driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_source("in", {"value"});
    builder.set_bolt<Batching>("batch").emits({"n"}).tick_every(600ms).global_grouping("in");
    builder.build(topology);
    sink(builder, "batch", "out");
  });
  for (int n = 0; n < 150; ++n) driver.push("in", "");
  driver.commit();
  const Numbers sizes = numbers_in(driver, "out");
  EXPECT_EQ(std::reduce(sizes.begin(), sizes.end()), 150);
  EXPECT_GE(sizes.at(1), sizes.at(0));
}

/// Holds its input, and on a tick gives all of it to a function and acks it.
class Flushes final : public Bolt {
 public:
  using Flush = std::function<bool(const std::vector<Tuple>&, Collector&)>;
  explicit Flushes(Flush flush) : flush_(std::move(flush)) {}
  void execute(const Tuple& input, Collector& out) override {
    if (!input.is_tick()) return held_.push_back(input);
    if (held_.empty() || !flush_(held_, out)) return;
    for (const Tuple& tuple : std::exchange(held_, {})) out.ack(tuple);
  }

 private:
  Flush flush_;
  std::vector<Tuple> held_;
};

TEST(AtLeastOnce, OutputAnchoredToATupleOfAFailedBatchIsKept) {
  bool failed = false;
  const auto flush = [&](const std::vector<Tuple>& held, Collector& out) {
    if (!std::exchange(failed, true)) {
      out.fail(held.back());
      return false;
    }
    for (const Tuple& tuple : held) out.emit(held.front(), tuple.values());
    return true;
  };
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_source("in", {"offset"});
    builder.set_bolt<Flushes>("hold", flush).emits({"n"}).tick_every(10ms).global_grouping("in");
    builder.build(topology);
    sink(builder, "hold", "out");
  });
  for (int n = 0; n < 10; ++n) driver.push("in", "");
  driver.commit();
  EXPECT_THAT(numbers_in(driver, "out"), IsSupersetOf(below(10)));
}

TEST(AtLeastOnce, ASlowFlushStopsBatchesGrowing) {
  std::size_t largest = 0;
  const auto flush = [&](const std::vector<Tuple>& held, Collector&) {
    largest = std::max(largest, held.size());
    std::this_thread::sleep_for(held.size() * 2ms);
    return true;
  };
  Heard heard;
  sizing_driver([&](Topology& topology) {
    TopologyBuilder builder({.message_timeout = 2s});
    builder.set_spout<Counting>("numbers", 1500, &heard).emits({"n"});
    builder.set_bolt<Flushes>("hold", flush).tick_every(100ms).global_grouping("numbers");
    builder.build(topology);
  }).commit();
  EXPECT_THAT(heard.acks.all(), UnorderedElementsAreArray(below(1500)));
  EXPECT_LE(largest, 512);
}

TEST(AtLeastOnce, TuplesThatMultiplyBetweenBoltsShrinkBatches) {
  Heard heard;
  std::mutex mutex;
  std::map<TxId, int> executed;
  std::atomic<TxId> open = 0;
  const auto inflate = [&](const Tuple& input, Collector& out) {
    out.emit(input, {std::string(64 << 10, 'x')});
    out.ack(input);
    const std::lock_guard lock(mutex);
    ++executed[open];
  };
  const auto build = [&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_spout<Counting>("numbers", 1500, &heard).emits({"n"});
    builder.set_bolt<Does>("inflate", inflate).emits({"bulk"}).shuffle_grouping("numbers");
    builder.set_bolt<Does>("end", [](const Tuple& input, Collector& out) { out.ack(input); })
        .shuffle_grouping("inflate");
    builder.build(topology);
  };
  detail::Access::make<TestDriver>(build, TestOptions{}, [&](detail::EngineOptions& options) {
    options.whole_batches = false;
    options.memory = 64 << 20;
    options.on_step = [&](detail::Step step, TxId txid) {
      if (step == detail::Step::cut) open = txid;
    };
  }).commit();
  EXPECT_EQ(heard.acks.all().size(), 1500);
  for (const auto& [txid, tuples] : executed) EXPECT_LE(tuples, 256) << txid;
}

class Seeds final : public Bolt {
 public:
  void prepare(Task& task, Collector&) override {
    task.state<std::string, int>("seeds").put("seed", 1);
  }
  void execute(const Tuple& input, Collector& out) override { out.ack(input); }
};

TEST(AtLeastOnce, WhatPrepareStoresOutlastsAFailedFirstBatch) {
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_source("in", {"value"});
    builder.set_bolt<Seeds>("seed").keeps<std::string, int>("seeds").fields_grouping("in",
                                                                                     {"value"});
    builder.build(topology);
  });
  driver.push("in", "a");
  driver.fail_next_batch();
  driver.commit();
  EXPECT_EQ((driver.table<std::string, int>("seeds")), (std::map<std::string, int>{{"seed", 1}}));
}

TEST(AtMostOnce, NothingIsAwaitedOrRepeated) {
  Heard heard;
  Notes<std::int64_t> seen;
  const auto careless = [&](const Tuple& input, Collector& out) {
    if (!is_second(input)) return;
    seen.add(input["n"].as_int());
    out.emit(input, {input["n"]});
    if (input["n"].as_int() % 2 == 0) out.fail(input);
  };
  std::atomic<int> batches = 0;
  auto driver = detail::Access::make<TestDriver>(
      chain({.delivery = Delivery::at_most_once, .message_timeout = 1h}, 1000, heard, careless),
      TestOptions{.threads = 2}, [&](detail::EngineOptions& options) {
        options.whole_batches = false;
        options.on_step = [&](detail::Step step, TxId) {
          if (step == detail::Step::processed && ++batches == 1) throw Retry();
        };
      });
  driver.commit();
  EXPECT_THAT(heard.fails.all(), IsEmpty());
  EXPECT_EQ(heard.acks.all().size(), 1000);
  EXPECT_EQ(sorted(seen.all()), below(1000));

  // The failed batch's output is lost.
  const Numbers written = numbers_in(driver, "out");
  EXPECT_EQ(std::set(written.begin(), written.end()).size(), written.size());
  EXPECT_THAT(written.size(), testing::AllOf(testing::Gt(0), testing::Lt(1000)));
}

/// Holds words until a tick, and then counts them in Tine.
class Count final : public Bolt {
 public:
  using Fault = std::function<void(const Tuple&, Collector&)>;
  explicit Count(Fault fault) : fault_(std::move(fault)) {}

  void prepare(Task& task, Collector&) override {
    counts_ = task.state<std::string, std::int64_t>("counts");
  }
  void execute(const Tuple& input, Collector& out) override {
    if (!input.is_tick()) {
      held_.push_back(input);
      return fault_(input, out);
    }
    for (const Tuple& tuple : std::exchange(held_, {})) {
      const std::string& word = tuple["word"].as_string();
      const std::int64_t count = counts_.get(word).value_or(0) + 1;
      counts_.put(word, count);
      out.emit({word, count});
      out.ack(tuple);
    }
  }

 private:
  Fault fault_;
  State<std::string, std::int64_t> counts_;
  std::vector<Tuple> held_;
};

std::function<void(Topology&)> word_count(const Count::Fault& fault, std::size_t tasks = 5) {
  return [=](Topology& topology) {
    TopologyBuilder builder({.delivery = Delivery::exactly_once});
    const auto words = topology.source("in").flat_map(split_words);
    builder.set_stream("words", words.map([](std::string_view word) { return Values{word}; }),
                       {"word"});
    builder.set_bolt<Count>("count", fault)
        .emits({"word", "count"})
        .tasks(tasks)
        .tick_every(2ms)
        .keeps<std::string, std::int64_t>("counts")
        .fields_grouping("words", {"word"});
    builder.build(topology);
    sink(builder, "count", "out");
  };
}

TEST(ExactlyOnce, StateAndOutputAreExactThroughFailuresAndRestarts) {
  Notes<std::string> tried;
  const auto fault = [&](const Tuple& input, Collector& out) {
    const std::string& word = input[0].as_string();
    if (word == "w3" && tried.first(word)) out.fail(input);
    if (word == "w8" && tried.first(word)) throw Retry();
  };
  TestDriver driver(word_count(fault), {.threads = 2});
  std::map<std::string, std::int64_t> model;
  std::vector<std::string> output;
  for (std::size_t round = 1; round <= 4; ++round) {
    for (std::size_t at = 0; at < 30; ++at) {
      const std::string word = "w" + std::to_string(at * round % (4 * round));
      driver.push("in", word);
      output.push_back(R"({"word":")" + word + R"(","count":)" + std::to_string(++model[word]) +
                       "}");
    }
    driver.fail_next_batch();
    driver.commit();
    driver.restart(round);
  }
  EXPECT_THAT(tried.all(), IsSupersetOf({"w3", "w8"}));
  EXPECT_EQ((driver.table<std::string, std::int64_t>("counts")), model);
  EXPECT_THAT(driver.sink("out"), UnorderedElementsAreArray(output));
}

TEST(ExactlyOnce, ARetryNamesItsRecord) {
  Notes<std::string> tried;
  TestDriver driver(word_count([&](const Tuple& input, Collector&) {
    if (input[0].as_string() == "b" && tried.first("b")) throw Retry();
  }));
  for (const char* line : {"a", "b"}) driver.push("in", line);
  EXPECT_THAT(log_of([&] { driver.commit(); }), HasSubstr("--skip in:0@1"));
}

TEST(ExactlyOnce, ARecordThatABoltThrowsOnFollowsTheErrorPolicy) {
  const auto fault = [](const Tuple& input, Collector&) {
    if (input[0].as_string() == "bad") throw std::runtime_error("a bad word");
  };
  TestDriver driver(word_count(fault), {.threads = 2, .dead_letters = true});
  for (const char* line : {"a b", "a bad", "b"}) driver.push("in", line);
  driver.commit();
  EXPECT_EQ((driver.table<std::string, std::int64_t>("counts")),
            (std::map<std::string, std::int64_t>{{"a", 1}, {"b", 2}}));
  EXPECT_THAT(driver.dead_letters(), ElementsAre(HasSubstr("a bad word")));
}

/// Toggles its input's presence in a state under `key`, and emits the number of its rows.
class Toggle final : public Bolt {
 public:
  explicit Toggle(std::string field) : field_(std::move(field)) {}
  void prepare(Task& task, Collector&) override { on_ = task.state<std::string, bool>("on"); }
  void execute(const Tuple& input, Collector& out) override {
    const std::string& key = input[field_].as_string();
    on_.get(key) ? on_.erase(key) : on_.put(key, true);
    out.emit(input, {on_.entries().size()});
    out.ack(input);
  }

 private:
  std::string field_;
  State<std::string, bool> on_;
};

TEST(ExactlyOnce, ATaskSeesOnlyItsOwnKeys) {
  const auto toggling = [](const std::string& field, std::size_t tasks) {
    return [=](Topology& topology) {
      TopologyBuilder builder({.delivery = Delivery::exactly_once});
      builder.set_source("in");
      builder.set_bolt<Toggle>("toggle", field)
          .emits({"n"})
          .tasks(tasks)
          .keeps<std::string, bool>("on")
          .fields_grouping("in", {"value"});
      builder.build(topology);
      sink(builder, "toggle", "out");
    };
  };
  TestDriver one(toggling("value", 1));
  for (const char* key : {"a", "b", "a"}) one.push("in", key);
  one.commit();
  one.restart(3);
  one.push("in", "c");
  one.commit();
  EXPECT_THAT(numbers_in(one, "out"), ElementsAre(1, 2, 1, 2));

  TestDriver two(toggling("value", 2));
  TestDriver astray(toggling("topic", 2));
  for (int key = 0; key < 40; ++key) {
    for (TestDriver* driver : {&two, &astray}) driver->push("in", std::to_string(key));
  }
  two.commit();
  EXPECT_EQ(std::ranges::count(numbers_in(two, "out"), 1), 2);
  EXPECT_THAT(error_of([&] { astray.commit(); }), HasSubstr("belongs to another task"));
}

TEST(StormDelivery, WhatCannotKeepItsGuaranteeIsRefused) {
  Heard heard;
  EXPECT_THAT(
      refusal({.delivery = Delivery::exactly_once},
              [&](TopologyBuilder& builder) { builder.set_spout<Counting>("s", 1, &heard); }),
      HasSubstr("spout \"s\" cannot go back to the last commit"));
  EXPECT_THAT(refusal({.delivery = Delivery::at_most_once},
                      [](TopologyBuilder& builder) { builder.set_source("in"); }),
              HasSubstr("source \"in\" is read again after a failure"));
  EXPECT_THAT(refusal({.delivery = Delivery::exactly_once},
                      [](TopologyBuilder& builder) {
                        builder.set_source("in");
                        builder.set_shell_bolt("b", {{"cat"}}).shuffle_grouping("in");
                      }),
              HasSubstr("declare it stateless"));

  const auto through_a_fluent_stream = [&](Topology& topology) {
    TopologyBuilder first({.delivery = Delivery::at_most_once});
    first.set_spout<Counting>("s", 1, &heard).emits({"n"});
    first.build(topology);
    TopologyBuilder second;
    second.set_stream("t", first.stream("s").map(&Tuple::values), {"n"});
    second.build(topology);
  };
  EXPECT_THAT(error_of([&] { detail::build_plan("test", through_a_fluent_stream, {}); }),
              HasSubstr("spout \"s\" has another delivery"));
}

}  // namespace
}  // namespace tine::storm
