// On three brokers. Each test ends with all of them up.
#include <gmock/gmock.h>

#include <fstream>
#include <future>

#include "reading.hpp"
#include "tine/detail/recent_log.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

using detail::make_kafka_sink;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;

Values warnings() {
  Values all;
  for (const auto& problem : detail::recent_problems()) all.push_back(problem.message);
  return all;
}

class ReplicatedKafka : public testing::Test {
 protected:
  static void SetUpTestSuite() { brokers.emplace("kafka", 3); }
  static void TearDownTestSuite() { brokers.reset(); }

  static TopicOptions replicated(int partitions) {
    return {.partitions = partitions,
            .broker = brokers->address(),
            .config = {{"min.insync.replicas", "2"}},
            .replicas = 3};
  }
  static TopicFacts facts_of(const std::string& topic) {
    TopicFacts facts;
    EXPECT_TRUE(
        eventually([&] { return (facts = topic_facts(brokers->address())[topic]).replicas > 0; }));
    return facts;
  }
  static void await_sync(const std::string& topic) {
    ASSERT_TRUE(eventually([&] { return facts_of(topic).in_sync == 3; }));
  }
  /// Writes as the engine does: again after each Retry, unless it has landed.
  static void deliver(Sink& sink, const Rows& batch) {
    for (bool is_open = true;; is_open = false) {
      try {
        if (is_open || sink.open() < batch.txid()) write(sink, batch);
        return;
      } catch (const Retry&) {
        continue;
      }
    }
  }

  static inline std::optional<ServerGroup> brokers;
};

TEST_F(ReplicatedKafka, ReadingAndWritingGoOnWhileEachBrokerInTurnIsFrozen) {
  const Scratch scratch;
  // Longer than the test may take, so that no timeout can come to the rescue.
  std::ofstream(scratch / "patient") << "socket.timeout.ms=300000\ntransaction.timeout.ms=900000";
  const detail::KafkaSettings patient{scratch / "patient", std::chrono::hours(1)};
  for (int frozen = 1; frozen <= 3; ++frozen) {
    SCOPED_TRACE(frozen);
    const KafkaTopic topic(replicated(3));
    const auto sink = make_kafka_sink(topic.address(), new_sink_options(), patient);
    const auto service =
        detail::kafka_log("kafka://" + brokers->address(), patient)("job", unique_name("uuid"));
    service->provide(3);
    std::vector<std::unique_ptr<detail::FrameLog>> logs;
    for (std::uint32_t slot = 0; slot < 3; ++slot)
      logs.push_back(service->open(slot, [] { return false; }));
    Reading reading(topic.address(), {.settings = patient});
    const auto send = [&](TxId txid) {
      std::vector<KafkaRecord> records;
      for (const std::string& key : numbered("k", 0, 30))
        records.push_back({.key = key, .value = "v"});
      deliver(*sink, {txid, records});
      for (const auto& log : logs) {
        while (error_of([&] { log->append(txid, Values{"frame"}); }) != "no error") continue;
      }
    };
    open(*sink);
    send(1);
    ASSERT_TRUE(reading.until_count(30));
    const std::vector<int> leaders = facts_of(topic.name()).leaders;
    const int led = static_cast<int>(std::ranges::find(leaders, frozen) - leaders.begin());
    PartitionReader& reader = *reading.readers.at({topic.name(), led});

    brokers->signal(SIGSTOP, frozen);
    EXPECT_TRUE(reading.until([&] { return !reader.knows_lag(); }));
    EXPECT_THAT(warnings(),
                Contains(AllOf(HasSubstr(brokers->address_of(frozen)),
                               HasSubstr(topic.name() + "' partition " + std::to_string(led)))));
    send(2);
    EXPECT_TRUE(reading.until([&] { return reading.count >= 60 && reader.knows_lag(); }));
    brokers->signal(SIGCONT, frozen);
    await_sync(topic.name());
    send(3);
    ASSERT_TRUE(reading.until_count(90));
    EXPECT_EQ(topic.values().size(), 90U);
  }
}

TEST_F(ReplicatedKafka, TheCursorIsAsSafeAsTheOutputOrAWarningSaysSo) {
  const KafkaTopic topic(replicated(1));
  SinkOptions options = new_sink_options();
  const auto cursor = [&] { return "tine-cursor-job-out-" + options.job_uuid + "-0"; };
  open(*make_kafka_sink(topic.address(), options, {}));
  EXPECT_EQ(facts_of(cursor()).replicas, 3);
  EXPECT_EQ(setting_of(brokers->address(), cursor(), "min.insync.replicas"), "2");

  options = new_sink_options();
  const KafkaTopic lone(
      {.broker = brokers->address(), .config = {{"cleanup.policy", "compact"}}, .name = cursor()});
  open(*make_kafka_sink(topic.address(), options, {}));
  EXPECT_THAT(warnings(), Contains(HasSubstr(cursor() + "', has 1")));
}

TEST_F(ReplicatedKafka, TheDeltaLogGetsThreeReplicasThoughABrokerIsDown) {
  brokers->stop(3);
  detail::kafka_log("kafka://" + brokers->address_of(1), {})("job", "first-day")->provide(2);
  EXPECT_EQ(facts_of("tine-log-job-first-day").replicas, 3);
  brokers->start(3);
  await_sync("tine-log-job-first-day");
}

TEST_F(ReplicatedKafka, OneBrokerStoppedAndAnotherKilledIsNoLoss) {
  const KafkaTopic topic(replicated(3));
  Reading reading(topic.address());
  for (int round = 0; round < 2; ++round) {
    const int stopped = 1 + round;
    const int killed = 2 + round;
    brokers->stop(stopped);
    for (int partition = 0; partition < 3; ++partition)
      topic.append(numbered("v", 0, 100), partition);
    ASSERT_TRUE(reading.until_count(600 * round + 300));
    brokers->signal(SIGKILL, killed);
    auto restart = std::async(std::launch::async, [&] {
      brokers->start(stopped);
      brokers->start(killed);
      await_sync(topic.name());
      for (int partition = 0; partition < 3; ++partition)
        topic.append(numbered("v", 0, 100), partition);
    });
    ASSERT_TRUE(reading.until_count(600 * round + 600));
    restart.get();
  }
  EXPECT_EQ(reading.count, 1200U);
}

}  // namespace
}  // namespace tine::test
