#include <gmock/gmock.h>

#include <array>
#include <future>

#include "lottery.hpp"
#include "scratch.hpp"
#include "tine/detail/queries.hpp"

namespace tine::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

/// Runs an engine in the background for as long as it lives.
class Running {
 public:
  explicit Running(detail::Engine& engine)
      : engine_(engine), ended_(std::async(std::launch::async, [&engine] { engine.run(); })) {}
  ~Running() {
    engine_.stop();
    EXPECT_EQ(error_of([&] { ended_.get(); }), "no error");
  }

 private:
  detail::Engine& engine_;
  std::future<void> ended_;
};

class EngineTest : public testing::Test {
 protected:
  /// What the job's two states differ by, as a DRPC call sees them.
  detail::QueryReply difference() const {
    return detail::Queries(lottery.engine->latest(), lottery.plan)
        .call("difference", "", detail::kMaxCallRows, {.timeout = 5min});
  }

  /// Returns how many records have committed once a running engine, past `least`, reads no more.
  std::int64_t await_standstill(std::int64_t least) const {
    std::int64_t read = 0;
    EXPECT_TRUE(eventually([&] {
      read = lottery.committed_records();
      const std::int64_t polls = lottery.polls;
      return eventually([&] { return lottery.polls > polls + 2; }) && read >= least &&
             lottery.committed_records() == read;
    }));
    return read;
  }

  /// Sets `commits_between_ticks` once several batches commit without a tick to wake the engine.
  void watch_ticks() {
    lottery.options.on_step = [this, polls = std::int64_t{0}, commits = 0](detail::Step step,
                                                                           TxId) mutable {
      if (step != detail::Step::revealed) return;
      const std::int64_t latest = lottery.polls;
      commits = std::exchange(polls, latest) == latest ? commits + 1 : 1;
      if (commits == 5) commits_between_ticks = true;
    };
  }

  /// Leaves a data directory that is several txids behind the sink.
  void restore_an_old_copy() {
    lottery.finish();
    lottery.engine.reset();
    std::filesystem::copy(scratch / "data", scratch / "old",
                          std::filesystem::copy_options::recursive);
    lottery.finish(60);
    lottery.engine.reset();
    lottery.options.data = scratch / "old";
  }

  std::atomic<bool> commits_between_ticks = false;
  Scratch scratch;
  Lottery lottery{scratch.path()};
};

TEST_F(EngineTest, RetryReplaysTheBatchAfterABackOff) {
  std::vector<std::chrono::steady_clock::time_point> attempts;
  lottery.on_draw = [&](std::int64_t number) {
    if (number != 100) return;
    attempts.push_back(std::chrono::steady_clock::now());
    if (attempts.size() <= 3) throw Retry("not yet");
  };
  lottery.finish(100);
  ASSERT_EQ(attempts.size(), 4U);
  for (std::size_t at = 1; at < 4; ++at) EXPECT_GE(attempts[at] - attempts[at - 1], 50ms);
}

TEST_F(EngineTest, ABacklogThatIsFetchedSlowlyDoesNotWaitForTheLatency) {
  lottery.options.latency = 1h;
  lottery.fetches_slowly = true;
  lottery.length = 100;
  const Running running(lottery.start());
  EXPECT_TRUE(
      eventually([&] { return lottery.committed_records() == 100 * Lottery::kPartitions; }));
}

TEST_F(EngineTest, BatchesThatAreSpacedByTheLatencyDoNotWaitForATick) {
  lottery.options.latency = 30ms;
  lottery.length = 1'000'000'000;
  watch_ticks();
  const Running running(lottery.start());
  EXPECT_TRUE(eventually([&] { return commits_between_ticks.load(); }));
}

/// The sink's first write does not end until `may_end`.
class EndingWriteTest : public EngineTest {
 protected:
  /// More than can be under way as the sink gathers.
  static constexpr TxId kSomeBatches = 10;

