#include "support.hpp"
#include "tine/metrics.hpp"

namespace tine::storm {
namespace {

using testing::AllOf;

Shell child(const std::vector<std::string>& arguments) {
  Shell shell{{"python3", "child.py"}, TINE_SOURCE_DIR "/storm/tests", true};
  shell.command.insert(shell.command.end(), arguments.begin(), arguments.end());
  return shell;
}

TEST(Multilang, ABoltGetsStormsHandshakeTuplesAndTaskIds) {
  Heard heard;
  Notes<std::string> got;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder({.config = {{"mine", "x"}}});
    builder.set_spout<Counting>("numbers", 1, &heard).emits({"n"});
    builder.set_shell_bolt("describe", child({"describe"}))
        .emits({"n"})
        .emits("aimed", {"n"})
        .emits("seen", {"all"})
        .fields_grouping("numbers", {"n"});
    builder
        .set_bolt<Does>("last",
                        [&](const Tuple& input, Collector& out) {
                          got.add(input.stream());
                          out.ack(input);
                        })
        .tasks(2)
        .all_grouping("describe")
        .direct_grouping({"describe", "aimed"});
    builder.build(topology);
    sink(builder, {"describe", "seen"}, "seen");
  });
  EXPECT_THAT(log_of([&] { driver.commit(); }),
              AllOf(HasSubstr("warning: bolt \"describe\", task 1: a warning"),
                    HasSubstr("error: bolt \"describe\", task 1: an error")));
  EXPECT_EQ(Gauge("describe.depth").value(), 7);
  EXPECT_THAT(got.all(), UnorderedElementsAre("default", "default", "aimed"));
  EXPECT_THAT(heard.acks.all(), ElementsAre(0));
  EXPECT_EQ(Value::parse(driver.sink("seen").at(0)), Value::parse(R"({"all": {
      "conf": {"mine": "x", "topology.name": "test", "topology.max.spout.pending": 10000,
               "topology.message.timeout.secs": 30, "topology.subprocess.timeout.secs": 30},
      "context": {
        "taskid": 1, "componentid": "describe",
        "task->component": {"1": "describe", "2": "last", "3": "last", "4": "numbers"},
        "streams": ["aimed", "default", "seen"],
        "stream->outputfields": {"aimed": ["n"], "default": ["n"], "seen": ["all"]},
        "stream->target->grouping": {"aimed": {"last": {"type": "DIRECT"}},
                                     "default": {"last": {"type": "ALL"}}},
        "source->stream->fields": {"numbers": {"default": ["n"]}},
        "source->stream->grouping": {"numbers": {"default": {"type": "FIELDS", "fields": ["n"]}}}},
      "given": {"id": "str", "comp": "numbers", "stream": "default", "task": 4, "tuple": [0]},
      "tasks": [2, 3], "pidDir is left": false}})"));
}

TEST(Multilang, ASpoutHearsOfItsTuplesThroughABoltsAnchors) {
  Notes<std::int64_t> seen;
  const std::string log = log_of([&] {
    TestDriver([&](Topology& topology) {
      TopologyBuilder builder;
      builder.set_shell_spout("numbers", child({"spout"})).emits({"n"});
      builder.set_shell_bolt("relay", child({"relay"})).emits({"n"}).shuffle_grouping("numbers");
      builder
          .set_bolt<Does>("last",
                          [&](const Tuple& input, Collector& out) {
                            const std::int64_t n = input[0].as_int();
                            seen.first(n) && n == 4 ? out.fail(input) : out.ack(input);
                          })
          .shuffle_grouping("relay");
      builder.build(topology);
    }).commit();
  });
  EXPECT_THAT(seen.all(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 4));
  std::size_t at = 0;
  for (const char* heard : {R"({"command": "activate"})", R"("ack", "id": {"number": 3})",
                            R"("fail", "id": {"number": 4})", R"("ack", "id": {"number": 4})",
                            R"({"command": "deactivate"})"}) {
    ASSERT_NE(at = log.find(heard, at), log.npos) << heard << " is not in order in:\n" << log;
  }
}

