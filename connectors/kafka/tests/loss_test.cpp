#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>

#include <fstream>

#include "feed.hpp"
#include "reading.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// What a job reads once its operator has accepted the loss.
Values after_recovery(const KafkaTopic& topic, Positions positions) {
  const auto source = detail::make_kafka_source(topic.address(), {.job = "job"}, {});
  for (auto& [partition, position] : positions) position = source->recover(partition, position);
  Reading reading(topic.address(), {.from = positions});
  EXPECT_TRUE(reading.catch_up());
  return reading.values();
}

/// As 0.1 or an old librdkafka saves them, so that only the last record can show a change.
Positions without_topic_ids(Positions positions) {
  for (auto& [partition, position] : positions) {
    auto identity = detail::kafka::from_token(position.token);
    identity.topic = {};
    position.token = to_token(identity);
  }
  return positions;
}

TEST(KafkaLoss, RetentionPastTheOffsetNamesTheRange) {
  const KafkaTopic topic;
  topic.append(numbered("v", 0, 10));
  const auto saved = read_through(topic);
  topic.append(numbered("v", 10, 20));
  topic.delete_before(17);

  EXPECT_THAT(Reading(topic.address(), {.from = saved}).loss(),
              AllOf(HasSubstr(topic.name()), HasSubstr("partition 0 lost offsets 10 to 16")));
  EXPECT_EQ(after_recovery(topic, saved), numbered("v", 17, 20));
}

TEST(KafkaLoss, RetentionOfOnlyWhatWasReadIsNoLoss) {
  const KafkaTopic topic;
  topic.append(numbered("v", 0, 10));
  const auto saved = read_through(topic);
  topic.append({"next"});
  EXPECT_THAT(after_recovery(topic, saved), ElementsAre("next"));
  topic.delete_before(10);

  Reading reading(topic.address(), {.from = saved});
  ASSERT_TRUE(reading.catch_up());
  EXPECT_THAT(reading.values(), ElementsAre("next"));
  EXPECT_THAT(after_recovery(topic, saved), ElementsAre("next"));
}

TEST(KafkaLoss, ARecreatedTopicIsNoticedWhateverItsLength) {
  const KafkaTopic topic;
  topic.append(numbered("old", 0, 10));
  const auto saved = without_topic_ids(read_through(topic));
  for (const int length : {0, 4, 9, 10, 25}) {
    SCOPED_TRACE(length);
    topic.recreate();
    topic.append(numbered("new", 0, length));
    Reading reading(topic.address(), {.from = saved});
    EXPECT_THAT(reading.loss(), HasSubstr("was recreated"));
    EXPECT_EQ(reading.count, 0U);
    EXPECT_EQ(after_recovery(topic, saved), numbered("new", 0, length));
  }
}

// Where the last record was, the new topic has a gap, just as compaction would leave.
TEST(KafkaLoss, ARecreatedTransactionalTopicDoesNotPassForACompactedOne) {
  const KafkaTopic topic;
  topic.append(numbered("old", 0, 10));
  const auto saved = without_topic_ids(read_through(topic));
  topic.recreate();
  KafkaProducer producer(topic, {{"transactional.id", unique_name("writer")}});
  producer.begin();
  for (const auto& value : numbered("new", 0, 9)) producer.send({.value = value});
  producer.commit();  // Its marker takes offset 9.
  ASSERT_TRUE(eventually([&] { return topic.values().size() == 9; }));

  for (const int length : {9, 15}) {
    SCOPED_TRACE(length);
    topic.append(numbered("new", 9, length));
    Reading reading(topic.address(), {.from = saved});
    EXPECT_THAT(reading.loss(), HasSubstr("was recreated"));
    EXPECT_EQ(reading.count, 0U);
    EXPECT_EQ(after_recovery(topic, saved), numbered("new", 0, length));
  }
}

TEST(KafkaLoss, ATopicRecreatedUnderARunningJobGivesNoRecord) {
  const KafkaTopic topic;
  topic.append(numbered("old", 0, 10));
  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());
  topic.recreate();
  topic.append(numbered("new", 0, 25));
  EXPECT_THAT(reading.loss(), HasSubstr("was recreated"));
  EXPECT_EQ(reading.values(), numbered("old", 0, 10));
}

#if RD_KAFKA_VERSION >= 0x020300ff

TEST(KafkaLoss, ATopicsIdShowsThatItWasRecreatedWhereNoRecordCan) {
  for (const std::string_view anchor : {"never read", "expired", "compacted away"}) {
    SCOPED_TRACE(anchor);
    const KafkaTopic topic;
    topic.append(numbered("old", 0, 10));
    const Positions saved =
        anchor == "never read"
            ? Reading(topic.address(), {.start = {Start::Kind::latest}}).positions()
            : read_through(topic);
    topic.remove();
    const bool compacts = anchor == "compacted away";
    const KafkaTopic twin(
        {.config = {{"cleanup.policy", compacts ? "compact" : "delete"}}, .name = topic.name()});
    KafkaProducer producer(twin, {{"transactional.id", unique_name("writer")}});
    for (const Values& part : {numbered("new", 0, 9), numbered("new", 9, 20)}) {
      producer.begin();
      for (const auto& value : part) producer.send({.key = value, .value = value});
      producer.commit();  // The first marker takes offset 9.
    }
    ASSERT_TRUE(eventually([&] { return twin.values().size() == 20; }));
    if (anchor == "expired") twin.delete_before(10);

    EXPECT_THAT([&] { Reading(twin.address(), {.from = saved}); },
                testing::ThrowsMessage<InputLost>(HasSubstr("was recreated")));
    EXPECT_EQ(after_recovery(twin, saved), numbered("new", anchor == "expired" ? 9 : 0, 20));
  }
}

