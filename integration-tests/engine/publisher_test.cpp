#include "tine/detail/publisher.hpp"

#include <gmock/gmock.h>

#include "scratch.hpp"
#include "tine/detail/outbox.hpp"

namespace tine::detail {
namespace {

using Writes = std::vector<std::vector<TxId>>;

PendingOutput one_row(TxId txid) {
  OutboxWriter writer("out", 0, {.record_bytes = 100});
  writer.add({}, [](std::string& value) { value += "row"; });
  auto outbox = std::make_shared<std::string>();
  writer.seal(*outbox);
  return {{txid, nullptr, std::move(outbox)}, 0, 0};
}

/// The next batch commits during each of its first two writes, and the second of those fails.
class JoinedSink final : public Sink {
 public:
  JoinedSink(std::optional<Publisher>& publisher, Writes& attempts)
      : publisher_(publisher), attempts_(attempts) {}

  std::optional<TxId> open() override { return cursor_; }
  void write(Batches /*batches*/) override { throw Error("it was not offered later batches"); }

  void write_gathering(Batches batches, const std::function<Batches()>& gather) override {
    const bool is_early = attempts_.size() < 2;
    if (is_early) publisher_->offer(one_row(batches.back()->txid() + 1));
    std::vector<TxId>& txids = attempts_.emplace_back();
    for (const OutputBatch* batch : gather()) txids.push_back(batch->txid());
    if (attempts_.size() == 2) throw Retry("it is away");
    // This one comes too late to join.
    if (is_early) publisher_->offer(one_row(txids.back() + 1));
    cursor_ = txids.back();
  }

 private:
  std::optional<Publisher>& publisher_;
  Writes& attempts_;
  std::optional<TxId> cursor_;
};

TEST(Publisher, CountsAsDeliveredOnlyTheBatchesThatJoinedAWriteThatEnded) {
  Writes attempts;
  std::vector<TxId> delivered;
  SinkMeter meter;
  std::optional<Publisher> publisher;
  publisher.emplace(
      [&](const SinkOptions&) { return std::make_unique<JoinedSink>(publisher, attempts); },
      PublisherOptions{
          .before_open = [] {},
          .on_delivered = [&](TxId txid) { delivered.push_back(txid); },
          .on_progress = [] {},
          .on_failure = [](const Failure& failure) { ADD_FAILURE() << failure.cause; }},
      meter);
  publisher->offer(one_row(1));
  publisher->start(1, false);
  ASSERT_TRUE(test::eventually([&] { return publisher->drained(); }));
  EXPECT_EQ(attempts, (Writes{{1, 2}, {3, 4}, {3, 4}}));
  EXPECT_THAT(delivered, testing::ElementsAre(2, 4));
}

}  // namespace
}  // namespace tine::detail
