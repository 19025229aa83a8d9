// A sink's two producers on a real broker. The linker sends three of librdkafka's calls here.
#include "producer_pair.hpp"

#include <gmock/gmock.h>

#include "reading.hpp"
#include "writing.hpp"

namespace tine::test {
namespace {

/// Only the thread that set them sees these.
struct Interference {
  /// To the partitions, a commit whose markers were dropped is a transaction that is still open.
  bool drops_next_markers = false;
  rd_kafka_t* left_open = nullptr;
  std::vector<rd_kafka_t*> committers;
  /// Runs once, when the next producer has been initialised.
  std::function<void()> after_initialising;
};
thread_local Interference interference;

}  // namespace

rd_kafka_error_t* real_init(rd_kafka_t*, int) asm("__real_rd_kafka_init_transactions");
rd_kafka_error_t* real_begin(rd_kafka_t*) asm("__real_rd_kafka_begin_transaction");
rd_kafka_error_t* real_commit(rd_kafka_t*, int) asm("__real_rd_kafka_commit_transaction");
rd_kafka_error_t* wrapped_init(rd_kafka_t*, int) asm("__wrap_rd_kafka_init_transactions");
rd_kafka_error_t* wrapped_begin(rd_kafka_t*) asm("__wrap_rd_kafka_begin_transaction");
rd_kafka_error_t* wrapped_commit(rd_kafka_t*, int) asm("__wrap_rd_kafka_commit_transaction");

rd_kafka_error_t* wrapped_init(rd_kafka_t* producer, int wait_ms) {
  rd_kafka_error_t* const failure = real_init(producer, wait_ms);
  if (failure == nullptr && interference.after_initialising)
    std::exchange(interference.after_initialising, nullptr)();
  return failure;
}

rd_kafka_error_t* wrapped_begin(rd_kafka_t* producer) {
  if (producer != interference.left_open) return real_begin(producer);
  interference.left_open = nullptr;
  return nullptr;
}

rd_kafka_error_t* wrapped_commit(rd_kafka_t* producer, int wait_ms) {
  const bool drops = std::exchange(interference.drops_next_markers, false);
  if (drops) interference.left_open = producer;
  rd_kafka_error_t* const failure = drops ? nullptr : real_commit(producer, wait_ms);
  if (failure == nullptr) interference.committers.push_back(producer);
  return failure;
}

namespace {

class ProducerPairs : public testing::Test {
 protected:
  ProducerPairs() { interference = {}; }
  ~ProducerPairs() override { interference = {}; }

  std::unique_ptr<Sink> new_sink() const {
    return detail::make_kafka_sink(topic.address(), options, {});
  }

  /// Batch N has the value vN.
  static void write_batches(Sink& sink, int first, int last) {
    for (int txid = first; txid <= last; ++txid)
      write(sink, rows(static_cast<TxId>(txid), numbered("v", txid, txid + 1)));
  }

  /// Which producer made each commit.
  static std::string turns() {
    std::string letters;
    for (const rd_kafka_t* producer : interference.committers)
      letters += producer == interference.committers.front() ? 'a' : 'b';
    return letters;
  }

  KafkaTopic topic;
  SinkOptions options = new_sink_options();
};

TEST_F(ProducerPairs, TakeTurnsOnceMarkersAreSeen) {
  const auto sink = new_sink();
  open(*sink);
  write_batches(*sink, 1, 6);
  EXPECT_EQ(turns(), "aababa");
  EXPECT_EQ(open(*sink), 6U);
  EXPECT_EQ(topic.values(), numbered("v", 1, 7));
}

TEST_F(ProducerPairs, ACommitWithNoMarkerIsCompletedBeforeTheNext) {
  const auto sink = new_sink();
  open(*sink);
  write_batches(*sink, 1, 2);
  interference.drops_next_markers = true;
  write_batches(*sink, 3, 4);
  EXPECT_EQ(turns(), "aabba");
  // This would abort a transaction that was still open.
  EXPECT_EQ(open(*sink), 4U);
  EXPECT_EQ(topic.values(), numbered("v", 1, 5));
}

TEST_F(ProducerPairs, ACommitThatIsLostTakesTheCursorBack) {
  const auto sink = new_sink();
  const auto heir = new_sink();
  open(*sink);
  write_batches(*sink, 1, 2);
  interference.drops_next_markers = true;
  write_batches(*sink, 3, 3);
  auto next = rows(4, {"v4"});
  next.after_last = [&] { EXPECT_EQ(open(*heir), 2U); };
  EXPECT_THROW(write(*sink, next), Retry);
  EXPECT_EQ(topic.values(), numbered("v", 1, 3));
}

TEST_F(ProducerPairs, OfTwoWhoseStartsInterleaveAtMostOneWrites) {
  // One holds the first id and the other the second, whose turn it is or is not.
  for (const int written : {2, 3}) {
    options = new_sink_options();
    const auto slow = new_sink();
    const auto quick = new_sink();
    interference.after_initialising = [&] {
      open(*quick);
      write_batches(*quick, 1, written);
    };
    ASSERT_EQ(open(*slow), static_cast<TxId>(written));
    int writers = 0;
    for (Sink* sink : {slow.get(), quick.get()}) {
      try {
        write_batches(*sink, written + 1, written + 1);
        ++writers;
      } catch (const Retry&) {
        continue;
      }
    }
    EXPECT_LE(writers, 1) << written;
  }
}

TEST_F(ProducerPairs, AgreeOnTheNumberOfPartitions) {
  using namespace detail::kafka;
  const Patience patience = within(std::chrono::seconds(30));
  const KafkaTopic cursors;
  const auto new_producer = [&](const std::string& id) {
    auto producer = std::make_unique<Producer>(
        topic.broker(), Properties{{"transactional.id", cursors.name() + id}},
        Producer::Options{1000, options.cancelled, nullptr, cursors.name(), ""});
    for (const auto& name : {topic.name(), cursors.name()})
      producer->client().partition_count(name, patience);
    return producer;
  };
  ProducerPair pair(new_producer("a"), new_producer("b"), patience);
  topic.grow_to(2);
  pair.recount(topic.name(), patience);
  for (TxId txid = 1; txid <= 4; ++txid) {
    Producer& producer = pair.current();
    producer.begin();
    producer.send_cursor({txid});
    // Its hash is odd.
    producer.send(producer.client().topic(topic.name()), {.key = "abc", .value = "v"}, 0);
    producer.flush();
    producer.commit();
    pair.pass_turn();
  }
  ASSERT_TRUE(eventually([&] { return topic.read().size() == 4; }));
  EXPECT_THAT(topic.read(), testing::Each(testing::Field(&KafkaRecord::partition, 1)));
}

}  // namespace
}  // namespace tine::test
