#include <gmock/gmock.h>

#include <random>

#include <fstream>
#include "reading.hpp"
#include "scratch.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

TEST(KafkaSource, KeepsNullAndEmptyApartWithHeadersAndTimestamps) {
  // With many partitions records are copied out, and with one they are views.
  for (const int partitions : {1, 12}) {
    const KafkaTopic topic(partitions);
    const std::vector<KafkaRecord> sent = {
        {.key = "k", .value = "v", .headers = {{"a", "1"}, {"a", ""}, {"b", std::nullopt}}},
        {.key = "", .value = ""},
        {.key = "tombstone", .headers = {{"c", std::string("\0\xff", 2)}}},
        {.value = "no key"},
        {},
    };
    std::vector<KafkaRecord> expected;
    KafkaProducer producer(topic);
    for (auto record : sent) {
      record.topic = topic.name();
      record.offset = std::ssize(expected);
      record.timestamp = Time(1'700'000'000'000ms + Duration(record.offset));
      producer.send({record.key, record.value, 0, record.headers, record.timestamp});
      expected.push_back(record);
    }
    producer.flush();

    Reading reading(topic.address());
    ASSERT_TRUE(reading.catch_up());
    EXPECT_EQ(reading.records, expected);
  }
}

TEST(KafkaSource, ReadsEveryCompressionCodec) {
  const KafkaTopic topic;
  int sent = 0;
  for (const char* codec : {"none", "gzip", "snappy", "lz4", "zstd"}) {
    KafkaProducer producer(topic, {{"compression.codec", codec}});
    for (const auto& value : numbered("record ", sent, sent + 500)) producer.send({.value = value});
    producer.flush();
    sent += 500;
  }
  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());
  EXPECT_EQ(reading.values(), numbered("record ", 0, sent));
}

TEST(KafkaSource, ReadsRecordsLargerThanItsBudget) {
  const KafkaTopic topic({.config = {{"max.message.bytes", "20000000"}}});
  std::mt19937 random(1);
  std::string large(6'000'000, ' ');
  for (char& c : large) c = static_cast<char>(random());
  const Values values = {"before", large, large, "between", large};
  topic.append(values);

  Reading reading(topic.address(), {.prefetch_bytes = 4 << 20});
  ASSERT_TRUE(reading.catch_up());
  EXPECT_TRUE(reading.values() == values);

  const Scratch scratch;
  std::ofstream(scratch / "small") << "receive.message.max.bytes=5000000";
  EXPECT_THAT(
      [&] {
        return Reading(topic.address(),
                       {.prefetch_bytes = 4 << 20, .settings = {scratch / "small"}})
            .catch_up();
      },
      testing::ThrowsMessage<Error>(testing::HasSubstr("a reply from Kafka is too large")));
}

TEST(KafkaSource, ReadsALargeZstdRecordOrNamesTheLimit) {
  const KafkaTopic topic({.config = {{"max.message.bytes", "100000000"}}});
  std::string large;
  for (int number = 0; large.size() < 90'000'000; ++number)
    large += std::string(90, 'x') + std::to_string(number);
  KafkaProducer producer(topic, {{"compression.codec", "zstd"}});
  producer.send({.value = large});
  producer.flush();
  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());
  EXPECT_TRUE(reading.values() == Values{large});

  const Scratch scratch;
  std::ofstream(scratch / "small") << "receive.message.max.bytes=80000000";
  EXPECT_THAT(
      [&] { return Reading(topic.address(), {.settings = {scratch / "small"}}).catch_up(); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("receive.message.max.bytes")));
}

