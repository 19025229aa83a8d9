#include <fmt/core.h>

#include <fstream>

#include "certificates.hpp"
#include "word_count.hpp"

namespace tine::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;

using Cluster = WordCountCluster;

/// Changes bytes all over the first half of each table file, whose size stays the same.
void damage_tables(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() != ".sst" || entry.file_size() < 10'000) continue;
    std::fstream bytes(entry.path());
    for (std::streamoff at = 9; at < static_cast<std::streamoff>(entry.file_size() / 2);
         at += 500) {
      const int was = bytes.seekg(at).get();
      bytes.seekp(at).put(static_cast<char>(was + 1));
    }
  }
}

TEST_F(Cluster, EndsInEveryProcessOnceCaughtUp) {
  feed(30'000);
  workers = 3;
  catch_up({"a", "b", "c"});
  Words expected;
  for (const auto& [word, count] : model)
    expected.push_back(fmt::format(R"({{"key":"{}","value":{}}})", word, count));
  EXPECT_TRUE(dump({"a", "b", "c"}, "counts") == sorted(expected));
  EXPECT_LT(dump({"a"}, "counts").size(), expected.size() / 2);
}

TEST_F(Cluster, AnEndedRunLeavesEveryDiskCompleteEvenIfItReadNothing) {
  feed(300);
  catch_up({"a", "b"});
  feed(300);
  catch_up({"c", "d"});
  catch_up({"a", "b"});
  EXPECT_THAT(dump({"a", "b"}, "counts"), SizeIs(model.size()));
}

TEST_F(Cluster, EndsInAStandbyToo) {
  const std::string gate = scratch / "gate";
  append_file(scratch / "input", row(1, "a", "wait:" + gate) + "\n");
  job = {"test-job",
         "--param",
         "job=rows",
         "--source",
         "in=file:" + (scratch / "input").string(),
         "--sink",
         "out=stdout:",
         "--until-caught-up"};
  for (const char* name : {"a", "b", "c"}) start(name);
  nodes[2].await("stands by");
  append_file(gate, "");
  for (Node& node : nodes) EXPECT_EQ(node.wait().code, 0) << node.err();
}

TEST_F(Cluster, AnswersEachKindOfQueryInEveryProcess) {
  feed(970);
  for (const char* name : {"a", "b", "c"}) start(name);
  EXPECT_THAT(nodes[0].roles().standbys, ElementsAre(nodes[2].peer));
  for (Node& node : nodes) {
    expect_exact(node);
    detail::QueryClient& client = node.client();
    EXPECT_THAT(
        client.get("counts", {"every", "none", "some-1", "some-2", "only-the-sentence-7"}, {}).rows,
        ElementsAre("970", "null", "10", "10", "1"));
    EXPECT_THAT(client.scan("counts", {.prefix = "some-9"}, {}).rows, SizeIs(8));
    EXPECT_THAT(client.top("counts", 2, "", {}).rows,
                ElementsAre(HasSubstr("every"), HasSubstr("some-0")));
    EXPECT_THAT(client.call("words", "every some-3 some-4 none", 100, {}).rows, ElementsAre("990"));
    expect_failure(node.tine("query", {"nothing", "key"}), {"has no state"});
  }
}

TEST_F(Cluster, SaysWhatItWaitsFor) {
  Node& alone = start("a");
  alone.await("waits for 1 more process");
  expect_failure(alone.tine("query", {"counts", "every", "--timeout", "200ms"}),
                 {"has not formed"});
  EXPECT_EQ(alone.end(SIGTERM).code, 0);
}

TEST_F(Cluster, AStandbyTakesOverFromTheCoordinatorWithItsOwnCopy) {
  start("a");
  start("b");
  feed(2 * kMany);
  expect_exact(nodes[0]);
  start("c").await("has every slot's state");
  EXPECT_THAT(nodes[2].err(), HasSubstr("copying slot"));
  feed(2 * kMany);
  expect_exact(nodes[2]);
  ASSERT_TRUE(eventually([&] {
    return nodes[2].client().status({}).rows.at(0).find(R"("batches_behind":0)") !=
           std::string::npos;
  }));
  const std::size_t said = nodes[2].err().size();
  feed(3000);
  at(nodes[2].roles().coordinator).end(SIGKILL);
  feed(3000);
  expect_exact(nodes[1]);
  EXPECT_THAT(nodes[2].err().substr(said),
              testing::AllOf(HasSubstr("works slot"), Not(HasSubstr("restoring"))));
  EXPECT_EQ(nodes[2].roles().coordinator, nodes[1].peer);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(scratch / "c/standby"); }));
}

