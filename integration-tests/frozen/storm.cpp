// A program that follows the first release's user docs, and the headers that they point to. If it
// no longer compiles or passes, a change has broken the API.
#include <tine/storm.hpp>

#include "sales.hpp"

namespace frozen {

namespace storm = tine::storm;

/// Passes its input on, with the number of times that it has seen it.
struct Tally : storm::Bolt {
  void prepare(storm::Task& task, storm::Collector&) override {
    EXPECT_EQ(task.tasks_of(task.component()).at(task.index()), task.id());
    EXPECT_EQ(task.config().at("own").as_int() + task.config().at("shared").as_int(), 3);
    seen = task.state<Text, Int>("seen");
  }
  void execute(const storm::Tuple& input, storm::Collector& out) override {
    if (input.is_tick()) return;
    const Text& word = input["value"].as_string();
    const Int before = seen.get(word).value_or(0);
    seen.erase(word);
    seen.put(word, before + 1);
    const tine::Entry<Text, Int> row = seen.entries().at(0);
    out.emit(input, {row.key, row.value});
    out.emit(std::span(&input, 1), {input[0]}, storm::To{.stream = "words", .task = std::nullopt});
    out.emit({input.component() + " " + input.stream() + " " + input.fields().at(0)},
             {.stream = "notes"});
    input.values().empty() || input.task() < 1 ? out.fail(input) : out.ack(input);
  }
  void cleanup() override {}

  storm::State<Text, Int> seen;
};

struct Forward : storm::Bolt {
  explicit Forward(Int given) : mark(given) {}
  void execute(const storm::Tuple& input, storm::Collector& out) override {
    out.emit(input, {mark});
    out.ack(input);
  }

  Int mark;
};

TEST(Frozen, Bolts) {
  EXPECT_THROW(Tally().seen.get("not assigned"), tine::Error);
  tine::TestDriver job([](tine::Topology& topology) {
    storm::TopologyBuilder builder(storm::Options{.delivery = storm::Delivery::exactly_once,
                                                  .max_spout_pending = 10,
                                                  .message_timeout = 60s,
                                                  .subprocess_timeout = 60s,
                                                  .config = {{"shared", 1}}});
    builder.set_source("words", storm::Fields{"value"});
    builder.set_stream("numbers", numbers(topology).map([](Int n) { return storm::Values{n}; }),
                       {"n"});
    storm::Declarer tally = builder.set_bolt<Tally>("tally");
    tally.emits({"word", "times"}).emits("words", {"word"}).emits("notes", {"note"});
    tally.tasks(2).config("own", 2).tick_every(1h).keeps<Text, Int>("seen");
    tally.fields_grouping(storm::StreamId("words", Text(storm::kDefaultStream)), {"value"});

    std::vector<Text> names;
    const auto forward = [&] {
      names.push_back("forward-" + std::to_string(names.size()));
      return builder.set_bolt<Forward>(names.back(), std::ssize(names)).emits({"mark"}).tasks(2);
    };
    const storm::CustomGrouping last = [](const storm::Tuple&, std::size_t tasks) {
      return std::vector{tasks - 1};
    };
    forward().shuffle_grouping("numbers");
    forward().local_or_shuffle_grouping("numbers");
    forward().partial_key_grouping("numbers", {"n"});
    forward().all_grouping("numbers");
    forward().global_grouping("numbers");
    forward().custom_grouping("numbers", last);
    builder.build(topology);

    const auto write = [&](const Text& sink, const storm::StreamId& from) {
      builder.stream(from).map(&storm::Tuple::json).sink(sink, tine::text());
    };
    write("tallies", "tally");
    write("notes", {"tally", "notes"});
    for (const Text& name : names) write(name, name);
  });
  job.push("words", "cat");
  job.push("words", "cat");
  push_numbers(job, {1});
  EXPECT_THAT((job.table<Text, Int>("seen")), ElementsAre(Pair("cat", 2)));
  EXPECT_EQ(job.sink("tallies").at(1), R"({"word":"cat","times":2})");
  EXPECT_EQ(job.sink("notes").at(0), R"({"note":"words default value"})");
  for (Int at = 0; at < 6; ++at) {
    EXPECT_EQ(job.sink("forward-" + std::to_string(at)),
              std::vector(at == 3 ? 2 : 1, R"({"mark":)" + std::to_string(at + 1) + "}"));
  }
}

struct Once : storm::Spout {
  void open(storm::Task& task, storm::SpoutCollector&) override {
    target = task.tasks_of("end").at(0);
  }
  void activate() override {}
  void next_tuple(storm::SpoutCollector& out) override {
    if (!std::exchange(sent, true)) {
      EXPECT_THAT(out.emit({1}, "id", {.task = target}), ElementsAre(target));
    }
  }
  void ack(const storm::Value& id) override { EXPECT_EQ(id.as_string(), "id"); }
  void fail(const storm::Value&) override { sent = false; }
  void deactivate() override {}
  void close() override {}

  storm::TaskId target = 0;
  bool sent = false;
};

TEST(Frozen, Spouts) {
  for (const auto delivery : {storm::Delivery::at_most_once, storm::Delivery::at_least_once}) {
    tine::TestDriver job([&](tine::Topology& topology) {
      storm::TopologyBuilder builder({.delivery = delivery});
      builder.set_spout<Once>("once").emits({"n"});
      builder.set_bolt<Forward>("end", Int{9}).emits({"mark"}).executors(1).direct_grouping("once");
      builder.build(topology);
      builder.stream("end").map(&storm::Tuple::json).sink("out", tine::text());
    });
    job.commit();
    EXPECT_THAT(job.sink("out"), ElementsAre(R"({"mark":9})"));
  }
}

TEST(Frozen, ShellComponents) {
  const auto build = [](tine::Topology& topology) {
    const storm::Shell missing{.command = {"no-such-program"}, .directory = "/", .stateless = true};
    storm::TopologyBuilder builder;
    builder.set_shell_spout("spout", missing).emits({"n"});
    builder.set_shell_bolt("bolt", missing).shuffle_grouping("spout");
    builder.build(topology);
  };
  EXPECT_THAT([&] { tine::TestDriver{build}.commit(); },
              testing::ThrowsMessage<tine::Error>(HasSubstr("no-such-program")));
}

TEST(Frozen, TupleValues) {
  using storm::Value;
  const Value value = Value::List{
      nullptr, true, 1, 1.5, "a", Text("b"), std::string_view("c"), Value::Map{{"k", 2U}}};
  EXPECT_EQ(value.json(), R"([null,true,1,1.5,"a","b","c",{"k":2}])");
  EXPECT_TRUE(Value::parse(value.json()) == value);
  const Value::List& list = value.as_list();
  EXPECT_TRUE(list[0].is_null() && list[1].as_bool() && list[3].as_double() == 1.5);
  const Value::Variant& held = list[7].as_map().at("k").variant();
  EXPECT_EQ(std::get<Int>(held), 2);
}

}  // namespace frozen
