#include "tine/detail/worker_protocol.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace tine::detail {
namespace {

using Worker = WorkerProtocol;

// An attempt is written EPOCH:TXID.
std::string words(const Worker::Send& send) {
  return std::visit(
      Overloaded{
          [](const WorkAvailable& it) { return fmt::format("work {}", it.epoch); },
          [](const Processed& it) { return fmt::format("processed {}:{}", it.epoch, it.txid); },
          [](const Prepared& it) { return fmt::format("prepared {}:{}", it.epoch, it.txid); },
          [](const Failed& it) { return fmt::format("failed {}, {}", it.epoch, it.failure.cause); },
      },
      send.message);
}
std::string words(const Worker::Process& it) {
  return fmt::format("process {}:{}", it.cut.epoch, it.cut.txid);
}
std::string words(const Worker::Cancel& /*it*/) { return "cancel"; }
std::string words(const Worker::Append& it) {
  return fmt::format("append {}:{}", it.epoch, it.txid);
}
std::string words(const Worker::Reveal& it) { return fmt::format("reveal {}", it.entry.txid); }
std::string words(const Worker::Recover& it) { return fmt::format("recover {}", it.entry.txid); }

/// Starts at epoch 2, with txid 4 decided.
class WorkerProtocolTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_FALSE(worker.idle());
    ASSERT_EQ(tell(Reset{{2, 4}}), "recover 4");
  }

  std::string advance() {
    std::string all;
    for (const Worker::Command& command : worker.advance()) {
      all += (all.empty() ? "" : ", ") + std::visit([](auto& one) { return words(one); }, command);
    }
    return all;
  }
  std::string tell(ToWorker message) {
    worker.on_message(std::move(message));
    return advance();
  }
  std::string processed() {
    worker.on_processed({});
    return advance();
  }

  Worker worker;
};

TEST_F(WorkerProtocolTest, TakesABatchFromWorkToReveal) {
  EXPECT_TRUE(worker.idle());
  worker.on_work();
  EXPECT_EQ(advance(), "work 2");
  EXPECT_FALSE(worker.idle());
  EXPECT_EQ(tell(Cut{2, 5}), "process 2:5");
  EXPECT_FALSE(worker.idle());
  EXPECT_EQ(processed(), "processed 2:5");
  EXPECT_TRUE(worker.idle());
  EXPECT_EQ(tell(Prepare{2, 5}), "append 2:5");
  EXPECT_EQ(tell(Cut{2, 6}), "process 2:6") << "the next is processed while this one commits";
  worker.on_appended(2, 5);
  EXPECT_EQ(advance(), "prepared 2:5");
  EXPECT_EQ(tell(Decided{{2, 5}}), "reveal 5");
}

TEST_F(WorkerProtocolTest, ProcessesTheTxidOfAnEmptyBatchAgain) {
  tell(Cut{2, 5});
  processed();
  EXPECT_EQ(tell(Cut{2, 5}), "process 2:5");
}

TEST_F(WorkerProtocolTest, ReportsAFailure) {
  tell(Cut{2, 5});
  worker.on_failed({.cause = "away"});
  EXPECT_EQ(advance(), "failed 2, away");
}

TEST_F(WorkerProtocolTest, IgnoresOtherEpochsRepeatsAndGaps) {
  for (const ToWorker& message : std::initializer_list<ToWorker>{
           Reset{{1, 9}}, Reset{{2, 4}}, Cut{1, 5}, Cut{3, 5}, Cut{2, 4}, Cut{2, 6}, Prepare{1, 5},
           Prepare{2, 4}, Prepare{2, 6}, Decided{{1, 5}}, Decided{{2, 4}}}) {
    EXPECT_EQ(tell(message), "");
  }
  worker.on_appended(1, 5);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(tell(Cut{2, 5}), "process 2:5");
}

TEST_F(WorkerProtocolTest, RecoversOnlyOnceTheCancelledBatchHasEnded) {
  tell(Cut{2, 5});
  EXPECT_EQ(tell(Reset{{3, 4}}), "cancel");
  EXPECT_EQ(tell(Cut{3, 5}), "");
  EXPECT_EQ(processed(), "recover 4, process 3:5") << "the cancelled result is not sent";
  EXPECT_EQ(processed(), "processed 3:5");
}

TEST_F(WorkerProtocolTest, ALaterResetReplacesWhatWasWaiting) {
  tell(Cut{2, 5});
  tell(Reset{{3, 4}});
  tell(Cut{3, 5});
  tell(Reset{{4, 4}});
  worker.on_failed({.cause = "cancelled"});
  EXPECT_EQ(advance(), "recover 4");
  EXPECT_TRUE(worker.idle());
}

TEST_F(WorkerProtocolTest, AResetRollsForwardWhatWasDecidedAndDropsTheRest) {
  for (const TxId txid : {5U, 6U}) {
    tell(Cut{2, txid});
    processed();
    tell(Prepare{2, txid});
  }
  worker.on_work();
  advance();
  EXPECT_EQ(tell(Reset{{3, 5}}), "recover 5");
  EXPECT_TRUE(worker.idle()) << "it must ask for work again";
  worker.on_appended(2, 6);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(tell(Cut{3, 6}), "process 3:6");
}

}  // namespace
}  // namespace tine::detail
