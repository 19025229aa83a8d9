#include "word_count.hpp"

namespace tine::test {
namespace {

class Mismatch : public WordCountCluster {
 protected:
  void run_once() {
    feed(300);
    catch_up({"a", "b"});
  }
};

TEST_F(Mismatch, OtherFlagsMakeAnotherBuildAndAnotherJobCannotJoin) {
  job = {"relay", "--source", "bids=" + topic.address(), "--sink", "large=stdout:"};
  Node& first = start("a");
  start("b");
  const auto expect_difference = [&](const Words& flags, const std::string& named) {
    Node& other = start("c", flags);
    EXPECT_THAT(other.err(), testing::HasSubstr("the job runs with another " + named + ";"));
    EXPECT_THAT(first.roles().standbys, testing::IsEmpty());
    other.end(SIGTERM);
  };
  expect_difference({"--param", "least=1"}, "--param");
  expect_difference({"--on-error", "skip"}, "--on-error");
  job.back() = "large=file:" + (scratch / "out").string();
  expect_difference({}, "--sink");
  job = {"spend", "--source", "bids=" + topic.address()};
  expect_failure(run(command("c")), {R"(runs the job "relay", not "spend")"});
  EXPECT_TRUE(first.running());
}

TEST_F(Mismatch, APlanThatLacksAStateIsRefused) {
  const auto plan = [&](const std::string& name) {
    job = {"test-job", "--param",    "job=" + name, "--source", "in=" + topic.address(),
           "--sink",   "out=stdout:"};
  };
  plan("rows");
  catch_up({"a", "b"});
  plan("texts");
  expect_failure(run(command("a")), {R"(state "seen" is gone)"});
}

TEST_F(Mismatch, AWipedZooKeeperIsToldByADiskOrByTheSnapshots) {
  run_once();
  const PrivateZooKeeper empty;
  zookeeper = empty.address();
  expect_failure(run(command("a")), {"ZooKeeper was wiped", scratch / "a"});
  expect_failure(run(command("new")), {"ZooKeeper was wiped", scratch / "shared"});
}

TEST_F(Mismatch, AMissingLogTopicIsRefused) {
  run_once();
  const PrivateBroker empty;
  log_broker = empty.address();
  expect_failure(run(command("a")), {"tine-log-word-count-", empty.address()});
}

TEST_F(Mismatch, AMissingSnapshotIsRefusedWhenItIsNeeded) {
  run_once();
  run_once();
  for (const auto& snapshot : snapshots()) std::filesystem::remove_all(snapshot);
  start("a");
  expect_failure(run(command("new")), {"snapshot", "slot-"});
}

TEST_F(Mismatch, AnotherSnapshotDirectoryIsRefused) {
  run_once();
  std::filesystem::rename(scratch / "shared", scratch / "moved");
  expect_failure(run(command("a")), {"is missing", "--snapshots"});
}

TEST_F(Mismatch, EmbeddedAndClusteredDirectoriesAreNotTakenForEachOther) {
  run_once();
  const auto embedded = [&](const std::string& directory) {
    return run({"word-count", "run", "--data", scratch / directory, "--source",
                "sentences=" + topic.address(), "--until-caught-up"});
  };
  expect_failure(embedded("a"), {"cluster"});
  EXPECT_EQ(embedded("own").code, 0);
  expect_failure(run(command("own")), {"cluster"});
}

}  // namespace
}  // namespace tine::test
