#include <fmt/core.h>

#include <fstream>

#include "support.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/topology_file.hpp"

namespace tine::storm {
namespace {

TEST(StormValues, CrossAShuffleAndJsonUnchanged) {
  const std::string text =
      R"([null,true,-7,18446744073709551615,0.1,2.0,"é\n",[1,[]],{"a":{"b":null}}])";
  const Values sent = Value::parse(text).as_list();
  EXPECT_EQ(Value(sent).json(), text);
  EXPECT_EQ(sent[4].as_double(), 0.1);
  EXPECT_THAT(error_of([&] { sent[6].as_int(); }), HasSubstr("expected a whole number"));
  EXPECT_THAT(error_of([] { Value::parse(std::string(500, '[') + std::string(500, ']')); }),
              HasSubstr("more than 128 levels"));
  EXPECT_THAT(error_of([] { Value::parse("[18446744073709551616]"); }), HasSubstr("64 bits"));

  Notes<Value> got;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    const auto stream =
        topology.source("in").map([&](std::string_view) { return Values(1, sent); });
    builder.set_stream("all", stream, {"list"});
    builder
        .set_bolt<Does>("note",
                        [&](const Tuple& input, Collector& out) {
                          got.add(input["list"]);
                          got.add(error_of([&] { input["lost"]; }));
                          out.ack(input);
                        })
        .fields_grouping("all", {"list"});
    builder.build(topology);
  });
  driver.push("in", "");
  driver.commit();
  EXPECT_THAT(
      got.all(),
      ElementsAre(Value(sent),
                  Value(R"(a tuple from "all" has no field "lost"; its fields are: list)")));
}

class LoggedSpout final : public Spout {
 public:
  explicit LoggedSpout(Notes<std::string>* calls) : calls_(*calls) {}
  void open(Task& task, SpoutCollector&) override {
    calls_.add("open " + task.config().at("a").json() + task.config().at("b").json());
  }
  void activate() override { calls_.add("activate"); }
  void next_tuple(SpoutCollector& out) override {
    if (std::exchange(emitted_, true)) return;
    calls_.add("emit to " + std::to_string(out.emit({1}, "id").at(0)));
  }
  void ack(const Value& id) override { calls_.add("ack " + id.as_string()); }
  void deactivate() override { calls_.add("deactivate"); }
  void close() override { calls_.add("close"); }

 private:
  Notes<std::string>& calls_;
  bool emitted_ = false;
};

class LoggedBolt final : public Bolt {
 public:
  explicit LoggedBolt(Notes<std::string>* calls) : calls_(*calls) {}
  void prepare(Task& task, Collector&) override {
    calls_.add("prepare " + std::to_string(task.id()));
  }
  void execute(const Tuple& input, Collector& out) override {
    calls_.add(input.component() + "/" + input.stream() + "/" + std::to_string(input.task()));
    out.ack(input);
  }
  void cleanup() override { calls_.add("cleanup"); }

 private:
  Notes<std::string>& calls_;
};

TEST(StormTopology, CallsSpoutsAndBoltsInStormsOrder) {
  Notes<std::string> spout;
  Notes<std::string> bolt;
  TestDriver([&](Topology& topology) {
    TopologyBuilder builder({.config = {{"a", 1}, {"b", 2}}});
    builder.set_bolt<LoggedBolt>("bolt", &bolt).shuffle_grouping("spout");
    builder.set_spout<LoggedSpout>("spout", &spout).emits({"n"}).config("b", 3);
    builder.build(topology);
  }).commit();
  EXPECT_THAT(spout.all(),
              ElementsAre("open 13", "activate", "emit to 1", "ack id", "deactivate", "close"));
  EXPECT_THAT(bolt.all(), ElementsAre("prepare 1", "spout/default/2", "cleanup"));
}

TEST(StormTopology, NamedStreamsAndSpoutsFeedFluentStreams) {
  Heard heard;
  TestDriver driver(
      [&](Topology& topology) {
        TopologyBuilder builder;
        builder.set_spout<Counting>("numbers", 6, &heard).emits({"n"}).tasks(2);
        builder
            .set_bolt<Does>("sort",
                            [](const Tuple& input, Collector& out) {
                              const bool odd = input["n"].as_int() % 2 == 1;
                              out.emit(input, {input[0]}, {.stream = odd ? "odd" : "even"});
                              out.ack(input);
                            })
            .emits("odd", {"n"})
            .emits("even", {"n"})
            .shuffle_grouping("numbers");
        builder.set_bolt<Does>("evens", pass_on).emits({"n"}).shuffle_grouping({"sort", "even"});
        builder.build(topology);
        sink(builder, {"sort", "odd"}, "odd");
        sink(builder, "evens", "even");
        builder.stream("numbers")
            .map([](const Tuple& tuple) { return tuple["n"].as_int(); })
            .group_by([](std::int64_t n) { return n % 2; })
            .persistent_aggregate("sums", tine::sum(std::identity()));
      },
      {.threads = 2});
  driver.commit();
  EXPECT_THAT(numbers_in(driver, "odd"), UnorderedElementsAre(1, 3, 5));
  EXPECT_THAT(numbers_in(driver, "even"), UnorderedElementsAre(0, 2, 4));
  EXPECT_EQ((driver.table<std::int64_t, std::int64_t>("sums")),
            (std::map<std::int64_t, std::int64_t>{{0, 6}, {1, 9}}));
}

