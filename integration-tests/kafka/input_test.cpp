#include <fmt/core.h>

#include <random>

#include "feeder.hpp"
#include "job_test.hpp"
#include "kafka_testing.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

using KafkaInput = JobTest;

TEST_F(KafkaInput, FromAMissingTopicSaysSo) {
  const KafkaTopic topic;
  topic.append({"a"});
  expect_failure(run(word_count(topic.address() + "-typo")), {topic.name() + "-typo", "create"});
  catch_up(word_count(topic.address()));
  EXPECT_EQ(dump("counts"), (Totals{{"a", 1}}));
}

TEST_F(KafkaInput, FromABrokerThatGoesAwayIsWaitedForButNotAtStart) {
  PrivateBroker broker;
  const KafkaTopic topic({.broker = broker.address()});
  topic.append({"a b"});
  LiveJob job(word_count(topic.address()));
  job.await_commit("sentences:0@0");

  broker.stop();
  const Words late{"word-count",     "run",      "--data",
                   scratch / "late", "--source", "sentences=" + topic.address()};
  expect_failure(run(late), {broker.address(), "check the address"});
  EXPECT_THAT(job.client().get("counts", {"a"}, {}).rows, ElementsAre("1"));
  job.await("lag unknown");
  const auto status_has = [&](const char* text) {
    return job.tine("status", {"--json"}).out.find(text) != std::string::npos;
  };
  EXPECT_TRUE(eventually([&] { return status_has(R"("next_offset":1,"lag":null)"); }));

  broker.start();
  topic.append({"a"});
  job.await_commit("sentences:0@1");
  EXPECT_TRUE(eventually([&] { return status_has(R"("next_offset":2,"lag":0)"); }));
  EXPECT_EQ(job.end(SIGTERM).code, 0);
  EXPECT_EQ(dump("counts"), (Totals{{"a", 2}, {"b", 1}}));
}

TEST_F(KafkaInput, WithABadRecordNamesItsPlaceAndTheOperator) {
  const KafkaTopic topic(2);
  topic.append({row(0, "a"), row(1, "a"), row(2, "a", "throw")}, 1);
  const Outcome stopped = run(rows_job(topic.address(), "stdout:") + Words{"--until-caught-up"});
  expect_failure(stopped, {topic.name(), "partition 1", "offset 2", "map (test_job.cpp:"});
  output_of(offered_command(stopped));
  EXPECT_EQ(dump("seen"), (Totals{{"a", 2}}));
  EXPECT_EQ(topic.group_offset("tine-test-job", 1), 3);
}

TEST_F(KafkaInput, StartsWhereTheFirstRunWasToldTo) {
  const KafkaTopic topic;
  topic.append({"old"});
  // The start is saved although this run reads nothing, and is killed.
  LiveJob(word_count(topic.address()) + Words{"--start", "latest"}).end(SIGKILL);
  topic.append({"missed"});
  catch_up(word_count(topic.address()) + Words{"--start", "latest"});
  topic.append({"new"});
  expect_failure(run(word_count(topic.address()) + Words{"--start", "earliest"}),
                 {"first run had --start latest"});
  catch_up(word_count(topic.address()));
  EXPECT_EQ(dump("counts"), (Totals{{"missed", 1}, {"new", 1}}));
}

TEST_F(KafkaInput, StartsAtATimeOrAGroupsOffset) {
  const KafkaTopic topic({.config = {{"retention.ms", "-1"}}});
  KafkaProducer producer(topic);
  producer.send({.value = "a", .timestamp = Time(1min)});
  producer.send({.value = "b", .timestamp = Time(2min)});
  producer.send({.value = "c", .timestamp = Time(3min)});
  producer.flush();
  catch_up(word_count(topic.address()) + Words{"--start", "time:1970-01-01T00:02:00Z"});
  EXPECT_EQ(dump("counts"), (Totals{{"b", 1}, {"c", 1}}));

  data = scratch / "by-group";
  const std::string group = unique_name("group");
  topic.commit_group_offset(group, 2);
  catch_up(word_count(topic.address()) + Words{"--start", "group:" + group});
  EXPECT_EQ(dump("counts"), (Totals{{"c", 1}}));
}

TEST_F(KafkaInput, ThatIsLostStopsTheJobUntilTheLossIsAccepted) {
  const KafkaTopic topic;
  const Words command = word_count(topic.address()) + Words{"--until-caught-up"};
  topic.append({"read"});
  output_of(command);
  topic.append({"lost", "lost", "kept"});
  topic.delete_before(3);
  const Outcome expired = run(command);
  expect_failure(expired, {topic.name(), "offsets 1 to 2", "--accept-loss sentences"});
  EXPECT_EQ(dump("counts"), (Totals{{"read", 1}}));
  output_of(offered_command(expired));
  EXPECT_EQ(dump("counts"), (Totals{{"read", 1}, {"kept", 1}}));

  output_of(command);
  topic.recreate();
  topic.append(std::vector<std::string>(6, "other"));
  // The flag is still there, as in a unit file.
  const Outcome replaced = run(offered_command(expired));
  expect_failure(replaced, {"recreated", "--accept-loss sentences@2"});
  output_of(offered_command(replaced));
  EXPECT_EQ(dump("counts"), (Totals{{"read", 1}, {"kept", 1}, {"other", 6}}));
  EXPECT_THAT(describe().interventions,
              ElementsAre(HasSubstr("sentences"), HasSubstr("sentences")));
}

