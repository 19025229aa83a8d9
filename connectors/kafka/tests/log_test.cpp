#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <thread>

#include "kafka_testing.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using testing::HasSubstr;
using Frames = std::vector<std::string>;

bool never() { return false; }

Frames scanned(FrameLog& log, TxId from) {
  Frames frames;
  log.scan(from, [&](std::string_view frame) {
    frames.emplace_back(frame);
    return true;
  });
  return frames;
}

/// Does to a list what it does to the log.
struct Model {
  void append(FrameLog& log, TxId txid, const Frames& added) {
    log.append(txid, added);
    for (const std::string& frame : added) frames.emplace_back(txid, frame);
  }
  auto first_from(TxId txid) {
    return std::ranges::find_if(frames, [&](const auto& frame) { return frame.first >= txid; });
  }
  void trim(FrameLog& log, TxId through) {
    log.trim(through);
    frames.erase(frames.begin(), first_from(through + 1));
  }
  void check(FrameLog& log, TxId from) {
    Frames expected;
    for (auto at = first_from(from); at != frames.end(); ++at) expected.push_back(at->second);
    const Frames found = scanned(log, from);
    EXPECT_EQ(found.size(), expected.size()) << "from " << from;
    EXPECT_TRUE(found == expected) << "from " << from;
  }

  std::vector<std::pair<TxId, std::string>> frames;
};

class KafkaLog : public testing::Test {
 protected:
  std::unique_ptr<LogService> connect(const std::string& broker = test::shared_broker(),
                                      const KafkaSettings& settings = {}) const {
    return kafka_log("kafka://" + broker, settings)("a job", uuid);
  }

  /// The log's topic as an operator might make it.
  test::TopicOptions by_hand(test::KafkaProperties changes = {},
                             const std::string& broker = test::shared_broker()) const {
    changes.insert({{"retention.ms", "-1"}, {"flush.messages", "1"}});
    return {.broker = broker, .config = changes, .name = "tine-log-a-job-" + uuid};
  }

  std::string uuid = test::unique_name("uuid");
};

TEST_F(KafkaLog, ScansAndTrimsByTxidThoughFormerOwnersWriteOlderOnes) {
  const auto service = connect();
  service->provide(2);
  const std::array logs{service->open(1, never), connect()->open(1, never)};
  Model model;
  model.check(*logs[0], 1);
  model.trim(*logs[0], 5);
  std::mt19937 random(1);
  for (TxId step = 1; step <= 60; ++step) {
    const TxId txid = step - random() % std::min<TxId>(step, 4);
    model.append(*logs[random() % 2], txid, Frames(1 + random() % 3, std::to_string(step)));
    if (step % 5 == 0) model.check(*logs[0], 1 + random() % (step + 2));
    if (step % 15 == 0) model.trim(*logs[1], step - 8);
  }
  model.append(*logs[0], 61, {"", std::string(kMaxFrameBytes, 'x'), "last"});
  model.check(*logs[0], 1);
  int visited = 0;
  logs[0]->scan(1, [&](std::string_view) { return ++visited < 2; });
  EXPECT_EQ(visited, 2);
  EXPECT_EQ(scanned(*service->open(0, never), 1), Frames{});
  model.trim(*logs[0], 100);
  model.check(*logs[0], 1);
}

TEST_F(KafkaLog, FindsTxidsBehindTrimmedSegmentsAndAfterARestart) {
  test::PrivateBroker broker;
  const auto service = connect(broker.address(), {.connect_timeout = 5s});
  const test::KafkaTopic topic(by_hand({{"segment.bytes", "33554432"}}, broker.address()));
  service->provide(1);
  std::atomic<bool> cancelled = false;
  const auto log = service->open(0, [&] { return cancelled.load(); });
  Model model;
  for (TxId txid = 1; txid <= 24; ++txid) {
    model.append(*log, txid, Frames(2, std::string(kMaxFrameBytes, static_cast<char>(txid))));
  }
  const auto check_all = [&] {
    for (const TxId from : {1, 21, 22, 24, 25, 26}) model.check(*log, from);
  };
  model.check(*log, 2);
  model.trim(*log, 20);
  model.trim(*log, 3);
  check_all();

  broker.stop();
  EXPECT_THROW(log->append(25, Frames{"lost"}), Retry);
  cancelled = true;
  EXPECT_THAT(error_of([&] { scanned(*log, 1); }), HasSubstr("no longer waits"));
  cancelled = false;
  broker.start();
  ASSERT_TRUE(test::eventually([&] { return error_of([&] { service->check(1); }) == "no error"; }));
  check_all();
  model.append(*log, 25, {"after"});
  model.trim(*log, 22);
  check_all();
}

