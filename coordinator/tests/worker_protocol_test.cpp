#include "tine/detail/worker_protocol.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace tine::detail {
namespace {

using Worker = WorkerProtocol;

// Each is written EPOCH:TXID, but EPOCH:ATTEMPT for room, work and processed.
std::string words(const Worker::Send& send) {
  return std::visit(
      Overloaded{
          [](const Ready& it) {
            return fmt::format("{} {}:{}", it.work ? "work" : "room", it.epoch, it.after);
          },
          [](const Processed& it) { return fmt::format("processed {}:{}", it.epoch, it.attempt); },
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
  std::string room(bool work) {
    worker.on_room(work);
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
  EXPECT_EQ(room(true), "work 2:0");
  EXPECT_EQ(tell(Cut{2, 5, 1}), "process 2:5");
  EXPECT_FALSE(worker.idle());
  EXPECT_EQ(room(true), "");
  EXPECT_EQ(processed(), "processed 2:1");
  EXPECT_TRUE(worker.idle());
  EXPECT_EQ(tell(Prepare{2, 1}), "append 2:5");
  EXPECT_EQ(tell(Cut{2, 6, 2}), "process 2:6") << "the next is processed while this one commits";
  worker.on_appended(2, 5);
  EXPECT_EQ(advance(), "prepared 2:5");
  EXPECT_EQ(tell(Decided{{2, 5}}), "reveal 5");
}

TEST_F(WorkerProtocolTest, LogsADeltaThatHoldsSomethingWithoutBeingTold) {
  tell(Cut{2, 5, 1});
  worker.on_processed({.wrote = true});
  EXPECT_EQ(advance(), "processed 2:1, append 2:5");
  EXPECT_EQ(tell(Prepare{2, 1}), "");
}

TEST_F(WorkerProtocolTest, SaysOnlyWhatIsNewUnlessReminded) {
  EXPECT_EQ(room(false), "room 2:0");
  EXPECT_EQ(room(false), "");
  EXPECT_EQ(room(true), "work 2:0");
  EXPECT_EQ(room(true) + room(false), "");
  worker.remind();
  EXPECT_EQ(room(true), "work 2:0");
}

TEST_F(WorkerProtocolTest, ProcessesTheTxidOfAnEmptyBatchAgain) {
  tell(Cut{2, 5, 1});
  processed();
  EXPECT_EQ(tell(Cut{2, 5, 1}), "") << "a repeated message is no new attempt";
  EXPECT_EQ(tell(Cut{2, 5, 2}), "process 2:5");
}

TEST_F(WorkerProtocolTest, ReportsAFailure) {
  tell(Cut{2, 5, 1});
  worker.on_failed({.cause = "away"});
  EXPECT_EQ(advance(), "failed 2, away");
  EXPECT_EQ(tell(Prepare{2, 1}), "");
}

TEST_F(WorkerProtocolTest, IgnoresOtherEpochsRepeatsAndGaps) {
  for (const ToWorker& message : std::initializer_list<ToWorker>{
           Reset{{1, 9}}, Reset{{2, 4}}, Cut{1, 5, 1}, Cut{3, 5, 1}, Cut{2, 4, 1}, Cut{2, 6, 1},
           Cut{2, 5, 2}, Prepare{1, 1}, Prepare{2, 0}, Prepare{2, 1}, Decided{{1, 5}},
           Decided{{2, 4}}}) {
    EXPECT_EQ(tell(message), "");
  }
  worker.on_appended(1, 5);
  worker.on_append_failed(1, 5, "away");
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(tell(Cut{2, 5, 1}), "process 2:5");
  processed();
  EXPECT_EQ(tell(Prepare{2, 1}), "append 2:5");
  EXPECT_EQ(tell(Prepare{2, 1}), "");
}

TEST_F(WorkerProtocolTest, RecoversOnlyOnceTheCancelledBatchHasEnded) {
  tell(Cut{2, 5, 1});
  EXPECT_EQ(tell(Reset{{3, 4}}), "cancel");
  EXPECT_EQ(tell(Cut{3, 5, 1}), "");
  EXPECT_EQ(processed(), "recover 4, process 3:5") << "the cancelled result is not sent";
  EXPECT_EQ(processed(), "processed 3:1");
}

TEST_F(WorkerProtocolTest, ALaterResetReplacesWhatWasWaiting) {
  tell(Cut{2, 5, 1});
  tell(Reset{{3, 4}});
  tell(Cut{3, 5, 1});
  tell(Reset{{4, 4}});
  worker.on_failed({.cause = "cancelled"});
  EXPECT_EQ(advance(), "recover 4");
  EXPECT_TRUE(worker.idle());
}

TEST_F(WorkerProtocolTest, AResetRollsForwardWhatWasDecidedAndDropsTheRest) {
  for (const Attempt attempt : {1, 2}) {
    tell(Cut{2, 4 + attempt.number(), attempt});
    processed();
    tell(Prepare{2, attempt});
  }
  room(true);
  EXPECT_EQ(tell(Reset{{3, 5}}), "recover 5");
  EXPECT_EQ(room(true), "work 3:0") << "it must ask for work again";
  worker.on_appended(2, 6);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(tell(Cut{3, 6, 1}), "process 3:6");
}

}  // namespace
}  // namespace tine::detail