TEST_F(KafkaInput, FromNewPartitionsIsReadFromTheirStart) {
  KafkaTopic topic;
  topic.append({"old"});
  const Words command = word_count(topic.address()) + Words{"--start", "latest"};
  LiveJob job(command);
  topic.grow_to(2);
  topic.append({"live", "live"}, 1);
  job.await_commit("sentences:1@1");
  EXPECT_EQ(job.end(SIGTERM).code, 0);

  topic.grow_to(3);
  topic.append({"meanwhile"}, 2);
  catch_up(command);
  EXPECT_EQ(dump("counts"), (Totals{{"live", 2}, {"meanwhile", 1}}));
}

TEST_F(KafkaInput, IsNotIdleWhileItsBrokerIsFrozen) {
  const PrivateBroker broker;
  const KafkaTopic topic({.broker = broker.address()});
  KafkaProducer producer(topic);
  const auto send = [&](std::int64_t time) {
    producer.send({.value = row(time, "k")});
    producer.flush();
  };
  const std::string counts = scratch / "counts";
  const std::string control = scratch / "control";
  LiveJob job(test_job("idle", topic.address()) +
              Words{"--source", "control=" + input({}), "--sink", "in-counts=file:" + counts,
                    "--sink", "control-counts=file:" + control});
  send(0);
  job.await_commit("in:0@0");

  // The other source shows how long the window would have lasted.
  broker.signal(SIGSTOP);
  input({row(0, "k")});
  EXPECT_TRUE(eventually([&] { return read_file(control) == "control 1\n"; }));
  EXPECT_EQ(read_file(counts), "");
  broker.signal(SIGCONT);
  send(9000);
  EXPECT_TRUE(eventually([&] { return !read_file(counts).empty(); }));
  EXPECT_EQ(read_file(counts), "in 2\n");
}

TEST_F(KafkaInput, LooksUpEveryOlderRowOfATableThatIsNeverQuiet) {
  constexpr int kRows = 60'000;
  const KafkaTopic table(2);
  const KafkaTopic in;
  KafkaProducer producer(table);
  const std::string padding(500, 'x');
  for (int id = 0; id < kRows; ++id) producer.send({.value = row(id, "k", padding)});
  producer.flush();
  Words backlog;
  for (int id = kRows - 3000; id < kRows; ++id) backlog.push_back(row(id, "k"));
  in.append(backlog);

  const Feeder busy(table, 2, 10, [](std::int64_t number) { return row(number % kRows, "k"); });
  LiveJob job(test_job("lookups", in.address()) +
              Words{"--source", "table=" + table.address(), "--memory", "64M"});
  job.await_commit("in:0@2999");
  KafkaProducer live(in);
  for (int id = kRows; id < kRows + 20; ++id) {
    producer.send({.value = row(id, "k")});
    producer.flush();
    live.send({.value = row(id, "k")});
    live.flush();
  }
  job.await_commit("in:0@3019");
  EXPECT_EQ(job.end(SIGTERM).code, 0);
  EXPECT_EQ(dump("outcomes"), (Totals{{"found", 3020}}));
}

TEST_F(KafkaInput, From200PartitionsFitsTheMemoryBudget) {
  constexpr int kPartitions = 200;
  constexpr int kEach = 2000;
  const KafkaTopic topic(kPartitions);
  KafkaProducer producer(topic);
  // Three times the budget, which compresses to about a third.
  std::mt19937_64 random(1);
  const std::string padding(700, 'x');
  for (int partition = 0; partition < kPartitions; ++partition) {
    for (int id = 0; id < kEach; ++id) {
      std::string text = padding;
      while (text.size() < 1000) text += std::to_string(random());
      producer.send({.value = row(id, "k", text), .partition = partition});
    }
  }
  producer.flush();

  LiveJob job(test_job("shapes", topic.address()) + Words{"--memory", "128M", "--threads", "2"});
  for (int partition = 0; partition < kPartitions; ++partition) {
    job.await_commit(fmt::format("in:{}@{}", partition, kEach - 1));
  }
  EXPECT_THAT(job.client().get("total", {}, {}).rows,
              ElementsAre(std::to_string(kPartitions * (kEach * (kEach - 1) / 2))));
  if (kMemoryIsTrue) {
    EXPECT_LT(job.peak_resident_bytes(), (128U << 20) * 6 / 5);
  }
}

}  // namespace
}  // namespace tine::test