TEST(Multilang, ASpoutGoesOnWithinItsLimitWhileABoltHoldsTheBatch) {
  const test::Scratch scratch;
  Shell spout = child({"counter", scratch / "emitted"});
  const auto emitted = [&] { return file_size(scratch / "emitted"); };
  Notes<std::int64_t> seen;
  auto driver = sizing_driver([&](Topology& topology) {
    TopologyBuilder builder({.max_spout_pending = 100});
    builder.set_shell_spout("numbers", spout).emits({"n"});
    builder
        .set_bolt<Does>("hold",
                        [&](const Tuple& input, Collector& out) {
                          // The first batch has at most 64.
                          if (input[0].as_int() == 0) {
                            EXPECT_TRUE(eventually([&] { return emitted() >= 100; }));
                          }
                          EXPECT_LE(emitted(), seen.all().size() + 100);
                          seen.add(input[0].as_int());
                          out.ack(input);
                        })
        .shuffle_grouping("numbers");
    builder.build(topology);
  });
  driver.commit();
  EXPECT_EQ(seen.all(), below(300));
}

TEST(Multilang, ATupleThatKillsEachChildFailsAlone) {
  for (const std::string role : {"crashes", "raises"}) {
    const test::Scratch scratch;
    Heard heard;
    TestDriver driver([&](Topology& topology) {
      TopologyBuilder builder;
      builder.set_spout<Counting>("numbers", 20, &heard).emits({"n"});
      builder.set_shell_bolt("relay", child({role, scratch / "tries"}))
          .emits({"n"})
          .shuffle_grouping("numbers");
      builder.build(topology);
      sink(builder, "relay", "out");
    });
    EXPECT_THAT(log_of([&] { driver.commit(); }),
                HasSubstr(role == "raises" ? "after the error \"KeyError: 5\"" : "with code 1"));
    EXPECT_THAT(heard.fails.all(), AllOf(testing::Contains(5), testing::Each(5))) << role;
    Numbers in_order = below(20);
    std::rotate(in_order.begin() + 5, in_order.begin() + 6, in_order.end());
    EXPECT_EQ(numbers_in(driver, "out"), in_order) << role;
  }
}

TEST(Multilang, AChildThatLagsBehindAFailedBatchLosesNothing) {
  const test::Scratch scratch;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_source("in", {"offset"});
    builder.set_shell_bolt("relay", child({"lags", scratch / "tries"}))
        .emits({"n"})
        .shuffle_grouping("in");
    builder.build(topology);
    sink(builder, "relay", "out");
  });
  for (int n = 0; n < 10; ++n) driver.push("in", "");
  EXPECT_THAT(log_of([&] { driver.commit(); }),
              AllOf(HasSubstr("Another record may be at fault"), HasSubstr("add: --skip in:0@5")));
  EXPECT_THAT(numbers_in(driver, "out"), testing::IsSupersetOf(below(10)));
}

TEST(Multilang, ATupleTimesOutWhileItsChildIsBusyWithTicks) {
  const test::Scratch scratch;
  Heard heard;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder({.message_timeout = 200ms});
    builder.set_spout<Counting>("numbers", 3, &heard).emits({"n"});
    builder.set_shell_bolt("doze", child({"dozes", scratch / "tries"}))
        .tick_every(1ms)
        .shuffle_grouping("numbers");
    builder.build(topology);
  });
  EXPECT_THAT(log_of([&] { driver.commit(); }), HasSubstr("timeout of 200ms. It ticks every 1ms"));
  EXPECT_THAT(heard.fails.all(), ElementsAre(0));
  EXPECT_THAT(heard.acks.all(), ElementsAre(1, 2, 0));
}

struct Fault {
  std::string name;
  std::string report;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

class FaultyChild : public testing::TestWithParam<Fault> {
 protected:
  Shell faulty(const std::string& role) const {
    return child({role, GetParam().name, scratch / "mark"});
  }

  static Options options(Delivery delivery) {
    return {.delivery = delivery, .subprocess_timeout = GetParam().name == "hang" ? 2s : 60s};
  }

