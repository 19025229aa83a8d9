#include "cluster.hpp"

namespace tine::test {
namespace {

class Upgrade : public ClusterTest {
 protected:
  void become(const std::string& version) {
    job = {"test-job", "--param",    "job=" + version, "--source", "in=" + topic.address(),
           "--sink",   "out=stdout:"};
  }

  void feed(const Words& keys) {
    KafkaProducer producer(topic);
    for (const std::string& key : keys) {
      producer.send({.value = row(fed, key), .partition = fed % 2});
      ++fed;
      ++model[key];
    }
    producer.flush();
  }

  /// Enough keys for a migration to take several batches, and `odd` among them.
  void run_first_version(const std::string& odd) {
    Words keys{odd};
    for (int number = 0; number < 3000; ++number) keys.push_back(std::to_string(number));
    feed(keys);
    become("rows");
    catch_up({"a", "b"});
  }

  Totals seen(const Words& directories) const {
    Totals totals;
    for (const std::string& line : dump(directories, "seen")) {
      EXPECT_TRUE(totals.emplace(string_in(line, "key"), number_in(line, "value")).second) << line;
    }
    return totals;
  }

  KafkaTopic topic{2};
  int fed = 0;
  Totals model;
};

TEST_F(Upgrade, RowsCrossWorkersExactlyOnceThoughOneIsKilledInTheMigration) {
  const std::string gate = scratch / "gate";
  run_first_version("wait:" + gate);
  become("migrated");
  for (const char* name : {"a", "b", "c"}) start(name);
  const auto waits = [](const Node& node) {
    return node.err().find("waiting for /") != std::string::npos;
  };
  ASSERT_TRUE(eventually([&] { return std::ranges::any_of(nodes, waits); }));
  Node& stuck = *std::ranges::find_if(nodes, waits);
  Node& other = &stuck == &nodes[0] ? nodes[1] : nodes[0];
  expect_failure(other.tine("query", {"--timeout", "3s", "seen", "1"}), {"yet to migrate"});
  stuck.end(SIGKILL);
  append_file(gate, "");

  Totals migrated;
  for (const auto& [key, count] : model) migrated[key.substr(key.size() - 1)] += 10 * count;
  model = migrated;
  feed({"1", "2"});
  other.await_commit("in:0@1501");
  other.await_commit("in:1@1500");
  EXPECT_EQ(other.scan("seen"), model);

  // New disks come to the same, and the migration's call can go.
  for (Node& node : nodes) {
    if (node.running()) node.end(SIGTERM);
  }
  become("rows");
  catch_up({"d", "e"});
  EXPECT_EQ(seen({"d", "e"}), model);
}

TEST_F(Upgrade, TheOldJobGoesOnAfterAFailedMigrationOrAnInactiveSuccessor) {
  run_first_version("throw");
  become("migrated");
  for (const Outcome& outcome : run_all({"a", "b"})) {
    expect_failure(outcome, {R"("seen" failed on the key "throw": told to throw)"});
  }
  become("texts");
  for (const char* name : {"a", "b"}) start(name, {"--drop-state", "seen", "--inactive"});
  nodes[0].roles();
  for (Node& node : nodes) node.end(SIGTERM);

  become("rows");
  feed({"1", "new"});
  catch_up({"a", "b"});
  EXPECT_EQ(seen({"a", "b"}), model);

  become("texts");
  catch_up({"a", "b"}, {"--drop-state", "seen"});
  become("rows");
  model.clear();
  feed({"1"});
  catch_up({"a", "b"});
  EXPECT_EQ(seen({"a", "b"}), model);
}

TEST_F(Upgrade, ARemovedSinksOutputIsSoonBehindASnapshot) {
  workers = 1;
  become("rows");
  const std::string out = scratch / "out";
  job.back() = "out=file:" + out;
  feed({"x", "y"});
  Node& first = start("a");
  ASSERT_TRUE(eventually(
      [&] { return std::filesystem::exists(out) && lines_of(read_file(out)).size() == 2; }));
  first.end(SIGTERM);

  become("silent");
  job.resize(job.size() - 2);
  expect_failure(run(command("b")), {R"(output for sink "out" that may not have been delivered)"});
  Node& second = start("a");
  EXPECT_TRUE(eventually([&] {
    return std::ranges::any_of(
        std::filesystem::recursive_directory_iterator(scratch / "shared"),
        [](const auto& entry) { return entry.path().filename().string().starts_with("slot-"); });
  }));
  EXPECT_EQ(second.scan("seen"), model);
}

}  // namespace
}  // namespace tine::test