TEST(KafkaLoss, ATopicRecreatedWhileItsQueueIsFullGivesNoRecord) {
  const KafkaTopic topic;
  const Values large(4000, std::string(4000, 'o'));
  topic.append(large);
  Reading reading(topic.address(), {.prefetch_bytes = 4 << 20});
  ASSERT_TRUE(reading.until_count(1));
  topic.recreate();
  topic.append(numbered("new", 0, 5000));
  EXPECT_THAT(reading.loss(), HasSubstr("was recreated"));
  EXPECT_THAT(reading.values(), testing::Each(large.front()));
}

#endif

TEST(KafkaLoss, APositionKeepsItsTopicsIdThroughItsToken) {
  using namespace detail::kafka;
  for (const TopicId id : {TopicId(), TopicId{-1, 7}}) {
    const Identity read = from_token(to_token({"cluster", Anchor{3, 4, 5}, id}));
    EXPECT_EQ(std::tie(read.cluster, read.anchor, read.topic),
              std::tuple("cluster", Anchor{3, 4, 5}, id));
  }
}

TEST(KafkaLoss, AnEndBeforeTheOffsetIsOnlyASuspicionUntilTheLeaderRepeatsIt) {
  using namespace detail::kafka;
  Feed feed(
      {"t", 0}, 10, {.anchor = Anchor{.offset = 9}}, [] { return false; }, false);
  EXPECT_EQ(feed.accept({.err = RD_KAFKA_RESP_ERR__PARTITION_EOF, .offset = 6}),
            Feed::Verdict::suspect);
  EXPECT_EQ(feed.accept({.err = RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE}), Feed::Verdict::suspect);
  EXPECT_FALSE(feed.confirm({0, 6}));
  EXPECT_FALSE(feed.confirm({0, 10}));
  EXPECT_EQ(feed.fetch_offset(), 9);
  EXPECT_THAT([&] { std::ignore = eventually([&] {
                      return feed.confirm({0, 6});
                    }); },
              testing::ThrowsMessage<InputLost>(HasSubstr("it ends at offset 6")));
}

TEST(KafkaLoss, ATopicDeletedUnderARunningJobStopsIt) {
  const KafkaTopic topic;
  topic.append({"v"});
  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());
  topic.remove();
  EXPECT_THAT(reading.loss(), HasSubstr("was deleted"));
}

TEST(KafkaLoss, ABrokerThatIsAwayIsWaitedForButAnotherClusterIsNot) {
  PrivateBroker broker;
  const KafkaTopic topic({.broker = broker.address()});
  topic.append(numbered("v", 0, 5));
  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());

  PartitionReader& reader = *reading.readers.begin()->second;
  EXPECT_TRUE(reader.knows_lag());
  broker.stop();
  ASSERT_TRUE(reading.until([&] { return !reader.knows_lag(); }));
  EXPECT_THAT(error_of([&] { Reading(topic.address(), {.settings = {.connect_timeout = 300ms}}); }),
              AllOf(HasSubstr("no answer from Kafka at " + broker.address()),
                    HasSubstr("Connection refused"), HasSubstr("check the address")));
  broker.start();
  topic.append(numbered("v", 5, 10));
  ASSERT_TRUE(reading.until_count(10));
  EXPECT_EQ(reading.values(), numbered("v", 0, 10));
  ASSERT_TRUE(reading.until([&] { return reader.knows_lag(); }));
  const auto saved = reading.positions();

  broker.stop();
  std::filesystem::remove_all(broker.data_directory());
  broker.start();
  const KafkaTopic twin({.broker = broker.address(), .name = topic.name()});
  twin.append(numbered("other", 0, 20));
  EXPECT_THAT(reading.loss(), AnyOf(HasSubstr("another cluster"), HasSubstr("recreated")));
  EXPECT_EQ(reading.count, 10U);
  EXPECT_THAT(error_of([&] { Reading(twin.address(), {.from = saved}); }),
              HasSubstr("is on another cluster"));
  EXPECT_EQ(after_recovery(twin, saved), numbered("other", 0, 20));
}

TEST(KafkaLoss, ATruncatedLogAndADamagedRecordStopTheJob) {
  PrivateBroker broker;
  const KafkaTopic cut({.broker = broker.address()});
  const KafkaTopic damaged({.broker = broker.address()});
  const auto log_of = [&](const KafkaTopic& topic) {
    return broker.data_directory() / (topic.name() + "-0") / "00000000000000000000.log";
  };
  cut.append(numbered("v", 0, 5));
  const auto kept_bytes = std::filesystem::file_size(log_of(cut));
  cut.append(numbered("v", 5, 10));
  const auto saved = read_through(cut);
  damaged.append({"a sound record"});

  std::fstream(log_of(damaged), std::ios::in | std::ios::out).seekp(-3, std::ios::end).put('!');
  EXPECT_THAT(error_of([&] { std::ignore = Reading(damaged.address()).catch_up(); }),
              AllOf(HasSubstr("cannot be read at offset 0"), HasSubstr("CRC")));

  Reading running(cut.address(), {.from = saved});
  ASSERT_TRUE(running.catch_up());
  broker.stop();
  std::filesystem::resize_file(log_of(cut), kept_bytes);
  broker.start();
  cut.append(numbered("other", 0, 20));
  EXPECT_THAT(running.loss(), HasSubstr("recreated or truncated"));
  EXPECT_EQ(running.count, 0U);
  EXPECT_THAT(Reading(cut.address(), {.from = saved}).loss(), HasSubstr("recreated or truncated"));
}

}  // namespace
}  // namespace tine::test