TEST_F(KafkaLog, SeveralProcessesProvideItAtOnce) {
  for (const std::uint32_t slots : {2, 4}) {
    std::vector<std::jthread> processes;
    for (const std::uint32_t wanted : {slots - 1, slots, slots}) {
      processes.emplace_back([&, wanted] { EXPECT_NO_THROW(connect()->provide(wanted)); });
    }
    processes.clear();
    connect()->check(slots);
  }
  EXPECT_THAT(error_of([&] { connect()->check(5); }), HasSubstr("has 4 partitions, not 5"));
}

TEST_F(KafkaLog, RefusesSettingsThatCouldLoseFrames) {
  for (const auto& [name, value] :
       test::KafkaProperties{{"retention.ms", "1000000"},
                             {"retention.bytes", "1000000"},
                             {"cleanup.policy", "compact"},
                             {"unclean.leader.election.enable", "true"},
                             {"flush.messages", "2"},
                             {"max.message.bytes", "1000"},
                             {"message.timestamp.before.max.ms", "1000"},
                             {"message.timestamp.type", "LogAppendTime"}}) {
    uuid = test::unique_name("uuid");
    const test::KafkaTopic topic(by_hand({{name, value}}));
    EXPECT_THAT(error_of([&] { connect()->check(1); }), HasSubstr(name + "=" + value));
  }
}

TEST_F(KafkaLog, ADeletedTopicIsAnError) {
  const test::KafkaTopic topic(by_hand());
  const auto service = connect();
  const auto log = service->open(0, never);
  log->append(1, Frames{"one"});
  const Frames large(40, std::string(kMaxFrameBytes, 'x'));
  log->append(1, large);
  bool removed = false;
  const auto remove_once = [&](std::string_view) {
    if (!std::exchange(removed, true)) topic.remove();
    return true;
  };
  const std::vector<std::function<void()>> calls = {
      [&] { log->scan(1, remove_once); }, [&] { log->append(2, Frames{"two"}); },
      [&] { log->append(2, Frames{"two"}); }, [&] { log->trim(1); }, [&] { service->check(1); }};
  for (const auto& call : calls) {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(
                          HasSubstr(topic.name() + "' at " + topic.broker() + ", is gone")));
  }
  service->provide(1);
  EXPECT_THAT(error_of([&] { log->append(2, Frames{"two"}); }), HasSubstr("recreated"));
}

TEST_F(KafkaLog, DropsAResentFrameAndRefusesAForeignRecord) {
  const test::KafkaTopic topic(by_hand());
  const auto log = connect()->open(0, never);
  log->append(1, Frames{"a", "b"});
  test::KafkaProducer other(topic);
  for (const auto& record : topic.read()) {
    other.send({.key = record.key, .value = record.value, .timestamp = record.timestamp});
  }
  other.flush();
  log->append(2, Frames{"c"});
  EXPECT_EQ(scanned(*log, 1), (Frames{"a", "b", "c"}));
  topic.append({"foreign"});
  EXPECT_THAT(error_of([&] { scanned(*log, 1); }), HasSubstr("not a frame"));
}

TEST_F(KafkaLog, RefusesAWrongAddress) {
  for (const std::string address :
       {"", "127.0.0.1:1", "kafka://", "kafka://127.0.0.1", "kafka://127.0.0.1:1/topic"}) {
    EXPECT_THAT(error_of([&] { kafka_log(address, {}); }), HasSubstr("is not kafka://HOST:PORT"));
  }
  EXPECT_THAT(error_of([&] { kafka_log("kafka://me:secret@127.0.0.1:1", {}); }),
              testing::Not(HasSubstr("secret")));
}

}  // namespace
}  // namespace tine::detail