TEST_F(Cluster, AStandbyStartsOverWithACopyThatWasHalfDeleted) {
  start("a");
  start("b");
  feed(3000);
  expect_exact(nodes[0]);
  start("c").await("has every slot's state");
  nodes[2].end(SIGTERM);
  for (const char* slot : {"0", "1"})
    std::filesystem::remove(scratch / "c/standby" / slot / "WORKER");
  nodes[1].end(SIGTERM);
  expect_exact(start("c"));
}

TEST_F(Cluster, APortThatRefusesConnectionsNeedNotWaitForItsSession) {
  for (const char* name : {"a", "b", "c", "d"}) start(name);
  feed(3000);
  expect_exact(nodes[3]);
  for (const int standby : {2, 3}) nodes[standby].await("has every slot's state");
  for (const int killed : {1, 0}) {
    nodes[killed].end(SIGKILL);
    feed(3000);
    expect_exact(nodes[3]);
    EXPECT_THAT(nodes[0].err() + nodes[2].err() + nodes[3].err(),
                HasSubstr("at " + nodes[killed].peer + " has died"));
  }
}

TEST_F(Cluster, AnEmptyDiskReplaysTheWholeLogBeforeTheFirstSnapshot) {
  start("a");
  start("b");
  feed(3000);
  expect_exact(nodes[0]);
  for (Node& node : nodes) node.end(SIGKILL);
  start("new-a");
  expect_exact(start("new-b"));
}

TEST_F(Cluster, AProcessThatComesBackUsesItsOwnDisk) {
  start("a");
  start("b");
  feed(kMany);
  expect_exact(nodes[0]);
  nodes[1].end(SIGKILL);
  feed(3000);
  Node& again = start("b");
  expect_exact(again);
  // While it stands by for a moment, it may begin a copy of the other slot.
  const std::string said = again.err();
  const std::string_view works = "works slot ";
  ASSERT_THAT(said, HasSubstr(works));
  const char slot = said[said.find(works) + works.size()];
  EXPECT_THAT(said, Not(HasSubstr(fmt::format("restoring slot {}", slot))));
}

TEST_F(Cluster, AProcessThatWasPausedFindsItselfReplacedAndStandsBy) {
  for (const char* name : {"a", "b", "c"}) start(name);
  feed(3000);
  expect_exact(nodes[0]);
  nodes[0].signal(SIGSTOP);
  feed(3000);
  expect_exact(nodes[1]);
  nodes[0].signal(SIGCONT);
  EXPECT_THAT(nodes[0].client().get("counts", {"every"}, {.timeout = std::chrono::minutes(1)}).rows,
              ElementsAre("6000"));
  EXPECT_THAT(nodes[0].roles().standbys, ElementsAre(nodes[0].peer));
}

TEST_F(Cluster, KeepsTwoSnapshotsOfEachSlotAndFallsBackOnTheOlder) {
  for (int run = 0; run < 4; ++run) {
    feed(3000);
    catch_up({"a", "b"});
  }
  start("a");
  start("b");
  ASSERT_TRUE(eventually([&] { return snapshots().size() == 4; }));
  for (Node& node : nodes) node.end(SIGTERM);

  const auto txid = [](const std::filesystem::path& snapshot) {
    return std::stoll(snapshot.string().substr(snapshot.string().rfind('-') + 1));
  };
  std::filesystem::remove(std::ranges::max(snapshots(), {}, txid) / "SNAPSHOT");
  Node& first = start("new-a");
  Node& second = start("new-b");
  expect_exact(second);
  EXPECT_THAT(first.err() + second.err(), HasSubstr("trying the one before"));
}

