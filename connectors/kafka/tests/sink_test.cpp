#include <gmock/gmock.h>

#include <array>
#include <fstream>
#include <thread>

#include "reading.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using detail::make_kafka_sink;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(KafkaSink, WritesBatchesWithTheirCursor) {
  const KafkaTopic topic;
  auto options = new_sink_options();
  options.buffer_bytes = 100'000;
  auto sink = make_kafka_sink(topic.address(), options, {});
  EXPECT_EQ(open(*sink), std::nullopt);
  const auto first = rows(1, numbered("v", 0, 20'000));
  const auto second = rows(4, numbered("v", 20'000, 20'003));
  sink->write(std::array<const OutputBatch*, 2>{&first, &second});
  EXPECT_EQ(open(*sink), 4U);
  write(*sink, rows(5, {}));

  EXPECT_EQ(open(*make_kafka_sink(topic.address(), options, {})), 5U);
  EXPECT_EQ(topic.values(), numbered("v", 0, 20'003));
  options.slot = 1;
  EXPECT_EQ(open(*make_kafka_sink(topic.address(), options, {})), std::nullopt);
}

/// Writes `first`, and lets `later` join. Returns whether it did.
bool write_gathering(Sink& sink, const Rows& first, const Rows& later) {
  const std::array<const OutputBatch*, 2> both{&first, &later};
  bool has_joined = false;
  sink.write_gathering(std::span(both).first(1), [&] {
    has_joined = true;
    return std::span(both);
  });
  return has_joined;
}

TEST(KafkaSink, LaterBatchesJoinATransactionThatHasTheirPartitions) {
  const KafkaTopic topic(2);
  const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
  open(*sink);
  EXPECT_TRUE(write_gathering(*sink, {1, {{.value = "a"}}}, {3, {{.value = "b"}}}));
  EXPECT_EQ(open(*sink), 3U);
  EXPECT_FALSE(write_gathering(*sink, rows(4, {"c"}), rows(5, {"left out"})));
  EXPECT_FALSE(write_gathering(*sink, {5, {{.value = noise(300'000)}}}, rows(6, {"left out"})));
  EXPECT_EQ(open(*sink), 5U);
  // Their hashes are even and odd.
  const Rows on_both{6, {{.key = "21", .value = "d"}, {.key = "abc", .value = "e"}}};
  EXPECT_TRUE(write_gathering(*sink, on_both, rows(7, {"f"})));
  EXPECT_EQ(open(*sink), 7U);
  ASSERT_TRUE(eventually([&] { return topic.values().size() >= 7; }));
  EXPECT_THAT(topic.values(),
              testing::UnorderedElementsAre("a", "b", "c", noise(300'000), "d", "e", "f"));
}

TEST(KafkaSink, ARefusedRowInABatchThatJoinedIsNamedAndNothingIsWritten) {
  const KafkaTopic topic({.config = {{"cleanup.policy", "compact"}}});
  const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
  open(*sink);
  auto spoilt = rows(8, numbered("v", 0, 5));
  spoilt.records[3].key.reset();
  try {
    write_gathering(*sink, rows(7, numbered("v", 0, 20)), spoilt);
    ADD_FAILURE() << "the write succeeded";
  } catch (const RowRefused& refused) {
    EXPECT_EQ(refused.txid(), 8U);
    EXPECT_EQ(refused.row(), 3);
  }
  EXPECT_EQ(open(*sink), std::nullopt);
  EXPECT_THAT(topic.values(), IsEmpty());
}

TEST(KafkaSink, ASlowTransactionEndsWithoutTheCursorOfABatchThatJoined) {
  const KafkaTopic topic;
  const Scratch scratch;
  std::ofstream(scratch / "kafka.properties") << "transaction.timeout.ms=6000";
  const auto sink =
      make_kafka_sink(topic.address(), new_sink_options(), {scratch / "kafka.properties"});
  open(*sink);
  auto slow = rows(1, {"a"});
  slow.after_last = [] { std::this_thread::sleep_for(600ms); };
  auto failing = rows(2, {"b"});
  failing.after_last = [] { throw Retry("it is cut short"); };
  EXPECT_THROW(write_gathering(*sink, slow, failing), Retry);
  EXPECT_EQ(open(*sink), 1U);
  EXPECT_THAT(topic.values(), ElementsAre("a"));
}

TEST(KafkaSink, PeekingLeavesAnOpenTransactionAlone) {
  const KafkaTopic topic;
  const auto options = new_sink_options();
  const auto peek = [&] { return make_kafka_sink(topic.address(), options, {})->peek_cursor(); };
  EXPECT_EQ(peek(), std::nullopt);
  const auto writer = make_kafka_sink(topic.address(), options, {});
  open(*writer);
  write(*writer, rows(1, {"a"}));
  auto second = rows(2, {"b"});
  second.after_last = [&] { EXPECT_EQ(peek(), 1U); };
  ASSERT_TRUE(eventually([&] { return peek() == 1U; }));
  write(*writer, second);
  EXPECT_TRUE(eventually([&] { return peek() == 2U; }));
}

TEST(KafkaSink, KeepsTombstonesEmptyValuesHeadersAndTimestamps) {
  const KafkaTopic topic;
  std::vector<KafkaRecord> records = {
      {.key = "k", .value = "v", .headers = {{"a", "1"}, {"a", ""}, {"b", std::nullopt}}},
      {.key = "tombstone"},
      {.key = "", .value = ""},
      {.value = "no key"},
  };
  for (std::int64_t offset = 0; auto& record : records) {
    record.timestamp = Time(1'700'000'000'000ms + Duration(offset));
    record.topic = topic.name();
    record.offset = offset++;
  }
  const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
  open(*sink);
  write(*sink, {1, records});
  ASSERT_TRUE(eventually([&] { return !topic.read().empty(); }));
  EXPECT_EQ(topic.read(), records);
}

TEST(KafkaSink, SpreadsRecordsWithNoKeyOverAllPartitions) {
  const KafkaTopic topic(3);
  const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
  open(*sink);
  for (TxId txid = 1; txid <= 6; ++txid) write(*sink, {txid, {{.value = "v"}}});
  ASSERT_TRUE(eventually([&] { return topic.read().size() == 6; }));
  std::array<int, 3> counts{};
  for (const auto& record : topic.read()) ++counts.at(static_cast<std::size_t>(record.partition));
  EXPECT_THAT(counts, ElementsAre(2, 2, 2));
}

TEST(KafkaSink, PutsKeysWhereJavasProducerDoes) {
  // From org.apache.kafka.common.utils.Utils.murmur2.
  const std::map<std::string, std::int32_t> hashes = {
      {"21", -973932308},
      {"foobar", -790332482},
      {"a-little-bit-long-string", -985981536},
      {"a-little-bit-longer-string", -1486304829},
      {"abc", 479470107},
      {"", 275646681},
  };
  const KafkaTopic topic(11);
  std::vector<KafkaRecord> records;
  for (const auto& [key, hash] : hashes) records.push_back({.key = key, .value = "v"});
  const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
  open(*sink);
  write(*sink, {1, records});
  ASSERT_TRUE(eventually([&] { return topic.read().size() == hashes.size(); }));
  for (const auto& record : topic.read()) {
    EXPECT_EQ(record.partition, (hashes.at(record.key.value()) & 0x7fffffff) % 11);
  }
}

TEST(KafkaSink, ANewWriterShutsOutTheOldOneInMidTransaction) {
  const KafkaTopic topic;
  auto options = new_sink_options();
  options.buffer_bytes = 1;  // Each record reaches the broker before the next is taken.
  const auto zombie = make_kafka_sink(topic.address(), options, {});
  const auto heir = make_kafka_sink(topic.address(), options, {});
  open(*zombie);
  write(*zombie, rows(1, {"one"}));

  auto second = rows(2, {"zombie", "zombie", "zombie"});
  second.after_last = [&] { EXPECT_EQ(open(*heir), 1U); };
  EXPECT_THROW(write(*zombie, second), Retry);
  write(*heir, rows(2, {"two"}));
  EXPECT_EQ(open(*heir), 2U);
  EXPECT_THAT(topic.values(), ElementsAre("one", "two"));
}

TEST(KafkaSink, FindsItsCursorBehindManyAbortedOnes) {
  const KafkaTopic topic;
  auto options = new_sink_options();
  options.buffer_bytes = 1;
  const auto sink = make_kafka_sink(topic.address(), options, {});
  open(*sink);
  write(*sink, rows(1, {"one"}));
  auto doomed = rows(2, {"lost", "lost"});
  doomed.after_last = [] { throw Retry(); };
  for (int attempt = 0; attempt < 10; ++attempt) {
    EXPECT_THROW(write(*sink, doomed), Retry);
    ASSERT_EQ(open(*sink), 1U);
  }
  EXPECT_THAT(topic.values(), ElementsAre("one"));
}

TEST(KafkaSink, ATransactionThatTimesOutLosesNothing) {
  const KafkaTopic topic;
  const Scratch scratch;
  std::ofstream(scratch / "kafka.properties") << "transaction.timeout.ms=9000\n";
  auto options = new_sink_options();
  options.buffer_bytes = 1;
  const auto sink = make_kafka_sink(topic.address(), options, {scratch / "kafka.properties"});
  open(*sink);

  auto slow = rows(1, {"a", "b"});
  slow.after_last = [&] {
    // A record behind the open transaction shows once the broker has aborted it.
    topic.append({"behind"});
    EXPECT_TRUE(eventually([&] { return !topic.values().empty(); }));
  };
  EXPECT_THAT(
      [&] { write(*sink, slow); },
      testing::ThrowsMessage<Retry>(HasSubstr("took longer than transaction.timeout.ms, 9 s")));
  EXPECT_EQ(open(*sink), std::nullopt);
  write(*sink, rows(1, {"a", "b"}));
  EXPECT_EQ(open(*sink), 1U);
  EXPECT_THAT(topic.values(), ElementsAre("behind", "a", "b"));
}

TEST(KafkaSink, NamesTheRowThatTheTopicRefuses) {
  const KafkaTopic topic(
      {.config = {{"cleanup.policy", "compact"}, {"max.message.bytes", "20000"}}});
  const Scratch scratch;
  // Longer than the test may take, so a refusal that waits for it cannot pass.
  std::ofstream(scratch / "kafka.properties") << "transaction.timeout.ms=900000";
  const auto sink =
      make_kafka_sink(topic.address(), new_sink_options(), {scratch / "kafka.properties"});
  const std::vector<std::pair<KafkaRecord, std::string>> cases = {
      {{.value = "no key"}, "a compacted topic needs a key"},
      {{.key = "k", .value = noise(30'000)}, "max.message.bytes"},
      {{.key = "k", .value = "v", .timestamp = Time(4'000'000'000'000ms)}, "timestamp"},
  };
  for (const auto& [bad, cause] : cases) {
    SCOPED_TRACE(cause);
    EXPECT_EQ(open(*sink), std::nullopt);
    const auto sound = rows(7, numbered("v", 0, 20));
    auto spoilt = rows(8, numbered("v", 0, 20));
    spoilt.records[13] = bad;
    try {
      sink->write(std::array<const OutputBatch*, 2>{&sound, &spoilt});
      ADD_FAILURE() << "the write succeeded";
    } catch (const RowRefused& refused) {
      EXPECT_EQ(refused.txid(), 8U);
      EXPECT_EQ(refused.row(), 13);
      EXPECT_THAT(refused.what(), HasSubstr(cause));
    }
  }
  EXPECT_THAT(topic.values(), IsEmpty());
}

TEST(KafkaSink, TakesRecordsOfTheSizeItPromises) {
  for (const std::size_t limit : {10'000U, 5'000'000U}) {
    const KafkaTopic topic({.config = {{"max.message.bytes", std::to_string(limit)}}});
    const auto sink = make_kafka_sink(topic.address(), new_sink_options(), {});
    const std::size_t most = sink->max_record_bytes();
    EXPECT_THAT(most, testing::AllOf(testing::Lt(limit), testing::Gt(limit - 200)));
    open(*sink);
    const Values values = {noise(most - 3), "small", noise(most - 3)};
    write(*sink, rows(1, values));
    EXPECT_EQ(open(*sink), 1U);
    EXPECT_TRUE(topic.values() == values);
  }
}

TEST(KafkaSink, RefusesACursorTopicThatCouldLoseItsCursor) {
  const KafkaTopic topic;
  const std::vector<std::pair<TopicOptions, std::string>> cases = {
      {{.partitions = 2, .config = {{"cleanup.policy", "compact"}}}, "has 2 partitions"},
      {{}, "cleanup.policy=delete"}};
  for (auto [by_hand, cause] : cases) {
    const SinkOptions options = new_sink_options();
    by_hand.name = "tine-cursor-job-out-" + options.job_uuid + "-0";
    const KafkaTopic cursor(by_hand);
    EXPECT_THAT(error_of([&] { open(*make_kafka_sink(topic.address(), options, {})); }),
                HasSubstr(cause));
  }
}

TEST(KafkaSink, NamesAMissingTopic) {
  const auto name = unique_name("missing");
  const auto sink =
      make_kafka_sink("kafka://" + shared_broker() + "/" + name, new_sink_options(), {});
  EXPECT_THAT([&] { sink->open(); },
              testing::ThrowsMessage<Error>(HasSubstr("has no topic '" + name + "'")));
}

TEST(KafkaSink, StopsWaitingWhenCancelled) {
  const KafkaTopic topic;
  bool cancelled = false;
  auto options = new_sink_options();
  options.cancelled = [&] { return cancelled; };
  const auto sink = make_kafka_sink(topic.address(), options, {});
  open(*sink);
  cancelled = true;
  EXPECT_THROW(write(*sink, rows(1, {"v"})), Retry);
  EXPECT_THROW(sink->open(), Retry);
  cancelled = false;
  EXPECT_EQ(open(*sink), std::nullopt);
}

TEST(KafkaSink, SurvivesGivingUpAtAnyMomentOfATransactionsStart) {
  const KafkaTopic topic;
  auto options = new_sink_options();
  // librdkafka adds the partitions a millisecond after the first record.
  for (auto delay = 700us; delay < 1300us; delay += 20us) {
    options.job_uuid = unique_name("uuid");
    const auto sink = make_kafka_sink(topic.address(), options, {});
    open(*sink);
    auto doomed = rows(1, {"lost"});
    doomed.after_last = [&] {
      std::this_thread::sleep_for(delay);
      throw Retry();
    };
    EXPECT_THROW(write(*sink, doomed), Retry);
  }
  EXPECT_THAT(topic.values(), IsEmpty());
}

TEST(KafkaSink, RetriesWhileTheBrokerIsAway) {
  PrivateBroker broker;
  const KafkaTopic topic({.broker = broker.address()});
  auto options = new_sink_options();
  options.buffer_bytes = 1;
  const auto sink = make_kafka_sink(topic.address(), options, {});
  open(*sink);
  write(*sink, rows(1, {"one"}));

  auto interrupted = rows(2, {"two", "three"});
  interrupted.after_last = [&] { broker.stop(); };
  EXPECT_THROW(write(*sink, interrupted), Retry);
  EXPECT_THAT([&] { sink->open(); }, testing::ThrowsMessage<Retry>(HasSubstr(broker.address())));
  EXPECT_EQ(sink->max_record_bytes(), std::numeric_limits<std::size_t>::max());

  broker.start();
  EXPECT_EQ(open(*sink), 1U);
  write(*sink, rows(2, {"two", "three"}));
  EXPECT_EQ(open(*sink), 2U);
  EXPECT_THAT(topic.values(), ElementsAre("one", "two", "three"));
}

}  // namespace
}  // namespace tine::test
