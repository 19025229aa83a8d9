// Clusters with policies and quotas.
#include <gmock/gmock.h>

#include <array>
#include <fstream>

#include "own_topics.hpp"
#include "reading.hpp"
#include "tine/detail/recent_log.hpp"
#include "topic_pattern.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

using detail::make_kafka_sink;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ManagedKafka, APolicyGetsOnlyWhatItAllowsAndItsRefusalIsPassedOn) {
  const PrivateBroker broker("create.topic.policy.class.name=ManagedPolicy",
                             "--plugin '" TINE_SOURCE_DIR
                             "/connectors/kafka/testing/ManagedPolicy.java'");
  const KafkaTopic topic({.broker = broker.address()});
  SinkOptions options = new_sink_options();
  const auto sink = make_kafka_sink(topic.address(), options, {});
  open(*sink);
  write(*sink, rows(1, {"a"}));
  EXPECT_EQ(open(*sink), 1U);
  EXPECT_THAT(topic.values(), ElementsAre("a"));

  const auto logs = detail::kafka_log("kafka://" + broker.address(), {});
  logs("job", "uuid")->provide(1);
  logs("job", "uuid")->check(1);
  EXPECT_EQ(setting_of(broker.address(), "tine-log-job-uuid", "flush.messages"), "1");

  const auto refused = testing::ThrowsMessage<Error>(HasSubstr("Ask the platform team first"));
  options.job = "banned";
  EXPECT_THAT([&] { open(*make_kafka_sink(topic.address(), options, {})); }, refused);
  EXPECT_THAT([&] { logs("banned", "uuid")->provide(1); }, refused);
}

TEST(ManagedKafka, ASettingThatAServiceDoesNotListIsNoObjection) {
  using detail::kafka::objection_to_log;
  const KafkaProperties listed{{"cleanup.policy", "delete"},
                               {"retention.ms", "-1"},
                               {"message.timestamp.before.max.ms", "9223372036854"}};
  EXPECT_EQ(objection_to_log(listed, 3), std::nullopt);
  const auto unsynced = [](const char* in_sync) {
    return KafkaProperties{{"flush.messages", "1000"}, {"min.insync.replicas", in_sync}};
  };
  EXPECT_EQ(objection_to_log(unsynced("2"), 3), std::nullopt);
  EXPECT_THAT(objection_to_log(unsynced("1"), 3), testing::Optional(HasSubstr("flush.messages")));
  EXPECT_THAT(objection_to_log(unsynced("2"), 2), testing::Optional(HasSubstr("flush.messages")));
}

TEST(ManagedKafka, AnAclsPrefixCoversEveryTopicOfAPattern) {
  for (const auto& [pattern, prefix] : KafkaProperties{{"^logs-.*", "logs-"},
                                                       {R"(^db\.orders\d+)", "db.orders"},
                                                       {"^logs?-a", "log"},
                                                       {"^a+b", "a"},
                                                       {"^ab{0,2}", "a"},
                                                       {"^eu-(a|b)", "eu-"},
                                                       {"^eu-a|us-b", ""},
                                                       {"^[ab]c", ""}}) {
    EXPECT_EQ(detail::kafka::common_prefix(pattern), prefix) << pattern;
  }
}

bool has_logged(std::string_view text) {
  return std::ranges::any_of(detail::recent_problems(), [&](const auto& problem) {
    return problem.message.find(text) != std::string::npos;
  });
}

TEST(ManagedKafka, UnderAQuotaABatchTakesSeveralTransactionsAndArrivesOnce) {
  const PrivateBroker broker("quota.window.num=2");
  run_script("kafka", "tool kafka-configs.sh --bootstrap-server " + broker.address() +
                          " --alter --entity-type clients --entity-name slow"
                          " --add-config producer_byte_rate=200000");
  const KafkaTopic topic({.broker = broker.address()});
  const Scratch scratch;
  std::ofstream(scratch / "slow") << "client.id=slow\ntransaction.timeout.ms=4000";
  Values values;
  for (unsigned seed = 0; seed < 300; ++seed) values.push_back(noise(10'000, seed));
  const Rows batch = rows(7, values);

  // The first writer is stopped once a part has committed.
  SinkOptions options = new_sink_options();
  bool is_part_written = false;
  options.cancelled = [&] { return is_part_written = is_part_written || !topic.values().empty(); };
  std::string failures;
  const auto deliver = [&](Sink& sink, const Rows& offered) {
    for (int attempt = 0; attempt < 20 && !is_part_written; ++attempt) {
      try {
        if (sink.open() >= offered.txid()) return;
        return write(sink, offered);
      } catch (const Retry& retry) {
        failures += retry.what();
      }
    }
  };
  deliver(*make_kafka_sink(topic.address(), options, {scratch / "slow"}), batch);
  ASSERT_LT(topic.values().size(), values.size());
  options.cancelled = [] { return false; };
  is_part_written = false;
  const auto heir = make_kafka_sink(topic.address(), options, {scratch / "slow"});
  EXPECT_EQ(open(*heir), 6U);
  EXPECT_EQ(heir->begun(), 7U);
  EXPECT_EQ(heir->peek_cursor(), 7U);

  Rows other = batch;
  for (KafkaRecord& record : other.records) record.value = "of an old copy of the job";
  EXPECT_THAT([&] { deliver(*heir, other); }, testing::ThrowsMessage<Error>(HasSubstr("old copy")));

  // As after a savepoint that left out a diverted row.
  Rows renumbered = batch;
  renumbered.first_offset = 1000;
  deliver(*heir, renumbered);
  EXPECT_EQ(open(*heir), 7U);
  EXPECT_TRUE(topic.values() == values);
  EXPECT_THAT(failures, testing::Not(HasSubstr("newer instance")));
  EXPECT_TRUE(has_logged("quota") || failures.find("quota") != std::string::npos) << failures;
}

}  // namespace
}  // namespace tine::test
