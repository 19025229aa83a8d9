#include "tine/detail/coordinator.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Kind = Failure::Kind;

/// A batch that read a partition up to `offset`.
BatchReport read_to(std::int64_t offset, std::uint32_t partition = 0) {
  return {.partitions = {{partition, {.source = "in", .position = {offset}}}}};
}

BatchReport leaving_work() { return {.wrote = true, .unfinished = {.operators = {{"w", Time()}}}}; }

/// Plays the driver of a coordinator that starts at epoch 1, txid 0, with two partitions.
class CoordinatorTest : public testing::Test {
 protected:
  void start(CoordinatorOptions options = {}) {
    ledger = {.epoch = 1, .progress = {.partitions = {{.source = "in"}, {.source = "in"}}}};
    workers = options.workers;
    coordinator.emplace(std::move(options), ledger);
    ASSERT_EQ(advance(), "reset 0");
  }

  /// The commands, in words.
  std::string advance(Duration elapsed = 0ms) {
    now += elapsed;
    std::string all;
    for (const Coordinator::Command& command : coordinator->advance(now)) {
      all += (all.empty() ? "" : ", ") + std::visit([&](auto& one) { return note(one); }, command);
    }
    return all;
  }

  std::string tell(ToCoordinator message, WorkerId from = 0) {
    coordinator->on_message(from, std::move(message), now);
    return advance();
  }
  std::string work() {
    for (WorkerId from = 1; from < workers; ++from)
      tell(Ready{ledger.epoch, attempt(), false}, from);
    return tell(Ready{ledger.epoch, attempt(), true});
  }
  Attempt attempt() const { return cut.epoch == ledger.epoch ? cut.attempt : 0; }
  std::string processed(BatchReport report, WorkerId from = 0) {
    return tell(Processed{ledger.epoch, cut.attempt, std::move(report)}, from);
  }
  std::string prepared(TxId txid, WorkerId from = 0) {
    return tell(Prepared{ledger.epoch, txid}, from);
  }
  std::string failed(Failure failure) { return tell(Failed{ledger.epoch, std::move(failure)}); }

  /// Completes the Decide that was last asked for.
  std::string decided() {
    ledger = deciding;
    coordinator->on_decided(ledger.epoch, ledger.txid);
    return advance();
  }
  std::string raised() {
    ++ledger.epoch;
    coordinator->on_epoch_raised(ledger);
    return advance();
  }

  /// Takes the next batch as far as Prepare, with one worker.
  void process(TxId txid, BatchReport report) {
    ASSERT_EQ(work(), fmt::format("cut {}", txid));
    ASSERT_EQ(processed(std::move(report)), fmt::format("prepare {}", txid));
  }
  void commit(TxId txid) {
    ASSERT_EQ(prepared(txid), fmt::format("decide {}", txid));
    ASSERT_EQ(decided(), fmt::format("decided {}", txid));
  }

  std::optional<Coordinator> coordinator;
  Coordinator::Instant now = Coordinator::Instant() + 1h;
  std::size_t workers = 1;
  LedgerEntry ledger;
  // The latest of each command.
  Cut cut;
  LedgerEntry deciding;
  std::string warning;

 private:
  std::string note(const Coordinator::Broadcast& broadcast) {
    return std::visit(
        Overloaded{
            [](const Reset& reset) { return fmt::format("reset {}", reset.decided.txid); },
            [&](const Cut& given) { return fmt::format("cut {}", (cut = given).txid); },
            [&](const Prepare& prepare) {
              return fmt::format("prepare {}", prepare.attempt == cut.attempt ? cut.txid : 0);
            },
            [](const Decided& done) { return fmt::format("decided {}", done.entry.txid); },
        },
        broadcast.message);
  }
  static std::string note(const Coordinator::RaiseEpoch& /*raise*/) { return "raise"; }
  std::string note(const Coordinator::Decide& decide) {
    return fmt::format("decide {}", (deciding = decide.entry).txid);
  }
  std::string note(const Coordinator::Warn& warn) {
    warning = warn.text;
    return "warn";
  }
  static std::string note(const Coordinator::Finish& finish) {
    return finish.failure ? "finish: " + finish.failure->cause : "finish";
  }
};

TEST_F(CoordinatorTest, CutsNothingWithoutWork) {
  start();
  EXPECT_EQ(advance(24h), "");
  EXPECT_TRUE(coordinator->settled());
}

