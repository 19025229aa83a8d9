// A cluster gives what one process gives, which trident's tests hold against naive models.
#include <fmt/core.h>

#include <random>

#include "cluster.hpp"
#include "life_cycle.hpp"
#include "relocation.hpp"
#include "surge.hpp"

namespace tine::test {
namespace {

namespace fs = std::filesystem;

const Words kSinks{"sliding", "sessions", "pairs", "bursts"};

class EveryOperator : public ClusterTest {
 protected:
  static constexpr int kPartitions = 3;

  EveryOperator() {
    for (int key = 0; key < 100; ++key) {
      append_file(scratch / "labels",
                  fmt::format(R"({{"key":"k{}","label":"l{}"}})", key, key % 7) + "\n");
    }
    job = Words{"every-operator"} + flags("cluster");
  }

  Words flags(const std::string& output) const {
    Words all{"--source", "events=" + topic.address(), "--source",
              "labels=file:" + (scratch / "labels").string()};
    for (const std::string& sink : kSinks) {
      fs::create_directories(scratch / output / sink);
      all = all + Words{"--sink", fmt::format("{}=file:{}", sink,
                                              (scratch / output / sink / "rows.jsonl").string())};
    }
    return all;
  }

  /// Of every slot's file.
  Words output(const std::string& name, const std::string& sink) const {
    Words lines;
    for (const auto& file : fs::directory_iterator(scratch / name / sink)) {
      if (file.path().extension() == ".jsonl") lines = lines + lines_of(read_file(file.path()));
    }
    return sorted(lines);
  }

  /// Up to 1.5 s out of order, so some are late. Returns the last one's address.
  std::string feed(int events) {
    KafkaProducer producer(topic);
    for (const std::int64_t end = fed + events; fed < end; ++fed) {
      const auto key = random() % 150;
      producer.send({.value = fmt::format(R"({{"id":{},"key":"k{}","at":{}}})", fed, key,
                                          20 * fed + random() % 1500),
                     .partition = static_cast<int>(fed % kPartitions)});
    }
    producer.flush();
    return fmt::format("events:{}@{}", (fed - 1) % kPartitions, (fed - 1) / kPartitions);
  }

