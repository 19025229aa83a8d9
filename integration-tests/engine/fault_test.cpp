// Each kind of fault at each step of the protocol.
#include <gmock/gmock.h>
#include <unistd.h>

#include <array>

#include "lottery.hpp"
#include "scratch.hpp"

namespace tine::test {
namespace {

using detail::Step;
using testing::HasSubstr;
using Fault = FaultyDisk::Fault;

constexpr int kCrashed = 42;
constexpr std::size_t kRounds = 3;
constexpr const char* kDirectoryVariable = "TINE_FAULT_TEST_DIRECTORY";

class FaultAtStep : public testing::TestWithParam<Step> {
 protected:
  /// Runs on endless input, and calls `strike` once, at the step, a few batches in.
  void run_into(std::size_t round, const std::function<void()>& strike) {
    lottery.length = 1'000'000;
    lottery.options.threads = 1 + round;
    struck_ = false;
    lottery.options.on_step = [&, strike](Step step, TxId txid) {
      if (step == Step::revealed) lottery.witness();
      if (step == GetParam() && txid >= first_txid_ + 4 && !struck_.exchange(true)) strike();
      if (txid > first_txid_ + 200) throw Error("the job has outlived its fault");
    };
    first_txid_ = kNever;
    first_txid_ = lottery.start().latest().get().view->txid();
    lottery.witness();
    lottery.engine->run();
  }

  void survive_crashes(const std::function<void()>& crash) {
    // RocksDB's threads do not survive a fork, so the child runs this test anew, up to the crash.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    setenv(kDirectoryVariable, lottery.options.data.parent_path().c_str(), 1);
    for (std::size_t round = 0; round < kRounds; ++round) {
      EXPECT_EXIT(run_into(round, crash), testing::ExitedWithCode(kCrashed), "");
    }
    unsetenv(kDirectoryVariable);
    finish();
  }

  void survive(Fault fault, const std::string& saying) {
    for (std::size_t round = 0; round < kRounds; ++round) {
      EXPECT_THAT(error_of([&] { run_into(round, [&] { lottery.disk.set(fault); }); }),
                  testing::AllOf(HasSubstr(saying), HasSubstr("then run again")));
      lottery.engine.reset();
      lottery.disk.set(Fault::none);
    }
    finish();
  }

 private:
  static constexpr TxId kNever = 1'000'000;

  void finish() {
    lottery.options.on_step = nullptr;
    lottery.finish();
    EXPECT_GE(lottery.engine->latest().get().view->txid(), kRounds) << "the rounds did nothing";
  }

  std::filesystem::path directory() {
    const char* const parents = std::getenv(kDirectoryVariable);
    return parents != nullptr ? parents : scratch_.emplace().path();
  }

  std::optional<Scratch> scratch_;
  std::atomic<bool> struck_ = false;
  std::atomic<TxId> first_txid_ = kNever;

 protected:
  Lottery lottery{directory()};
};

TEST_P(FaultAtStep, Crash) {
  survive_crashes([] { _exit(kCrashed); });
}

TEST_P(FaultAtStep, CrashThatForgetsUnsyncedWrites) {
  survive_crashes([&] { lottery.disk.lose_power(kCrashed); });
}

TEST_P(FaultAtStep, WriteError) { survive(Fault::write_fails, "the disk failed"); }

TEST_P(FaultAtStep, SyncErrorThoughTheWriteLanded) {
  survive(Fault::sync_fails, "the disk failed");
}

TEST_P(FaultAtStep, FullDisk) { survive(Fault::full, "the disk is full"); }

std::string name_of(const testing::TestParamInfo<Step>& step) {
  constexpr std::array kNames{"cut",      "processed",    "prepared", "decided",
                              "revealed", "checkpointed", "published"};
  return kNames.at(static_cast<std::size_t>(step.param));
}

INSTANTIATE_TEST_SUITE_P(, FaultAtStep,
                         testing::Values(Step::cut, Step::processed, Step::prepared, Step::decided,
                                         Step::revealed, Step::checkpointed, Step::published),
                         name_of);

}  // namespace
}  // namespace tine::test