  static auto is_report() {
    return AllOf(HasSubstr("restarts in 50 ms: "), HasSubstr(GetParam().report),
                 HasSubstr("Its stderr ends:\nmy last words"));
  }

  test::Scratch scratch;
};

/// For the faults that every kind of child is tried with.
using AnyFaultyChild = FaultyChild;

TEST_P(FaultyChild, ABoltIsReportedAndRestartedAndItsTuplesReplay) {
  Heard heard;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder(options(Delivery::at_least_once));
    builder.set_spout<Counting>("numbers", 10, &heard).emits({"n"});
    builder.set_shell_bolt("relay", faulty("relay")).emits({"n"}).shuffle_grouping("numbers");
    builder.build(topology);
    sink(builder, "relay", "out");
  });
  EXPECT_THAT(log_of([&] { driver.commit(); }), is_report());
  if (GetParam().name == "hang") {
    EXPECT_THAT(heard.fails.all(), AllOf(testing::Contains(5), testing::Each(testing::Ge(5))));
  } else {
    EXPECT_THAT(heard.fails.all(), testing::IsSubsetOf({5}));
  }
  EXPECT_THAT(heard.acks.all(), UnorderedElementsAreArray(below(10)));
  EXPECT_THAT(numbers_in(driver, "out"), UnorderedElementsAreArray(below(10)));
}

TEST_P(AnyFaultyChild, AStatelessBoltStaysExactlyOnce) {
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder(options(Delivery::exactly_once));
    builder.set_source("in", {"offset"});
    builder.set_shell_bolt("relay", faulty("relay")).emits({"n"}).shuffle_grouping("in");
    builder.build(topology);
    sink(builder, "relay", "out");
  });
  for (int n = 0; n < 10; ++n) driver.push("in", "");
  EXPECT_THAT(log_of([&] { driver.commit(); }),
              AllOf(is_report(), HasSubstr("it came from in:0@5")));
  EXPECT_EQ(numbers_in(driver, "out"), below(10));
}

TEST_P(AnyFaultyChild, ASpoutIsReportedAndRestarted) {
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder(options(Delivery::at_least_once));
    builder.set_shell_spout("numbers", faulty("spout")).emits({"n"});
    builder.build(topology);
    sink(builder, "numbers", "out");
  });
  EXPECT_THAT(
      log_of([&] {
        EXPECT_TRUE(eventually([&] { return driver.commit(), driver.sink("out").size() >= 15; }));
      }),
      is_report());
  EXPECT_THAT(numbers_in(driver, "out"), ElementsAre(0, 1, 2, 3, 4, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
}

const std::vector<Fault> kFaults{{"die", "exited with code 3"},
                                 {"hang", "it said nothing for 2s"},
                                 {"garbage", "it printed \"Hello, world"},
                                 {"bad-json", "is not JSON"},
                                 {"bad-emit", "3 values were emitted"},
                                 {"flood", "passes the limit of 16 MiB"}};
INSTANTIATE_TEST_SUITE_P(Multilang, FaultyChild, testing::ValuesIn(kFaults));
INSTANTIATE_TEST_SUITE_P(Multilang, AnyFaultyChild,
                         testing::ValuesIn(kFaults.begin(), kFaults.begin() + 3));

TEST(Multilang, ACommandThatNeverStartsStopsTheJob) {
  for (const bool as_spout : {false, true}) {
    TestDriver driver([&](Topology& topology) {
      TopologyBuilder builder;
      builder.set_source("in");
      if (as_spout) {
        builder.set_shell_spout("s", {{"./no-such-program"}});
      } else {
        builder.set_shell_bolt("b", {{"./no-such-program"}}).shuffle_grouping("in");
      }
      builder.build(topology);
    });
    EXPECT_THAT(error_of([&] { std::ignore = eventually([&] { return driver.commit(), false; }); }),
                AllOf(HasSubstr("does not start"),
                      HasSubstr("cannot run ./no-such-program: No such file or directory")));
  }
}

}  // namespace
}  // namespace tine::storm
