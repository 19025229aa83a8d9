#include <gmock/gmock.h>

#include <fstream>

#include "address.hpp"
#include "properties.hpp"
#include "reading.hpp"

namespace tine::test {
namespace {

using detail::kafka::parse_address;
using detail::kafka::Properties;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Properties properties_in(const std::string& text) {
  const Scratch scratch;
  std::ofstream(scratch / "kafka.properties") << text;
  return detail::kafka::read_properties(scratch / "kafka.properties");
}

std::string refusal_of(const std::string& text) {
  return error_of([&] { properties_in(text); });
}

TEST(KafkaAddress, NamesBrokersAndTopicsOrAPattern) {
  const auto named = parse_address("kafka://a:1,[::1]:9092/x,y.z,x");
  EXPECT_EQ(named.brokers, "a:1,[::1]:9092");
  EXPECT_THAT(named.topics, ElementsAre("x", "y.z"));
  EXPECT_EQ(parse_address("kafka://a:1/^x{1,2}").pattern, "^x{1,2}");
}

TEST(KafkaAddress, SaysWhatIsWrong) {
  const std::map<std::string, std::string> causes = {
      {"kafka://a:1", "names no topic"},
      {"kafka://a:1/", "names no topic"},
      {"kafka://a/t", "not HOST:PORT"},
      {"kafka://a:99999/t", "not HOST:PORT"},
      {"kafka://a:1,/t", "not HOST:PORT"},
      {"kafka://a:1/logs-*", "a pattern starts with ^"},
      {"kafka://me:hunter2@a:1/t", "properties file"},
  };
  for (const auto& entry : causes) {
    EXPECT_THAT(error_of([&] { parse_address(entry.first); }),
                AllOf(HasSubstr(entry.second), Not(HasSubstr("hunter2"))));
  }
  const auto broker = "kafka://" + shared_broker();
  EXPECT_THAT(error_of([&] { detail::make_kafka_source(broker + "/^(", {}, {}); }),
              HasSubstr("not a regular expression"));
  EXPECT_THAT(error_of([&] { detail::make_kafka_sink(broker + "/a,b", {}, {}); }),
              HasSubstr("writes to one topic"));
}

TEST(KafkaPropertiesFile, ReadsAsPeopleSaveIt) {
  const Properties expected = {{"client.id", "me"}, {"sasl.password", "a=b #c"}, {"acks", "all"}};
  EXPECT_EQ(properties_in("client.id=me\nsasl.password=a=b #c\nacks=all\n"), expected);
  EXPECT_EQ(properties_in("\xEF\xBB\xBF# note\r\n\r\n Client.ID = me \r\n! note\rsasl.password=a=b "
                          "#c\r\nacks=all"),
            expected);
}

TEST(KafkaPropertiesFile, RefusesWhatWouldBreakAPromise) {
  for (const char* line : {"isolation.level=read_uncommitted", "enable.auto.commit=true", "acks=1",
                           "topic.auto.offset.reset=latest", "check.crcs=false",
                           "transactional.id=x", "queued.min.messages=1"}) {
    EXPECT_THAT(refusal_of(std::string("# note\r\n") + line),
                AllOf(HasSubstr("line 2"), HasSubstr("cannot be set, because")));
  }
}

TEST(KafkaPropertiesFile, RefusesAPartitionerThatScattersAKey) {
  for (const char* line : {"partitioner=random", "topic.partitioner = random"}) {
    EXPECT_THAT(refusal_of(line), AllOf(HasSubstr("line 1"), HasSubstr("must stay in order")));
  }
  EXPECT_EQ(properties_in("partitioner=consistent_random"),
            (Properties{{"partitioner", "consistent_random"}}));
}

TEST(KafkaPropertiesFile, NamesTheLineButNoValue) {
  for (const char* line :
       {"hunter2", "hunter2==", "sasl.pasword=hunter2", "security.protocol=hunter2"}) {
    EXPECT_THAT(refusal_of(line), AllOf(HasSubstr("line 1"), Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT(refusal_of(std::string("\xFF\xFE\x61\0", 4)), HasSubstr("must be UTF-8"));
  EXPECT_THAT(refusal_of(std::string(2 << 20, '#')), HasSubstr("at most 1 MiB"));
  const Scratch scratch;
  EXPECT_THAT(error_of([&] { detail::kafka::read_properties(scratch / "absent"); }),
              HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { detail::kafka::read_properties(scratch.path()); }),
              HasSubstr("Is a directory"));
}

TEST(KafkaPropertiesFile, MayNameTheMirrorGroup) {
  const KafkaTopic topic;
  topic.append({"v"});
  const Scratch scratch;
  const auto group = unique_name("group");
  std::ofstream(scratch / "kafka.properties") << "group.id=" << group;
  Reading reading(topic.address(), {.settings = {scratch / "kafka.properties"}});
  ASSERT_TRUE(reading.catch_up());
  reading.source->committed(reading.positions());
  EXPECT_TRUE(eventually([&] { return topic.group_offset(group) == 1; }));
}

}  // namespace
}  // namespace tine::test