TEST(StormTopology, TicksComeWithoutInput) {
  Heard heard;
  TestDriver driver([&](Topology& topology) {
    TopologyBuilder builder;
    builder.set_spout<Counting>("none", 0, &heard).emits({"n"});
    builder
        .set_bolt<Does>("clock",
                        [](const Tuple& tick, Collector& out) {
                          out.emit({tick.is_tick(), tick.component(), tick.stream(), tick[0]});
                        })
        .emits({"a", "b", "c", "d"})
        .tick_every(5ms)
        .shuffle_grouping("none");
    builder.build(topology);
    sink(builder, "clock", "out");
  });
  ASSERT_TRUE(eventually([&] { return driver.commit(), driver.sink("out").size() >= 2; }));
  EXPECT_EQ(driver.sink("out")[1], R"({"a":true,"b":"__system","c":"__tick","d":0.005})");
}

TEST(StormTopology, AnEmitThatDoesNotFitStopsTheJob) {
  const auto failure = [](const Does::Action& action) {
    Heard heard;
    TestDriver driver([&](Topology& topology) {
      TopologyBuilder builder;
      builder.set_spout<Counting>("numbers", 1, &heard).emits({"n"});
      builder.set_bolt<Does>("a", action)
          .emits({"n"})
          .emits("aimed", {"n"})
          .all_grouping("numbers");
      builder.set_bolt<Does>("b", pass_on)
          .emits({"n"})
          .all_grouping("a")
          .direct_grouping({"a", "aimed"});
      builder.build(topology);
    });
    return error_of([&] { driver.commit(); });
  };
  EXPECT_THAT(failure([](const Tuple&, Collector& out) {
                out.emit({1, 2});
              }),
              testing::AllOf(HasSubstr("bolt \"a\""), HasSubstr("2 values were emitted")));
  EXPECT_THAT(failure([](const Tuple&, Collector& out) { out.emit({1}, To{"other"}); }),
              HasSubstr("its streams are: aimed, default"));
  EXPECT_THAT(failure([](const Tuple&, Collector& out) { out.emit({1}, To{"aimed"}); }),
              HasSubstr("must name a task"));
  EXPECT_THAT(failure([](const Tuple&, Collector& out) { out.emit({1}, To{.task = 2}); }),
              HasSubstr("must not name a task"));
  EXPECT_THAT(failure([](const Tuple&, Collector& out) {
                out.emit({1}, To{"aimed", 3});
              }),
              HasSubstr("task 3 does not read stream \"aimed\""));
}

TEST(StormTopology, MalformedOnesAreRefused) {
  const auto with = [](const std::function<void(TopologyBuilder&, Declarer)>& more) {
    return refusal({}, [&](TopologyBuilder& builder) {
      builder.set_source("in", {"value"});
      more(builder, builder.set_bolt<Does>("a", pass_on).emits({"n"}));
    });
  };
  EXPECT_THAT(with([](TopologyBuilder& builder, Declarer a) {
                a.shuffle_grouping("in").shuffle_grouping("c");
                builder.set_bolt<Does>("b", pass_on).emits({"n"}).shuffle_grouping("a");
                builder.set_bolt<Does>("c", pass_on).emits({"n"}).shuffle_grouping("b");
              }),
              HasSubstr("has a cycle: a -> b -> c -> a."));
  const std::pair<std::function<void(Declarer)>, std::string> cases[] = {
      {[](Declarer a) { a.shuffle_grouping("a"); }, "has a cycle: a -> a."},
      {[](Declarer) {}, "bolt \"a\": it reads no stream"},
      {[](Declarer a) { a.all_grouping("inn"); }, "no component \"inn\"; there are: in, a"},
      {[](Declarer a) {
         a.all_grouping({"in", "x"});
       },
       "no fields for a stream \"x\""},
      {[](Declarer a) { a.fields_grouping("in", {"word"}); },
       "no field \"word\"; its fields are: value"},
      {[](Declarer a) { a.fields_grouping("in", {}); }, "names no fields"},
      {[](Declarer a) { a.all_grouping("in").global_grouping("in"); }, "twice"},
      {[](Declarer a) { a.direct_grouping("in"); }, "cannot name tasks"},
      {[](Declarer a) { a.all_grouping("in").tasks(0); }, "from 1 to 1024 tasks"},
      {[](Declarer a) { a.all_grouping("in").executors(2); },
       "its executors must be from 1 to its"},
      {[](Declarer a) { a.all_grouping("in").emits("__tick", {}); }, "not start with"},
      {[](Declarer a) { a.all_grouping("in").config("topology.message.timeout.secs", "9"); },
       "its topology.message.timeout.secs must be a number"},
      {[](Declarer a) { a.shuffle_grouping("in").tasks(2).keeps<int, int>("s"); },
       "give it a fields grouping"},
  };
  for (const auto& [declare, saying] : cases) {
    EXPECT_THAT(with([&](TopologyBuilder&, Declarer a) { declare(a); }), HasSubstr(saying));
  }
}