TEST_F(Cluster, ReadsANewPartitionInWhicheverWorkerGetsIt) {
  start("a");
  start("b");
  feed(30);
  expect_exact(nodes[0]);
  topic.grow_to(kPartitions + 2);
  for (const int partition : {kPartitions, kPartitions + 1}) {
    topic.append({"late"}, partition);
    nodes[0].await_commit(fmt::format("sentences:{}@0", partition));
  }
  model["late"] = 2;
  expect_exact(nodes[1]);
}

TEST_F(Cluster, RescalesBothWaysWhileItRuns) {
  for (const char* name : {"a", "b", "c", "d", "e"}) start(name);
  for (const int wanted : {5, 1, 3}) {
    feed(30'000);
    const Outcome rescaled = nodes[4].tine("rescale", {"--workers", std::to_string(wanted)});
    ASSERT_EQ(rescaled.code, 0) << rescaled.err;
    EXPECT_THAT(nodes[0].roles().slots, SizeIs(wanted));
    expect_exact(nodes[3]);
  }
  expect_failure(nodes[0].tine("rescale", {"--workers", "6"}), {"needs 6 processes"});
  expect_failure(nodes[0].tine("rescale", {"--workers", "129"}), {"128 shards"});
}

TEST_F(Cluster, ARescaleReplacesASnapshotWithSilentDamage) {
  feed(30'000);
  catch_up({"a", "b"});
  damage_tables(scratch / "shared");
  for (const char* name : {"a", "b", "c"}) start(name);
  feed(300);
  expect_exact(nodes[0]);
  ASSERT_EQ(nodes[0].tine("rescale", {"--workers", "3"}).code, 0);
  expect_exact(nodes[2]);
  EXPECT_THAT(nodes[0].err(), HasSubstr("whole new copy"));
}

TEST_F(Cluster, AProcessWithADamagedDiskExitsAloneAndMendsItWhenStartedAgain) {
  feed(30'000);
  catch_up({"a", "b"});
  start("a");
  // With both slots free, it might be given the one that its disk does not hold.
  start("b").await("works slot");
  nodes[0].await("works slot");
  nodes[1].end(SIGKILL);
  damage_tables(scratch / "b");
  start("b");
  feed(30'000);
  expect_failure(nodes[2].wait(), {"damaged", "start the worker again"});
  expect_exact(start("b"));
  EXPECT_TRUE(nodes[0].running());
}

TEST_F(Cluster, SkipsMoreBadRecordsThanAMessageHolds) {
  constexpr int kRows = 330;
  std::string rows;
  for (int id = 0; id < kRows; ++id) rows += row(id, "a", id % 10 == 0 ? "fine" : "rant") + "\n";
  append_file(scratch / "input", rows);
  job = {"test-job",
         "--param",
         "job=rows",
         "--source",
         "in=file:" + (scratch / "input").string(),
         "--sink",
         "out=stdout:",
         "--on-error",
         "skip"};
  EXPECT_THAT(catch_up({"a", "b"}), SizeIs(kRows / 10));
}

TEST_F(Cluster, RunsWithMutualTlsAndZooKeeperCredentials) {
  Authority authority;
  const Authority::Issued issued = authority.issue();
  const Words tls{"--tls-cert", issued.certificate, "--tls-key",
                  issued.key,   "--tls-ca",         issued.authority};
  append_file(scratch / "credentials", "tine:secret\n");
  const Words credentials{"--cluster-credentials", scratch / "credentials"};
  feed(300);
  start("a", tls + credentials);
  const Node& node = start("b", tls + credentials);
  const Outcome counted =
      node.tine("call", tls + Words{"words", "every some-1 some-2 some-3", "--after",
                                    "sentences:0@99", "--after", "sentences:1@99", "--after",
                                    "sentences:2@99", "--timeout", "1m"});
  EXPECT_THAT(counted.out, HasSubstr("[312]")) << counted.err;
  expect_failure(node.tine("query", {"counts", "every"}), {"TLS"});
  expect_failure(run(command("c", tls)), {"credentials"});
}

}  // namespace
}  // namespace tine::test