  KafkaTopic topic{kPartitions};
  std::mt19937 random{7};
  std::int64_t fed = 0;
};

TEST_F(EveryOperator, GivesTheEmbeddedResultsThroughRescalesAndAFailover) {
  for (const char* name : {"a", "b", "c", "d"}) start(name);
  for (const char* wanted : {"4", "1", "3"}) {
    nodes[3].await_commit(feed(3000));
    ASSERT_EQ(nodes[3].tine("rescale", {"--workers", wanted}).code, 0);
  }
  feed(3000);
  nodes[0].end(SIGKILL);
  nodes[3].await_commit(feed(3000));
  for (const int index : {1, 2, 3}) EXPECT_EQ(nodes[index].end(SIGTERM).code, 0);
  catch_up({"b", "c", "d"}, {"--close-windows"});

  output_of(Words{"every-operator", "run", "--data", scratch / "one", "--until-caught-up",
                  "--close-windows"} +
            flags("embedded"));
  for (const std::string& sink : kSinks) {
    EXPECT_GT(output("embedded", sink).size(), 1000U) << sink;
    EXPECT_TRUE(output("cluster", sink) == output("embedded", sink)) << sink;
  }
  for (const char* state : {"counts", "keys-by-count", "by-label", "moved"}) {
    EXPECT_EQ(dump({"b", "c", "d"}, state), dump({"one"}, state)) << state;
  }
  const Words moved = dump({"b", "c", "d"}, "moved");
  EXPECT_THAT(moved, testing::SizeIs(7));
  for (const std::string& sum : moved)
    EXPECT_EQ(number_in(sum, "value"), fed * (fed - 1) / 2) << sum;
}

TEST_F(EveryOperator, GivesTheUninterruptedResultsThroughSavepointsInAndOutOfACluster) {
  const auto embedded = [&](const std::string& directory, const std::string& output) {
    return Words{"every-operator", "run", "--data", scratch / directory} + flags(output);
  };
  const auto save_and_stop = [&](LiveJob& live, const std::string& directory) {
    live.await_commit(feed(3000));
    live.client().set_active(false, kPatiently);
    take_savepoint(live, scratch / directory);
    live.end(SIGTERM);
  };
  LiveJob first(embedded("first", "cluster"));
  save_and_stop(first, "from-one");

  workers = 3;
  for (const char* name : {"a", "b", "c"}) start(name, restoring(scratch / "from-one", "no"));
  nodes[0].await_commit(feed(3000));
  // One that comes back with no disk still has the flag, and needs the savepoint no longer.
  nodes[1].end(SIGTERM);
  fs::remove_all(scratch / "from-one");
  save_and_stop(start("d", restoring(scratch / "from-one", "no")), "from-three");
  for (const int index : {0, 2}) nodes[index].end(SIGTERM);

  feed(3000);
  const Words to_the_end{"--until-caught-up", "--close-windows"};
  output_of(embedded("last", "cluster") + to_the_end + restoring(scratch / "from-three", "no"));
  output_of(embedded("one", "embedded") + to_the_end);
  for (const std::string& sink : kSinks) {
    EXPECT_GT(output("embedded", sink).size(), 1000U) << sink;
    EXPECT_TRUE(output("cluster", sink) == output("embedded", sink)) << sink;
  }
  for (const char* state : {"counts", "keys-by-count", "by-label", "moved"}) {
    EXPECT_THAT(dump({"one"}, state), testing::Not(testing::IsEmpty())) << state;
    EXPECT_EQ(dump({"last"}, state), dump({"one"}, state)) << state;
  }
}

/// An example, then its sinks.
class Examples : public ClusterTest, public testing::WithParamInterface<Words> {};

TEST_P(Examples, PrintWhatTheyPrintEmbedded) {
  Words flags{"--close-windows"};
  for (const auto& entry :
       fs::directory_iterator(fs::path(TINE_SOURCE_DIR) / "examples" / GetParam()[0])) {
    const fs::path& file = entry.path();
    if (file.extension() != ".cpp")
      flags = flags + Words{"--source", file.stem().string() + "=file:" + file.string()};
  }
  for (const std::string& sink : std::span(GetParam()).subspan(1))
    flags = flags + Words{"--sink", sink + "=stdout:"};
  job = {GetParam()[0]};
  const Words alone = lines_of(
      output_of(job + Words{"run", "--data", scratch / "one", "--until-caught-up"} + flags));
  EXPECT_FALSE(alone.empty());
  EXPECT_EQ(catch_up({"a", "b"}, flags), sorted(alone));
}

INSTANTIATE_TEST_SUITE_P(Cluster, Examples,
                         testing::Values(Words{"ohlc-bars", "bars", "late"},
                                         Words{"fraud-velocity", "alerts"},
                                         Words{"ad-attribution", "credits"},
                                         Words{"cdc-revenue", "changes"}));

using LongFiring = ClusterTest;

TEST_F(LongFiring, IsExactThoughAWorkerIsKilledInTheMiddle) {
  const Surge surge(scratch);
  job = Words{"test-job"} + surge.flags();
  start("a");
  Node& doomed = start("b");
  EXPECT_TRUE(eventually([&] { return surge.bytes() > 0; }));
  doomed.end(SIGKILL);
  Node& successor = start("c");
  successor.await_commit(fmt::format("in:0@{}", Surge::kWindows));
  EXPECT_EQ(successor.scan("sizes"), (Totals{{std::to_string(Surge::kWindows), 1}}));
  surge.await_more_than(Surge::kWindows - 1);
  surge.expect_each_id_once();
}

using FanOut = ClusterTest;

TEST_F(FanOut, IsExactAndNeverHalfSeenThoughAWorkerIsKilledInTheMiddle) {
  const Relocation input(scratch);
  job = Words{"cdc-revenue"} + input.flags();
  start("a");
  start("b").await_commit(fmt::format("orders:0@{}", Relocation::kOrders - 1));
  nodes[1].await_commit("customers:0@0");
  input.move_to("south");
  EXPECT_TRUE(eventually([&] { return input.steps_to("south") > 0; }));
  nodes[1].end(SIGKILL);
  Node& successor = start("c");
  Totals seen;
  EXPECT_TRUE(eventually(
      [&] { return (seen = successor.scan("revenue")) != Relocation::all_in("north"); }));
  EXPECT_EQ(seen, Relocation::all_in("south"));
}

using LookUps = ClusterTest;

TEST_F(LookUps, InABackfillSeeRowsThatOtherWorkersRead) {
  constexpr int kRows = 60'000;
  const KafkaTopic table(3);
  const KafkaTopic in(3);
  KafkaProducer rows(table);
  KafkaProducer wanted(in);
  const std::string padding(500, 'x');
  for (int id = 0; id < kRows; ++id) {
    rows.send({.value = row(id, "k", padding), .partition = id % 3});
    if (id >= kRows - 3000) wanted.send({.value = row(id, "k"), .partition = id / 7 % 3});
  }
  rows.flush();
  wanted.flush();
  job = {"test-job",           "--param",  "job=lookups",
         "--memory",           "64M",      "--source",
         "in=" + in.address(), "--source", "table=" + table.address()};
  catch_up({"a", "b"});
  EXPECT_EQ(dump({"a", "b"}, "outcomes"), Words{R"({"key":"found","value":3000})"});
  expect_failure(run({"tine", "dump", "--data", scratch / "a", "outcomes"}), {"--share"});
}

}  // namespace
}  // namespace tine::test