class StormFile : public testing::Test {
 protected:
  detail::TopologyFile read(const std::string& text) const {
    std::ofstream(path, std::ios::binary) << text;
    return detail::read_topology_file(path);
  }

  std::string refusal(const std::string& text) const {
    return error_of([&] { detail::build_plan("test", read(text).build, {}); });
  }

  test::Scratch scratch;
  std::filesystem::path path = scratch / "t.yaml";
};

TEST_F(StormFile, BindsAddressesAndWritesRecords) {
  const std::string text =
      "\xEF\xBB\xBF"
      "name: copy\r\n"
      "delivery: Exactly_Once\r\n"
      "spouts:\r\n"
      "  - {id: a, address: 'kafka://${broker}/a', outputFields: [key, value]}\r\n"
      "  - {id: b}\r\n"
      "\r\n"
      "sinks:\r\n"
      "  - {id: plain, address: 'file:out.txt', format: text, key: key}\r\n"
      "  - {id: both}\r\n"
      "streams: [{from: a, to: plain}, {from: a, to: both}, {from: b, to: both}]\r\n";
  const std::map<std::string, std::string> params{{"broker", "localhost:1"}};
  const detail::TopologyFile file = read(text);
  const auto plan = detail::build_plan(file.name, file.build, params);
  EXPECT_EQ(plan->job, "copy");
  EXPECT_EQ(plan->sources[0].address, "kafka://localhost:1/a");
  EXPECT_EQ(plan->sinks[0].address, "file:" + (scratch / "out.txt").string());

  TestDriver driver(file.build, {.params = params});
  driver.push("a", Record<std::string>{"k", "v"});
  driver.push("b", "w");
  driver.commit();
  EXPECT_THAT(driver.sink_records("plain"), ElementsAre(Record<std::string>{"k", "v"}));
  EXPECT_THAT(
      driver.sink("both"),
      UnorderedElementsAre(R"({"key":"k","value":"v"})",
                           R"({"topic":"b","partition":0,"offset":0,"key":null,"value":"w"})"));
}

TEST_F(StormFile, GivesAChildItsConfigAsWritten) {
  const detail::TopologyFile file = read(R"(
name: t
config: {topology.message.timeout.secs: 7, id: 123456789012345678901, zip: 08540, shell: "$${HOME}"}
spouts: [{id: in, outputFields: [value]}]
bolts:
  - id: b
    command: [python3, "${source}/storm/tests/child.py", describe]
    outputFields: [n]
    outputStreams: {aimed: [n], seen: [all]}
    config: {topology.subprocess.timeout.secs: "${patience}"}
  - {id: c, command: [python3, "${source}/storm/tests/child.py", relay], outputFields: [n]}
sinks: [{id: out, format: text}]
streams:
  - {from: in, to: b, grouping: {type: SHUFFLE}}
  - {from: b, to: c, grouping: {type: GLOBAL}}
  - {from: b, to: out, grouping: {streamId: seen}}
)");
  TestDriver driver(file.build, {.params = {{"source", TINE_SOURCE_DIR}, {"patience", "90"}}});
  driver.push("in", "");
  driver.commit();
  EXPECT_EQ(Value::parse(driver.sink("out").at(0)).as_map().at("conf"), Value::parse(R"({
      "id": "123456789012345678901", "zip": "08540", "shell": "${HOME}", "topology.name": "test",
      "topology.max.spout.pending": 10000, "topology.message.timeout.secs": 7,
      "topology.subprocess.timeout.secs": 90})"));
}

