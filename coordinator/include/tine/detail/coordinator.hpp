#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <set>

#include "tine/detail/batch_sizer.hpp"
#include "tine/detail/messages.hpp"

namespace tine::detail {

struct CoordinatorOptions {
  std::size_t workers = 1;
  /// Batches processed but not yet decided.
  std::size_t max_pending = 3;
  Duration batch_timeout = std::chrono::seconds(30);
  /// See BatchSizer.
  Duration latency{0};
  /// Doubles with each failure in a row, up to `max_back_off`.
  Duration back_off{50};
  Duration max_back_off = std::chrono::seconds(5);
  /// Each thread's budget starts here, and then follows how long batches take.
  std::size_t first_records = 64;
  bool until_caught_up = false;
  bool close_windows = false;
  std::vector<Diversion> diversions;
  /// Gives each cut its wall clock.
  std::function<Time()> wall_clock = [] { return Time(); };
};

/// The coordinator's side of the batch protocol. It has no clock, thread or socket: its driver
/// reports events, then carries out what `advance` returns.
class Coordinator {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  struct Broadcast {
    ToWorker message;
  };
  /// Answer with `on_epoch_raised`.
  struct RaiseEpoch {};
  /// Answer with `on_decided`, or with `on_failure` if the outcome is unknown.
  struct Decide {
    LedgerEntry entry;
  };
  struct Warn {
    std::string text;
  };
  /// The last command. Nothing is in flight.
  struct Finish {
    std::optional<Failure> failure;
  };
  using Command = std::variant<Broadcast, RaiseEpoch, Decide, Warn, Finish>;

  /// Takes over from an epoch that the driver has just raised.
  Coordinator(CoordinatorOptions options, LedgerEntry decided);

  void on_message(WorkerId from, ToCoordinator message, Instant now);
  void on_epoch_raised(LedgerEntry decided);
  void on_decided(Epoch epoch, TxId txid);
  /// Something outside a batch failed, and what is in flight may never finish.
  void on_failure(Failure failure, Instant now);
  void add_partition(PartitionProgress partition);
  /// Batches commit even if they are empty, until this txid has.
  void reach(TxId txid) { least_txid_ = txid; }
  /// Finish the batches in flight, and read no more. Work that they leave gets a few seconds.
  void stop() { stopping_ = true; }
  /// While it is paused, the batches in flight and the work that they leave finish, and no other is
  /// cut.
  void pause(bool paused) { paused_ = paused; }

  std::vector<Command> advance(Instant now);
  /// When to call `advance` again even if nothing happens, for a cut that waits only for its time.
  Instant wake_at() const { return wake_at_; }

  /// As of the latest processed batch.
  const Progress& progress() const { return head_.progress; }
  /// How many batches it has cut, with the empty ones.
  std::uint64_t cuts() const { return cuts_; }
  /// No batch is in flight, and every command has been taken.
  bool idle() const {
    return phase_ == Phase::running && !open_ && pending_.empty() && commands_.empty() &&
           !is_unfinished();
  }
  /// Nothing is in flight or waiting to be cut.
  bool settled() const;
  /// With `until_caught_up`: the input has ended, and its windows have closed if asked.
  bool input_done() const { return input_done_; }

 private:
  struct OpenBatch {
    Instant cut_at;
    bool closing = false;
    std::map<WorkerId, BatchReport> reports;
    /// Those that have logged their part without being told.
    std::set<WorkerId> prepared;
  };
  struct PendingBatch {
    LedgerEntry entry;
    Instant closed_at;
    std::set<WorkerId> prepared;
  };
  enum class Phase { running, draining, raising, finished };

  void on_failed(Failed failed, Instant now);
  void check_deadlines(Instant now);
  void cut(Instant now);
  void close_batch(Instant now);
  void decide_prepared();
  void fail(Failure failure, Instant now);
  bool is_unfinished() const { return !head_.progress.unfinished.empty(); }
  bool is_ending(Instant now) const;

  CoordinatorOptions options_;
  Phase phase_ = Phase::raising;
  LedgerEntry head_;
  /// Partitions found while running, by id, at their first position.
  std::map<std::size_t, PartitionProgress> found_;
  Attempt attempt_ = 0;
  std::uint64_t cuts_ = 0;
  /// Batches through this txid are cut `singly`.
  TxId singly_through_ = 0;
  TxId least_txid_ = 0;
  /// The workers that have room for the next attempt.
  std::set<WorkerId> ready_;
  std::optional<OpenBatch> open_;
  std::deque<PendingBatch> pending_;
  bool deciding_ = false;
  bool work_ = false;
  bool stopping_ = false;
  std::optional<Instant> stop_by_;
  bool paused_ = false;
  bool must_close_ = false;
  bool input_done_ = false;
  std::optional<Failure> fatal_;
  BatchSizer sizer_;
  /// Of the latest failure, until its txid commits.
  Duration back_off_{0};
  TxId failed_txid_ = 0;
  Instant next_cut_;
  Instant wake_at_ = Instant::max();
  Instant drain_deadline_;
  std::vector<Command> commands_;
};

}  // namespace tine::detail
