#include "producer_pair.hpp"

#include <gmock/gmock.h>

#include "kafka_testing.hpp"

namespace tine::detail::kafka {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class ProducerPairs : public testing::Test {
 protected:
  std::unique_ptr<Producer> producer(const std::string& id) {
    auto made = std::make_unique<Producer>(output_.broker(),
                                           Properties{{"transactional.id", cursors_.name() + id}},
                                           Producer::Options{.buffer_bytes = 1000,
                                                             .cancelled = [] { return false; },
                                                             .cursor_topic = cursors_.name()});
    for (const auto* topic : {&output_, &cursors_})
      made->client().partition_count(topic->name(), within(30s));
    return made;
  }

  ProducerPair pair() { return {producer("a"), producer("b"), within(30s)}; }

  void send(Producer& producer, std::string_view value) {
    producer.send_cursor({++txid_});
    producer.send(producer.client().topic(output_.name()), {.value = value}, 0);
    producer.flush();
  }

  /// Returns the producer that committed it.
  const Producer* write(ProducerPair& pair, std::string_view value) {
    const Producer* writer = nullptr;
    pair.write([&](Producer& producer) {
      producer.begin();
      send(producer, value);
      producer.commit();
      writer = &producer;
    });
    return writer;
  }

  std::vector<std::string> values(std::size_t least) const {
    EXPECT_TRUE(test::eventually([&] { return output_.values().size() >= least; }));
    return output_.values();
  }

 private:
  test::KafkaTopic output_;
  test::KafkaTopic cursors_;
  TxId txid_ = 0;
};

TEST_F(ProducerPairs, TakeTurnsOnceMarkersAreSeen) {
  auto both = pair();
  const Producer* const first = write(both, "1");
  EXPECT_EQ(write(both, "2"), first);
  const Producer* const second = write(both, "3");
  EXPECT_NE(second, first);
  EXPECT_EQ(write(both, "4"), first);
  EXPECT_EQ(write(both, "5"), second);
  EXPECT_THAT(values(5), ElementsAre("1", "2", "3", "4", "5"));
}

// To the partitions, a commit whose markers were dropped is a transaction that is still open.
TEST_F(ProducerPairs, ACommitWithNoMarkerIsCompletedByItsOwnProducer) {
  auto both = pair();
  const Producer* const first = write(both, "1");
  both.write([&](Producer& producer) {
    producer.begin();
    send(producer, "2");
  });
  std::vector<const Producer*> tried;
  both.write([&](Producer& producer) {
    tried.push_back(&producer);
    if (&producer != first) producer.begin();
    send(producer, "3");
    producer.commit();
  });
  EXPECT_THAT(tried, ElementsAre(testing::Ne(first), first));
  write(both, "4");
  EXPECT_NE(write(both, "5"), first);
  EXPECT_THAT(values(5), ElementsAre("1", "2", "3", "4", "5"));
}

TEST_F(ProducerPairs, OneThatHoldsOnlyTheSecondIdCannotWrite) {
  auto zombie = pair();
  producer("a")->initialize(within(30s));
  EXPECT_THROW(write(zombie, "zombie"), Retry);
  auto heir = pair();
  write(heir, "heir");
  EXPECT_THAT(values(1), ElementsAre("heir"));
}

}  // namespace
}  // namespace tine::detail::kafka