TEST_F(StormFile, MistakesAreNamedWithTheirPlace) {
  const std::string start = "name: t\nspouts: [{id: in, outputFields: [value]}]\n";
  const std::string bolt = start + "bolts: [{id: b, command: [cat]}]\n";
  std::string endless = start + "config:\n  a0: &a0 [1]\n";
  for (int level = 1; level < 30; ++level) {
    endless += fmt::format("  a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  const std::pair<std::string, std::string> cases[] = {
      {"", "must hold one YAML document, not 0"},
      {"name: [", "this is not YAML"},
      {"name: t\nspouts:\n\t- id: a", "indent with spaces, not tabs"},
      {"name: t\nspouts:\n  - id:\u00A0a\n    address: b", "line 3 has a no-break space"},
      {"name: t\rname: u\r", "t.yaml:2:1: name is given twice"},
      {std::string(100'000, '['), "this is not YAML"},
      {std::string(2 << 20, '#'), "passes the limit of 1 MiB"},
      {"name: caf\xE9", "is not UTF-8"},
      {"spouts: []", "t.yaml:1:1: \"name\" is missing"},
      {"name: ../t", "t.yaml:1:7: the name must be"},
      {"name: t\nname: u", "t.yaml:2:1: name is given twice"},
      {"name: t\nincludes: []", "t.yaml:2:1: there is no key \"includes\" here"},
      {"name: t", "has no spout"},
      {start + "delivery: twice", "t.yaml:3:11: \"twice\" is none of: at-most-once"},
      {start + "config: {topology.acker.executors: 0}", "cannot be at most once"},
      {start + "config: {topology.message.timeout.secs: soon}", "expected a number of seconds"},
      {start + "config: {a: '${b}'}", "t.yaml:3:13: the job needs --param b=TEXT"},
      {start + "config: {a: '${ENV-TINE_UNSET}'}", "the environment has no TINE_UNSET"},
      {start + "config: {a: &a {b: 1}, <<: *a}", "t.yaml:3:24: mappings cannot be merged"},
      {start + "bolts: [{id: b, command: [cat], config: {topology.max.spout.pending: lots}}]",
       "t.yaml:3:70: expected a whole number"},
      {start + "sinks: [{id: out}]\nstreams: [{from: in, to: out}, {from: in, to: out}]",
       "t.yaml:4:32: sink \"out\" would get each tuple of \"in\" twice"},
      {start + "bolts: [{id: b, command: [kat]}]",
       "t.yaml:3:27: there is no program \"kat\" on the"},
      {start + "bolts: [{id: b, command: [./t.yaml]}]", "that may be executed"},
      {start + "bolts: [{id: b, command: [cat a]}]", "put commas between the words"},
      {start + "bolts: [{id: b, command: [cat], parallelism: 2, numTasks: 1}]",
       "not pass numTasks"},
      {start + "sinks:\n  - address: stdout:\n", "ends in ':' in quotes"},
      {"name: t\nspouts: [{id: in, address: a.txt}]", "t.yaml:2:28: expected an address"},
      {"name: t\nspouts: [{id: in, outputFields: [word]}]", "a spout with no command reads"},
      {bolt + "streams: [{from: in, to: b, grouping: ALL}]", "such as {type: SHUFFLE}"},
      {bolt + "streams: [{from: in, to: b, grouping: {type: FIELDS, args: [w]}}]",
       "t.yaml:3:9: bolt \"b\": stream \"default\" of source \"in\" has no field \"w\""},
      {bolt + "sinks: [{id: out}]\nstreams: [{from: b, to: out}]", "give it outputFields"},
      {endless, "a config may hold 10000 values"},
      {start + "bolts: [{id: in, command: [cat]}]", "the id \"in\" is taken"},
      {start + "bolts: [{id: b, command: cat}]", "t.yaml:3:26: expected a list"},
      {start + "bolts: [{id: b, command: [cat], parallelism: 0}]", "a whole number from 1"},
      {start + "bolts: [{id: b, className: com.example.Count}]", "runs no Java class"},
      {start + "sinks: [{id: out}]", "no stream goes to sink \"out\""},
      {start + "sinks: [{id: out, key: k}]\nstreams: [{from: in, to: out}]", "no field \"k\""},
      {bolt + "streams: [{from: x, to: b}]", "t.yaml:4:18: there is no spout or bolt \"x\""},
      {bolt + "streams: [{from: in, to: b}]", "\"grouping\" is missing"},
      {bolt + "streams: [{from: in, to: b, grouping: {type: CUSTOM}}]", "is none of: SHUFFLE"},
      {bolt + "streams: [{from: in, to: b, grouping: {type: all}}]\ndelivery: exactly-once",
       "declare it stateless"},
  };
  for (const auto& [text, saying] : cases) EXPECT_THAT(refusal(text), HasSubstr(saying));
}

}  // namespace
}  // namespace tine::storm
