#include "life_cycle.hpp"

#include <fmt/core.h>

#include "cluster.hpp"

namespace tine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class LifeCycle : public ClusterTest {
 protected:
  LifeCycle() { write_to("file:" + (scratch / "out.jsonl").string()); }

  void write_to(const std::string& out) {
    job = {"test-job",           "--param", "job=rows",  "--source",
           "in=" + in.address(), "--sink",  "out=" + out};
  }
  Words embedded(const std::string& directory) const {
    return Words{job[0], "run", "--data", scratch / directory, "--until-caught-up"} +
           Words(job.begin() + 1, job.end());
  }

  /// Returns the last row's address.
  std::string feed(int rows, std::size_t bytes = 0) {
    Words values;
    for (const auto end = fed.size() + rows; fed.size() < end; fed.push_back(values.back())) {
      values.push_back(
          row(std::ssize(fed), fmt::format("k{}", fed.size() % 50), std::string(bytes, 'x')));
    }
    in.append(values);
    return fmt::format("in:0@{}", fed.size() - 1);
  }

  Words written() const {
    return sorted(lines_of(read_file(scratch / "out.jsonl")) +
                  lines_of(read_file(scratch / "out.1.jsonl")));
  }

  void kill_all() {
    for (Node& node : nodes) node.signal(SIGKILL);
    nodes.clear();
  }

  KafkaTopic in;
  Words fed;
  const std::string savepoint = scratch / "saved";
};

TEST_F(LifeCycle, ASavepointHoldsEverySlotsUndeliveredOutput) {
  for (const char* name : {"a", "b"}) start(name);
  nodes[0].await_commit(feed(100));
  ASSERT_TRUE(eventually([&] { return written() == sorted(fed); }));
  {
    const FileOutage first(scratch / "out.jsonl");
    const FileOutage second(scratch / "out.1.jsonl");
    // More than a worker sends in one reply.
    nodes[0].await_commit(feed(300, 10'000));
    EXPECT_GE(number_in(take_savepoint(nodes[1], savepoint), "undelivered"), 300);
    kill_all();
  }
  feed(100);
  workers = 1;
  path = unique_zookeeper_path();
  catch_up({"c"}, restoring(savepoint, "no"));
  EXPECT_TRUE(written() == sorted(fed));
}

TEST_F(LifeCycle, AStandbyCanHoldTheJobForASavepointThatRepeatsNothing) {
  const KafkaTopic out;
  write_to(out.address());
  const std::string first = feed(100);
  Node& asked = start("a", {"--inactive"});
  start("b");
  Node& standby = start("c");
  const auto expect_unread = [&](const std::string& record) {
    const detail::ReadOptions briefly{.after = {record}, .timeout = std::chrono::seconds(1)};
    EXPECT_THAT(error_of([&] { asked.client().describe(briefly); }), HasSubstr("timed out"));
  };
  EXPECT_THAT(asked.roles().standbys, testing::ElementsAre(standby.peer));
  expect_unread(first);
  asked.client().set_active(true, kPatiently);
  asked.await_commit(first);
  take_savepoint(asked, scratch / "early");
  asked.await_commit(feed(100));

  const TxId txid = standby.client().set_active(false, kPatiently).txid;
  expect_unread(feed(100));
  asked.client().rescale(3, kPatiently);
  EXPECT_EQ(number_in(take_savepoint(standby, savepoint), "txid"), txid);
  kill_all();

  expect_failure(run(embedded("one") + restoring(scratch / "early", "no")), {"would write again"});
  output_of(embedded("one") + restoring(savepoint, "no"));
  EXPECT_TRUE(eventually([&] { return out.values().size() >= fed.size(); }));
  EXPECT_EQ(sorted(out.values()), sorted(fed));
}

TEST_F(LifeCycle, CheckWritesNothingAndDisturbsNobody) {
  const Words check = as_check(command("unused"));
  EXPECT_THAT(output_of(check), HasSubstr("from txid 0\n"));
  EXPECT_TRUE(fs::is_empty(scratch.path()));

  for (const char* name : {"a", "b"}) start(name);
  nodes[0].await_commit(feed(100));
  EXPECT_THAT(output_of(check), HasSubstr("and take over from the job that is running"));
  output_of(as_check(command("a", {"--on-error", "skip"})));
  const Words rows = std::exchange(job, {"test-job", "--param", "job=bank", "--source", job[4]});
  expect_failure(run(as_check(command("unused"))), {"\"seen\""});
  job = rows;
  nodes[0].await_commit(feed(100));
  for (Node& node : nodes) EXPECT_THAT(node.err(), testing::Not(HasSubstr("has left")));
  EXPECT_FALSE(fs::exists(scratch / "unused"));

  fs::rename(scratch / "shared", scratch / "moved");
  expect_failure(run(check), {"--snapshots"});
  path = unique_zookeeper_path();
  expect_failure(run(as_check(command("a"))), {"whose ledger is not in ZooKeeper"});
  write_to(in.address() + "-missing");
  expect_failure(run(as_check(command("unused"))), {"sink \"out\"", "has no topic"});
}

}  // namespace
}  // namespace tine::test