TEST_F(CoordinatorTest, CutsOnlyOnceEveryWorkerHasRoom) {
  start({.workers = 2});
  EXPECT_EQ(tell(Ready{1, 0, true}, 0), "");
  EXPECT_EQ(tell(Ready{1, 0, false}, 1), "cut 1");
  EXPECT_EQ(processed({}, 0) + processed({}, 1), "");
  EXPECT_EQ(tell(Ready{1, 1, true}, 0), "");
  EXPECT_EQ(tell(Ready{1, 0, false}, 1), "") << "that room was for the attempt before";
  EXPECT_EQ(tell(Ready{1, 1, false}, 1), "cut 1");
}

TEST_F(CoordinatorTest, HalvesABatchOnceHoweverManyWorkersFindItTooLarge) {
  start({.workers = 2, .first_records = 2});
  ASSERT_EQ(work(), "cut 1");
  for (const WorkerId from : {0, 1}) {
    coordinator->on_message(from, Failed{1, {.kind = Kind::too_large}}, now);
  }
  ASSERT_EQ(advance(), "raise");
  ASSERT_EQ(raised(), "reset 0");
  ASSERT_EQ(work(), "cut 1");
  EXPECT_EQ(cut.max_records, 1);
}

TEST_F(CoordinatorTest, DoesNotWaitForABatchThatAWorkerCouldNotLog) {
  start();
  process(1, read_to(10));
  EXPECT_EQ(tell(Failed{1, {.cause = "the log is away"}, 1}), "warn, raise");
}

TEST_F(CoordinatorTest, AnEmptyBatchTakesNoTxidAndNoWrite) {
  start();
  EXPECT_EQ(work(), "cut 1");
  EXPECT_EQ(processed({}), "");
  EXPECT_TRUE(coordinator->settled());
  EXPECT_EQ(work(), "cut 1");
  EXPECT_EQ(processed({.wrote = true}), "prepare 1") << "a timer's write is work";
}

TEST_F(CoordinatorTest, ProcessesOneBatchAtATimeFromTheOffsetsOfTheOneBefore) {
  start();
  EXPECT_EQ(work(), "cut 1");
  EXPECT_EQ(work(), "");
  EXPECT_EQ(processed(read_to(10)), "prepare 1, cut 2");
  EXPECT_EQ(cut.from.partitions[0].position.offset, 10);
}

TEST_F(CoordinatorTest, CutsNothingBeyondThePendingLimit) {
  start({.max_pending = 2});
  process(1, read_to(10));
  process(2, read_to(20));
  EXPECT_EQ(work(), "");
  EXPECT_EQ(prepared(1), "decide 1");
  EXPECT_EQ(decided(), "decided 1, cut 3");
}

TEST_F(CoordinatorTest, DecidesInOrderAndInGroupsOnceEveryWorkerHasPrepared) {
  start({.workers = 2});
  for (const std::int64_t txid : {1, 2, 3}) {
    ASSERT_EQ(work(), fmt::format("cut {}", txid));
    BatchReport first = read_to(10 * txid, 0);
    BatchReport second = read_to(txid, 1);
    first.counters["records"] = 10;
    second.counters["records"] = 1;
    EXPECT_EQ(processed(first, 0), "");
    EXPECT_EQ(processed(first, 0), "") << "a repeat does not stand in for the other worker";
    EXPECT_EQ(processed(second, 1), fmt::format("prepare {}", txid));
  }
  EXPECT_EQ(prepared(2, 0) + prepared(2, 1), "") << "2 waits for 1";
  EXPECT_EQ(prepared(1, 0) + prepared(1, 0), "");
  EXPECT_EQ(prepared(1, 1), "decide 2");
  EXPECT_EQ(deciding.progress.partitions[0].position.offset, 20);
  EXPECT_EQ(deciding.progress.partitions[1].position.offset, 2);
  EXPECT_EQ(deciding.progress.counters["records"], 22U);

  EXPECT_EQ(prepared(3, 0) + prepared(3, 1), "") << "one write at a time";
  EXPECT_EQ(decided(), "decided 2, decide 3");
  EXPECT_EQ(decided(), "decided 3");
  EXPECT_TRUE(coordinator->settled());
}