  EndingWriteTest() {
    lottery.length = 1'000'000'000;
    // Neither the spacing of batches nor undelivered checkpoints may hold the job back.
    lottery.options.until_caught_up = true;
    lottery.options.checkpoint_bytes = std::size_t{16} << 20;
    lottery.on_gathered = [this] {
      // The sink may get txid 1 before queries do.
      if (gathered_at == 0) gathered_at = std::max<TxId>(txid(), 1);
      EXPECT_TRUE(eventually([this] { return may_end.load(); }));
    };
  }

  TxId txid() const { return lottery.engine->latest().get().view->txid(); }
  bool has_gone_on() const { return gathered_at > 0 && txid() > gathered_at + kSomeBatches; }

  void expect_no_batch_until_it_ends() {
    lottery.options.latency = 1h;
    const Running running(lottery.start());
    EXPECT_TRUE(eventually([&] { return gathered_at > 0; }));
    await_standstill(1);
    EXPECT_FALSE(has_gone_on());
    may_end = true;
    EXPECT_TRUE(eventually([&] { return has_gone_on(); }));
  }

  std::atomic<TxId> gathered_at = 0;
  std::atomic<bool> may_end = false;
};

TEST_F(EndingWriteTest, NoBatchIsCutUntilItEnds) { expect_no_batch_until_it_ends(); }

TEST_F(EndingWriteTest, BatchesDoNotGoOnForTheSinkOfDeadLetters) {
  struct Discard final : Sink {
    std::optional<TxId> open() override { return std::nullopt; }
    void write(Batches /*batches*/) override {}
  };
  lottery.options.dead_letters = [](const SinkOptions&) { return std::make_unique<Discard>(); };
  expect_no_batch_until_it_ends();
}

TEST_F(EndingWriteTest, BatchesGoOnOnceItHasFailed) {
  lottery.options.latency = 1h;
  const Running running(lottery.start());
  EXPECT_TRUE(eventually([&] { return gathered_at > 0; }));
  lottery.sink_away = true;
  may_end = true;
  EXPECT_TRUE(eventually([&] { return has_gone_on(); }));
  lottery.sink_away = false;
}

TEST_F(EndingWriteTest, BatchesWaitNoLongerThanTheLatencyAllows) {
  lottery.options.latency = 20ms;
  watch_ticks();
  const Running running(lottery.start());
  EXPECT_TRUE(eventually([&] { return has_gone_on(); }));
  commits_between_ticks = false;
  EXPECT_TRUE(eventually([&] { return commits_between_ticks.load(); }));
  may_end = true;
}

TEST_F(EndingWriteTest, ABacklogDoesNotWait) {
  lottery.options.latency = 1h;
  lottery.fetches_slowly = true;
  const Running running(lottery.start());
  EXPECT_TRUE(eventually([&] { return has_gone_on(); }));
  may_end = true;
}

TEST_F(EngineTest, BatchesThatFailAfterTheirWritesLeaveNoTrace) {
  int processed = 0;
  lottery.options.on_step = [&](detail::Step step, TxId /*txid*/) {
    if (step == detail::Step::revealed) lottery.witness();
    if (step == detail::Step::processed && ++processed % 4 == 0) throw Retry();
  };
  lottery.finish(200);
  EXPECT_GE(processed, 8);
}

TEST_F(EngineTest, ABatchThatOutlastsTheTimeoutReplays) {
  lottery.options.batch_timeout = 2s;
  lottery.options.threads = 1;
  int attempts = 0;
  lottery.on_draw = [&](std::int64_t number) {
    if (number != 0 || ++attempts > 1) return;
    // This is the first batch, so the next write is the one that raises the epoch.
    const std::uint64_t before = lottery.disk.operations();
    EXPECT_TRUE(eventually([&] { return lottery.disk.operations() > before; }));
  };
  lottery.finish();
  EXPECT_GE(attempts, 2);
}