TEST(KafkaSource, PassesMarkersAndAbortedRecordsAndStopsAtAnOpenTransaction) {
  const KafkaTopic topic;
  KafkaProducer producer(topic, {{"transactional.id", unique_name("writer")}});
  const auto transaction = [&](const Values& values) {
    producer.begin();
    for (const auto& value : values) producer.send({.value = value});
    producer.flush();
  };
  transaction({"a", "b"});  // offsets 0 and 1, marker 2
  producer.commit();
  transaction(numbered("aborted", 0, 50'000));  // marker 50,003
  producer.abort();
  transaction({"open"});

  Reading reading(topic.address());
  ASSERT_TRUE(reading.catch_up());
  EXPECT_THAT(reading.values(), ElementsAre("a", "b"));
  EXPECT_EQ(reading.positions().begin()->second.offset, 50'004);

  producer.commit();
  ASSERT_TRUE(reading.until([&] { return reading.positions().begin()->second.offset == 50'006; }));
  EXPECT_THAT(reading.values(), ElementsAre("a", "b", "open"));

  Reading again(topic.address(), {.from = reading.positions()});
  ASSERT_TRUE(again.catch_up());
  EXPECT_EQ(again.count, 0U);
}

TEST(KafkaSource, ReadsOnAfterItsLastRecordWasCompactedAway) {
  const KafkaTopic topic({.config = {{"cleanup.policy", "compact"},
                                     {"segment.ms", "1000"},
                                     {"min.cleanable.dirty.ratio", "0"}}});
  KafkaProducer producer(topic);
  const auto send = [&](const char* key, const char* value, Duration at) {
    producer.send({.key = key, .value = value, .timestamp = Time(1'700'000'000'000ms + at)});
    producer.flush();
  };
  send("a", "a1", 0s);
  send("b", "b1", 0s);
  const auto saved = read_through(topic);
  send("b", "b2", 0s);
  send("b", "b3", 0s);
  send("c", "in the next segment", 1h);
  ASSERT_TRUE(eventually([&] { return topic.values().size() == 3; }));

  Reading reading(topic.address(), {.from = saved});
  ASSERT_TRUE(reading.catch_up());
  EXPECT_THAT(reading.values(), ElementsAre("b3", "in the next segment"));
}

TEST(KafkaSource, ReplaysFromAnyPositionItGave) {
  const KafkaTopic topic;
  topic.append(numbered("v", 0, 30'000));
  Reading reading(topic.address());
  const Partition partition{topic.name(), 0};
  std::mt19937 random(7);
  while (reading.count < 30'000) {
    const auto committed = reading.positions().at(partition);
    const std::size_t kept = reading.count;
    ASSERT_TRUE(reading.until_count(std::min<std::size_t>(kept + 1 + random() % 3000, 30'000)));
    if (random() % 2 == 0) continue;
    reading.records.resize(reading.count = kept);
    reading.readers[partition].reset();
    reading.readers[partition] = reading.source->open(partition, committed, 0);
  }
  EXPECT_EQ(reading.values(), numbered("v", 0, 30'000));
}

TEST(KafkaSource, WakesTheEngineForARecordAfterALongSilence) {
  const KafkaTopic topic(2);
  Reading reading(topic.address());
  int rounds = 0;
  ASSERT_TRUE(reading.until([&] { return ++rounds > 30; }));
  for (const std::size_t sent : {1U, 2U}) {
    std::size_t wakes = 0;
    ASSERT_TRUE(reading.until([&] { return std::exchange(wakes, reading.wakes()) == wakes; }));
    topic.append({"late"}, 1);
    EXPECT_TRUE(eventually([&] { return reading.wakes() > wakes; }));
    ASSERT_TRUE(reading.until_count(sent));
  }
  topic.append(numbered("burst", 0, 100'000), 0);
  ASSERT_TRUE(reading.until_count(100'002));
  auto expected = numbered("burst", 0, 100'000);
  expected.insert(expected.begin(), 2, "late");
  EXPECT_EQ(reading.values(), expected);
}

TEST(KafkaSource, LosesNoRecordThatArrivesInTheMiddleOfARead) {
  const KafkaTopic topic;
  Reading reading(topic.address());
  int rounds = 0;
  ASSERT_TRUE(reading.until([&] { return ++rounds > 20; }));

  const auto sent = numbered("v", 0, 2000);
  const std::jthread writer([&] {
    KafkaProducer producer(topic);
    for (const auto& value : sent) {
      producer.send({.value = value});
      producer.flush();
    }
  });
  auto& reader = *reading.readers.begin()->second;
  Values values;
  ASSERT_TRUE(eventually([&] {
    for (int spin = 0; spin < 100'000 && values.size() < sent.size(); ++spin) {
      for (const auto& record : reader.read(100)) values.emplace_back(record.value.value());
    }
    return reader.position().offset == std::ssize(sent);
  }));
  EXPECT_EQ(values, sent);
}

TEST(KafkaSource, FindsNewPartitionsAndNewMatchingTopics) {
  const auto stem = unique_name("logs");
  KafkaTopic first({.name = stem + "-1"});
  const KafkaTopic other({.name = stem + "-1-old"});
  first.append({"first"});
  other.append({"does not match"});
  Reading reading("kafka://" + shared_broker() + "/^" + stem + "-[0-9]+");
  ASSERT_TRUE(reading.catch_up());

  first.grow_to(2);
  first.append({"new partition"}, 1);
  const KafkaTopic second({.name = stem + "-2"});
  second.append({"new topic"});
  ASSERT_TRUE(reading.until_count(3));
  EXPECT_THAT(reading.values(), UnorderedElementsAre("first", "new partition", "new topic"));
  EXPECT_EQ(reading.readers.size(), 3U);
}

TEST(KafkaSource, ReadsSeveralTopics) {
  const KafkaTopic one;
  const KafkaTopic two;
  one.append({"1"});
  two.append({"2"});
  Reading reading(one.address() + "," + two.name(), {.threads = 2});
  ASSERT_TRUE(reading.catch_up());
  EXPECT_THAT(reading.values(), UnorderedElementsAre("1", "2"));
}

TEST(KafkaSource, StartsWhereItIsTold) {
  const KafkaTopic topic(2);
  KafkaProducer producer(topic);
  const Time noon(1'700'000'000'000ms);
  for (int i = 0; i < 5; ++i) {
    producer.send({.value = "v", .partition = 0, .timestamp = noon + i * 1s});
  }
  producer.send({.value = "v", .partition = 1, .timestamp = noon});
  producer.flush();
  topic.delete_before(1);
  const auto group = unique_name("group");
  topic.commit_group_offset(group, 4);

  const auto offsets = [&](const Start& start) {
    std::vector<std::int64_t> found;
    for (const auto& [partition, position] :
         Reading(topic.address(), {.start = start}).positions()) {
      found.push_back(position.offset);
    }
    return found;
  };
  EXPECT_THAT(offsets({Start::Kind::earliest}), ElementsAre(1, 0));
  EXPECT_THAT(offsets({Start::Kind::latest}), ElementsAre(5, 1));
  EXPECT_THAT(offsets({.kind = Start::Kind::time, .time = noon + 2500ms}), ElementsAre(3, 1));
  EXPECT_THAT(offsets({.kind = Start::Kind::group, .group = group}), ElementsAre(4, 0));
  EXPECT_THAT(error_of([&] { offsets({.kind = Start::Kind::group, .group = "misspelt"}); }),
              HasSubstr("consumer group 'misspelt' has no offsets"));
}

TEST(KafkaSource, MirrorsCommittedOffsetsWhileRunningAndAtTheEnd) {
  const KafkaTopic topic;
  topic.append(numbered("v", 0, 3));
  std::string group;
  {
    Reading reading(topic.address());
    group = "tine-" + reading.job;
    ASSERT_TRUE(reading.until_count(3));
    reading.source->committed(reading.positions());
    EXPECT_TRUE(eventually([&] { return topic.group_offset(group) == 3; }));
    topic.append({"more"});
    ASSERT_TRUE(reading.until_count(4));
    reading.source->committed(reading.positions());
  }
  EXPECT_EQ(topic.group_offset(group), 4);
}

TEST(KafkaSource, NamesAMissingTopicAndDoesNotCreateIt) {
  const auto name = unique_name("missing");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(error_of([&] { Reading("kafka://" + shared_broker() + "/" + name); }),
                HasSubstr("has no topic '" + name + "'; create it"));
  }
}

}  // namespace
}  // namespace tine::test