TEST_F(CoordinatorTest, ReplaysFromTheCommittedOffsetsAfterEarlierBatchesCommit) {
  start();
  process(1, read_to(10));
  ASSERT_EQ(work(), "cut 2");
  EXPECT_EQ(failed({.cause = "the service is away"}), "warn");
  EXPECT_THAT(warning, HasSubstr("batch 2"));
  EXPECT_THAT(warning, HasSubstr("the service is away"));
  EXPECT_EQ(prepared(1), "decide 1");
  EXPECT_EQ(decided(), "decided 1, raise");
  EXPECT_EQ(raised(), "reset 1");
  EXPECT_EQ(work(), "");
  EXPECT_EQ(advance(50ms), "cut 2");
  EXPECT_EQ(cut.epoch, 2);
  EXPECT_EQ(cut.from.partitions[0].position.offset, 10);
}

TEST_F(CoordinatorTest, BackOffDoublesToItsLimitAndEndsWithACommit) {
  start({.back_off = 100ms, .max_back_off = 300ms});
  const auto expect_wait = [&](Duration wait, TxId txid) {
    ASSERT_EQ(failed({}), "warn, raise");
    raised();
    EXPECT_EQ(work(), "");
    EXPECT_EQ(advance(wait - 1ms), "") << wait.count();
    EXPECT_EQ(advance(1ms), fmt::format("cut {}", txid)) << wait.count();
  };
  work();
  for (const Duration wait : {100ms, 200ms, 300ms, 300ms}) expect_wait(wait, 1);
  processed(read_to(1));
  commit(1);
  work();
  expect_wait(100ms, 2);
}

TEST_F(CoordinatorTest, ABatchThatOutlastsTheTimeoutReplaysSmaller) {
  start({.batch_timeout = 2s, .first_records = 100});
  work();
  EXPECT_EQ(advance(1999ms), "");
  EXPECT_EQ(advance(1ms), "warn, raise");
  EXPECT_THAT(warning, HasSubstr("timeout of 2000 ms"));
  EXPECT_EQ(processed(read_to(10)), "") << "its result comes too late";
  raised();
  work();
  EXPECT_EQ(advance(1s), "cut 1");
  EXPECT_LT(cut.max_records, 100U);
  EXPECT_EQ(cut.from.partitions[0].position.offset, 0);
}

TEST_F(CoordinatorTest, DropsPendingBatchesThatAWorkerNeverPrepares) {
  start({.batch_timeout = 2s});
  process(1, read_to(10));
  work();
  EXPECT_EQ(failed({}), "warn");
  EXPECT_EQ(advance(2s), "raise");
  EXPECT_EQ(raised(), "reset 0");
  EXPECT_EQ(work(), "cut 1");
  EXPECT_EQ(cut.from.partitions[0].position.offset, 0);
}

TEST_F(CoordinatorTest, RollsForwardADecisionWhoseReplyWasLost) {
  start();
  process(1, read_to(10));
  process(2, read_to(20));
  ASSERT_EQ(prepared(1), "decide 1");
  ledger = deciding;
  coordinator->on_failure({.cause = "no reply"}, now);
  EXPECT_EQ(advance(), "warn, raise");
  EXPECT_EQ(raised(), "reset 1");
  work();
  EXPECT_EQ(advance(1s), "cut 2");
  EXPECT_EQ(cut.from.partitions[0].position.offset, 10);
}

TEST_F(CoordinatorTest, IgnoresWhateverCarriesAnOlderEpoch) {
  start({.back_off = 0ms});
  work();
  failed({});
  raised();
  EXPECT_EQ(tell(Ready{1, 0, true}), "");
  EXPECT_EQ(work(), "cut 1");
  EXPECT_EQ(tell(Processed{1, 1, read_to(99)}), "");
  EXPECT_EQ(tell(Failed{1, {.kind = Kind::fatal}}), "");
  EXPECT_EQ(processed(read_to(10)), "prepare 1");
  EXPECT_EQ(tell(Prepared{1, 1}), "");
  EXPECT_EQ(prepared(1), "decide 1");
  coordinator->on_decided(1, 1);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(decided(), "decided 1");
  EXPECT_EQ(ledger.progress.partitions[0].position.offset, 10);
}

TEST_F(CoordinatorTest, HalvesABatchThatIsTooLargeUntilOneRecordIs) {
  start({.first_records = 8});
  for (const std::size_t records : {8U, 4U, 2U}) {
    ASSERT_EQ(work(), "cut 1");
    EXPECT_EQ(cut.max_records, records);
    ASSERT_EQ(failed({.kind = Kind::too_large}), "raise");
    raised();
  }
  work();
  EXPECT_EQ(cut.max_records, 1U);
  EXPECT_EQ(failed({.kind = Kind::too_large, .cause = "too large"}), "finish: too large");
}