TEST_F(EngineTest, AnExceptionNamesOperatorAndRecordAndLeavesStateIntact) {
  lottery.length = 200;
  lottery.on_draw = [](std::int64_t number) {
    if (number == 100 * Lottery::kPartitions + 1) throw std::runtime_error("no such ticket");
  };
  EXPECT_THAT(error_of([&] { lottery.start().run(); }),
              AllOf(HasSubstr("map (lottery.cpp:"), HasSubstr("no such ticket"),
                    HasSubstr("topic numbers, partition 1, offset 100")));
  lottery.witness();
  const auto progress = lottery.engine->latest().get().progress;
  EXPECT_THAT(progress->partitions.at(1).position.offset, AllOf(testing::Gt(80), testing::Le(100)));

  lottery.on_draw = [](std::int64_t /*number*/) {};
  lottery.finish();
}

TEST_F(EngineTest, ACheckpointWhoseLastSyncFailsLeavesADirectoryThatOpens) {
  lottery.length = 1'000'000;
  // The first checkpoint begins a new manifest, which counts only once it is synced.
  lottery.options.on_step = [&](detail::Step step, TxId /*txid*/) {
    if (step == detail::Step::checkpointed)
      lottery.disk.set(FaultyDisk::Fault::manifest_sync_fails);
  };
  EXPECT_THAT(error_of([&] { lottery.start().run(); }), HasSubstr("the disk failed"));
  lottery.witness();
  lottery.engine.reset();
  lottery.options.on_step = nullptr;
  lottery.disk.set(FaultyDisk::Fault::none);
  lottery.finish();
}

TEST_F(EngineTest, ACompactionThatFailsStopsTheJobWithItsCause) {
  lottery.length = 1'000'000;
  lottery.start();
  lottery.disk.set(FaultyDisk::Fault::compaction_fails);
  EXPECT_THAT(error_of([&] { lottery.engine->run(); }),
              AllOf(HasSubstr("the disk failed"), HasSubstr("injected")));
  lottery.witness();
  lottery.engine.reset();
  lottery.disk.set(FaultyDisk::Fault::none);
  lottery.finish();
}

TEST_F(EngineTest, ASinkThatIsAwayStopsReadingButNotQueries) {
  lottery.options.checkpoint_bytes = 0;
  lottery.padding = 8 << 10;
  lottery.length = 10;
  lottery.start().settle();
  lottery.sink_away = true;
  // 12 MiB of output, of which the engine may hold under 2.
  lottery.length = 500;
  {
    const Running running(*lottery.engine);
    EXPECT_LT(await_standstill(100), 750);
    EXPECT_GT(lottery.sink_failures, 0);
    EXPECT_EQ(lottery.delivered_records(), 30);
    EXPECT_THAT(difference().rows, testing::ElementsAre("0"));
    lottery.witness();

    lottery.sink_away = false;
    EXPECT_TRUE(eventually([&] { return lottery.delivered_records() == 1500; }));
  }
  lottery.finish();
}

TEST_F(EngineTest, ASinkThatIsAwayBoundsTheLogHoweverLittleOutputWaits) {
  lottery.length = 10;
  lottery.start().settle();
  lottery.sink_away = true;
  // All of this output fits in memory. Its log would take over 200 KiB.
  lottery.length = 1000;
  {
    const Running running(*lottery.engine);
    EXPECT_LT(await_standstill(31), 1500);
    std::uintmax_t log_bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(scratch / "data/log")) {
      log_bytes += file.file_size();
    }
    EXPECT_LT(log_bytes, 100U << 10);

    lottery.sink_away = false;
    EXPECT_TRUE(eventually([&] { return lottery.delivered_records() == 3000; }));
  }
  lottery.finish();
}

TEST_F(EngineTest, OutputThatWaitsForASinkSurvivesCheckpointsAndARestart) {
  std::atomic<TxId> checkpointed = 0;
  lottery.options.on_step = [&](detail::Step step, TxId txid) {
    if (step == detail::Step::checkpointed) checkpointed = txid;
  };
  lottery.length = 10;
  lottery.start().settle();
  const TxId delivered = lottery.engine->latest().get().view->txid();
  lottery.sink_away = true;
  lottery.length = 300;
  {
    const Running running(*lottery.engine);
    EXPECT_TRUE(eventually([&] { return checkpointed > delivered + 1; }));
  }
  EXPECT_EQ(lottery.delivered_records(), 30);
  lottery.engine.reset();
  lottery.options.on_step = nullptr;
  lottery.sink_away = false;
  lottery.finish();
}

TEST_F(EngineTest, ACursorAheadOfTheLedgerStopsTheJob) {
  restore_an_old_copy();
  const std::int64_t delivered = lottery.delivered_records();
  lottery.length = 30;
  EXPECT_THAT(error_of([&] { lottery.start().run(); }),
              AllOf(HasSubstr("sink \"out\""), HasSubstr("ahead of the ledger")));
  EXPECT_EQ(lottery.delivered_records(), delivered);
}

TEST_F(EngineTest, APartOfABatchThatTheLedgerLacksStopsTheJob) {
  lottery.length = 10;
  lottery.start().settle();
  lottery.sink_begun = lottery.engine->latest().get().view->txid() + 1;
  lottery.engine.reset();
  lottery.length = 30;
  EXPECT_THAT(error_of([&] { lottery.start().run(); }), HasSubstr("ahead of the ledger"));
  EXPECT_EQ(lottery.delivered_records(), 30);
}

TEST_F(EngineTest, AnOldCopyDoesNotOvertakeTheCursorOfASinkThatIsSlowToOpen) {
  restore_an_old_copy();
  lottery.length = 300;
  lottery.sink_away = true;
  const std::jthread returning([&] {
    EXPECT_TRUE(eventually([&] { return lottery.sink_failures >= 5; }));
    lottery.sink_away = false;
  });
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(error_of([&] { lottery.start().run(); }), HasSubstr("ahead of the ledger"));
  }
}

TEST_F(EngineTest, ReadersSeeWholeCommitsInOrderWhileBatchesCommitAndFail) {
  lottery.length = 1'000'000;
  lottery.options.threads = 3;
  int processed = 0;
  lottery.options.on_step = [&](detail::Step step, TxId /*txid*/) {
    if (step == detail::Step::processed && ++processed % 7 == 0) throw Retry();
  };
  {
    const Running running(lottery.start());
    const auto read = [&] {
      TxId seen = 0;
      for (int round = 0; round < 15; ++round) {
        const auto committed = lottery.engine->latest().wait(
            [&](const detail::Committed& latest) { return latest.view->txid() != seen; },
            std::chrono::steady_clock::now() + 2min);
        ASSERT_TRUE(committed);
        ASSERT_GT(committed->view->txid(), seen);
        Lottery::expect_consistent(*committed);
        const detail::QueryReply reply = difference();
        ASSERT_THAT(reply.rows, testing::ElementsAre("0"));
        ASSERT_GE(reply.txid, committed->view->txid());
        seen = reply.txid;
      }
    };
    const std::array readers{std::jthread(read), std::jthread(read), std::jthread(read)};
  }
  lottery.finish();
}

TEST_F(EngineTest, AnIdleEngineWritesNothing) {
  lottery.options.checkpoint_bytes = 0;
  lottery.length = 50;
  lottery.start().settle();
  ASSERT_EQ(lottery.delivered_records(), 150);
  const TxId txid = lottery.engine->latest().get().view->txid();
  const std::uint64_t operations = lottery.disk.operations();
  const std::int64_t polls = lottery.polls;

  const Running running(*lottery.engine);
  ASSERT_TRUE(eventually([&] { return lottery.polls > polls + 6; }));
  EXPECT_EQ(lottery.disk.operations(), operations);
  EXPECT_EQ(lottery.engine->latest().get().view->txid(), txid);

  ++lottery.length;
  ASSERT_TRUE(eventually([&] { return lottery.committed_records() == 153; }));
  EXPECT_GT(lottery.disk.operations(), operations);
}

}  // namespace
}  // namespace tine::test