TEST_F(CoordinatorTest, FullQuickBatchesGrowAndSlowOnesShrink) {
  start({.first_records = 100});
  process(1, {.wrote = true});
  process(2, {.wrote = true, .full = true});
  EXPECT_EQ(cut.max_records, 100U);
  ASSERT_EQ(work(), "cut 3");
  EXPECT_GT(cut.max_records, 100U);
  advance(5s);
  processed({.counters = {{"records", 60}}, .wrote = true});
  commit(1);
  ASSERT_EQ(work(), "cut 4");
  EXPECT_LT(cut.max_records, 60U);
}

TEST_F(CoordinatorTest, SpacesBatchesByTheLatencyUnlessThereIsABacklog) {
  start({.latency = 2s});
  process(1, {.wrote = true, .has_more = true});
  process(2, {.wrote = true});
  EXPECT_EQ(work() + advance(900ms), "");
  EXPECT_EQ(advance(100ms), "cut 3");
}

TEST_F(CoordinatorTest, AsksToBeWokenForACutThatWaitsOnlyForItsTime) {
  constexpr auto kNever = Coordinator::Instant::max();
  start({.latency = 50ms});
  process(1, {.wrote = true});
  EXPECT_EQ(coordinator->wake_at(), kNever) << "there is no work";
  EXPECT_EQ(work(), "");
  EXPECT_EQ(coordinator->wake_at(), now + 20ms);
  EXPECT_EQ(advance(20ms), "cut 2");
  EXPECT_EQ(coordinator->wake_at(), kNever);

  commit(1);
  failed({.cause = "not yet"});
  raised();
  EXPECT_EQ(work(), "");
  EXPECT_EQ(coordinator->wake_at(), now + CoordinatorOptions().back_off);
  coordinator->pause(true);
  EXPECT_EQ(advance(), "");
  EXPECT_EQ(coordinator->wake_at(), kNever);
}

TEST_F(CoordinatorTest, CountsAPartThatIsLoggedBeforeTheBatchEnds) {
  start({.workers = 2});
  work();
  EXPECT_EQ(processed(read_to(1)), "");
  EXPECT_EQ(prepared(1), "");
  EXPECT_EQ(processed({}, 1), "prepare 1");
  EXPECT_EQ(prepared(1, 1), "decide 1");
}

TEST_F(CoordinatorTest, ADiversionRidesOnEachCutUntilItsRecordCommits) {
  start();
  work();
  ASSERT_EQ(failed({.kind = Kind::divert, .diversions = {{.offset = 7, .thrower = "map"}}}),
            "raise");
  raised();
  process(1, read_to(7));
  commit(1);
  process(2, read_to(8));
  ASSERT_EQ(cut.diversions.size(), 1U);
  EXPECT_EQ(cut.diversions[0].offset, 7);
  commit(2);
  work();
  EXPECT_TRUE(cut.diversions.empty());
}

TEST_F(CoordinatorTest, AnOrderedSkipOutlivesItsBatchSinceTheRecordMayBeHeld) {
  start({.diversions = {{.offset = 7}}});
  process(1, read_to(8));
  commit(1);
  work();
  ASSERT_EQ(cut.diversions.size(), 1U);
  EXPECT_EQ(cut.diversions[0].offset, 7);
}

TEST_F(CoordinatorTest, HalvesABatchOnlyIfEachBadRecordCostsAReplay) {
  start({.first_records = 1000});
  work();
  const auto budget_after = [&](std::size_t records) {
    EXPECT_EQ(failed({.kind = Kind::divert, .records = records}), "raise");
    raised();
    EXPECT_EQ(work(), "cut 1");
    return cut.max_records;
  };
  EXPECT_EQ(budget_after(0), 1000U);
  EXPECT_EQ(budget_after(1000), 500U);
  EXPECT_EQ(budget_after(40), 20U) << "half of what was read, if that is less than the budget";
  EXPECT_EQ(budget_after(1), 1U);
}

TEST_F(CoordinatorTest, ANewPartitionKeepsItsIdAndStartThroughAReplay) {
  start({.back_off = 0ms});
  coordinator->add_partition({.source = "in", .position = {5}});
  process(1, read_to(9, 2));
  coordinator->on_failure({}, now);
  advance();
  raised();
  ASSERT_EQ(work(), "cut 1");
  ASSERT_EQ(cut.from.partitions.size(), 3U);
  EXPECT_EQ(cut.from.partitions[2].position.offset, 5);
}

TEST_F(CoordinatorTest, AFatalFailureLetsEarlierBatchesCommit) {
  start();
  process(1, read_to(10));
  work();
  EXPECT_EQ(failed({.kind = Kind::fatal, .cause = "bad record"}), "");
  EXPECT_EQ(prepared(1), "decide 1");
  EXPECT_EQ(decided(), "decided 1, finish: bad record");
  EXPECT_EQ(work(), "");
}

TEST_F(CoordinatorTest, AFatalFailureOutranksARetryOfTheSameBatch) {
  start({.workers = 2});
  work();
  coordinator->on_message(0, Failed{1, {}}, now);
  EXPECT_EQ(tell(Failed{1, {.kind = Kind::fatal, .cause = "bad record"}}, 1),
            "warn, finish: bad record");
}

TEST_F(CoordinatorTest, StopFinishesTheBatchesInFlightAndCutsNoMore) {
  start();
  process(1, read_to(10));
  work();
  coordinator->stop();
  EXPECT_EQ(work(), "");
  EXPECT_EQ(processed(read_to(20)), "prepare 2");
  commit(1);
  EXPECT_EQ(prepared(2), "decide 2");
  EXPECT_EQ(decided(), "decided 2, finish");
}

TEST_F(CoordinatorTest, WorkThatIsLeftGoesOnWhilePaused) {
  start();
  process(1, leaving_work());
  coordinator->pause(true);
  commit(1);
  EXPECT_FALSE(coordinator->idle());
  process(2, {.wrote = true});
  EXPECT_EQ(cut.max_records, 0U);
  commit(2);
  EXPECT_EQ(work(), "");
  EXPECT_TRUE(coordinator->idle());
}

TEST_F(CoordinatorTest, StopGivesWorkThatIsLeftAFewSeconds) {
  start();
  process(1, leaving_work());
  coordinator->stop();
  commit(1);
  process(2, leaving_work());
  commit(2);
  EXPECT_EQ(advance(5s), "warn, finish");
  EXPECT_THAT(warning, HasSubstr("effects left"));
}

TEST_F(CoordinatorTest, ABatchThatLeavesNoWorkIsNotDecidedWithOneThatDoes) {
  start();
  process(1, read_to(10));
  process(2, read_to(20));
  process(3, leaving_work());
  EXPECT_EQ(prepared(1), "decide 1");
  prepared(2);
  prepared(3);
  EXPECT_EQ(decided(), "decided 1, decide 2");
  EXPECT_EQ(decided(), "decided 2, decide 3");
}

TEST_F(CoordinatorTest, StopDoesNotWaitOutABackOff) {
  start({.back_off = 5s});
  work();
  failed({});
  raised();
  work();
  coordinator->stop();
  EXPECT_EQ(advance(), "finish");
}

TEST_F(CoordinatorTest, UntilCaughtUpEndsOnceEveryWorkerIs) {
  start({.workers = 2, .until_caught_up = true});
  work();
  processed({.caught_up = true}, 0);
  EXPECT_EQ(processed({}, 1), "");
  EXPECT_EQ(work(), "cut 1");
  processed({.caught_up = true}, 0);
  EXPECT_EQ(processed({.wrote = true, .caught_up = true}, 1), "prepare 1");
  EXPECT_EQ(work(), "");
  EXPECT_EQ(prepared(1, 0) + prepared(1, 1), "decide 1");
  EXPECT_EQ(decided(), "decided 1, finish");
}

TEST_F(CoordinatorTest, ClosesWindowsInALastBatchThatReadsNothing) {
  start({.back_off = 0ms, .until_caught_up = true, .close_windows = true});
  work();
  EXPECT_FALSE(cut.closing);
  EXPECT_EQ(processed({.wrote = true, .caught_up = true}), "prepare 1");
  EXPECT_EQ(tell(Ready{1, attempt(), false}), "cut 2");
  EXPECT_TRUE(cut.closing);
  EXPECT_EQ(cut.max_records, 0U);
  commit(1);

  // A closing batch that fails is made again.
  failed({});
  raised();
  work();
  EXPECT_EQ(processed({.caught_up = true}), "");
  EXPECT_EQ(tell(Ready{2, attempt(), false}), "cut 2");
  EXPECT_TRUE(cut.closing);
  EXPECT_EQ(processed({.wrote = true}), "prepare 2");
  EXPECT_EQ(prepared(2), "decide 2");
  EXPECT_EQ(decided(), "decided 2, finish");
}

}  // namespace
}  // namespace tine::detail
