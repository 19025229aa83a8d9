#pragma once

#include <chrono>
#include <deque>
#include <memory>

#include "tine/detail/messages.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/status.hpp"
#include "tine/detail/thread_meters.hpp"

namespace tine::detail {

/// How many batches, replays, errors and dead letters a status shows.
inline constexpr std::size_t kRecentNotes = 50;

/// What became of some records, by the id of their partition.
struct Outcomes {
  void add(const Outcomes& more);

  std::map<std::uint32_t, std::uint64_t> read;
  std::map<std::uint32_t, std::uint64_t> rejected;
  LateDrops late_drops;

  BOOST_DESCRIBE_CLASS(Outcomes, (), (read, rejected, late_drops), (), ())
};

/// Why input may be waiting with nothing wrong.
enum class Rest { none, for_latency, paused };
BOOST_DESCRIBE_ENUM(Rest, none, for_latency, paused)

/// What one process knows of the job's status.
struct ProcessReport {
  WorkerStatus worker;
  Recent recent;
  ThreadMeter::Lags lags;
  /// Its own part, over the last ten seconds in which the job read any records.
  Outcomes outcomes;
  Rest rest = Rest::none;

  BOOST_DESCRIBE_CLASS(ProcessReport, (), (worker, recent, lags, outcomes, rest), (), ())
};

/// Text to show a person: UTF-8, with other bytes escaped, and cut short if it is long.
std::string shown(std::string_view bytes);

Time wall_clock();

/// The measurements of one worker, from when it takes its slot.
class WorkerMeter {
 public:
  enum class Stall { sinks, checkpoints, commits };

  WorkerMeter(std::shared_ptr<const Plan> plan, std::size_t threads,
              std::vector<std::string> sinks);

  ThreadMeter& thread(std::size_t index) { return threads_[index]; }
  SinkMeter& sink(std::size_t index) { return sinks_[index]; }

  // These are for the thread that drives the worker.
  /// Call a few times a second, and whenever the stall changes.
  void tick(std::optional<Stall> stall);
  void set_rest(Rest rest) { rest_ = rest; }
  void batch_began() { began_ = Clock::now(); }
  /// A txid comes again if its batch was empty.
  void batch_processed(TxId txid, Outcomes outcomes, std::uint64_t bytes,
                       std::vector<DeadLetterNote> rejected);
  void batch_failed(const Failure& failure);
  void batch_committed(TxId txid);
  void revealed(const Progress& progress);
  /// A new epoch goes on from `decided`. `dropped` says whether it lost later batches.
  void recovered(const LedgerEntry& decided, bool dropped);

  // These two are safe on any thread.
  /// By the plan's state.
  void set_stored_bytes(std::vector<std::uint64_t> bytes);
  ProcessReport report() const;

 private:
  using Clock = std::chrono::steady_clock;

  /// The totals at one instant.
  struct Sample {
    Clock::time_point at;
    /// By thread, then by node.
    std::vector<std::vector<double>> busy;
    std::vector<std::uint64_t> in;
    std::vector<std::uint64_t> out;
    std::vector<std::uint64_t> late;
    std::vector<double> stalls;
    std::vector<double> sinks;
  };
  struct OpenBatch {
    Clock::time_point began;
    BatchNote note;
    Outcomes outcomes;
    std::vector<DeadLetterNote> rejected;
  };

  Sample sample() const;
  ThreadMeter::Lags lags() const;
  std::vector<StateStatus> states() const;
  double records_per_second(const Sample& from, const Sample& to) const;
  void measure(const Sample& from, const Sample& to, WorkerStatus& worker) const;

  const std::shared_ptr<const Plan> plan_;
  const std::vector<std::string> sink_names_;
  /// By node, all that its output reaches.
  std::vector<std::vector<std::size_t>> downstream_;
  std::deque<ThreadMeter> threads_;
  std::deque<SinkMeter> sinks_;
  TimeShares stalls_{3};
  std::atomic<Rest> rest_ = Rest::none;

  // The driving thread's own.
  Clock::time_point began_;
  Clock::time_point next_sample_;
  std::map<TxId, OpenBatch> open_;
  std::optional<std::string> failure_;
  std::optional<double> slowest_commit_;
  /// The job's total now, and when the last of `outcomes_` began.
  std::uint64_t job_records_ = 0;
  std::uint64_t former_job_records_ = 0;

  mutable std::mutex mutex_;
  /// One a second, the oldest first.
  std::deque<Sample> samples_;
  /// One for each second in which the job read records, and last the one under way.
  std::deque<Outcomes> outcomes_{1};
  /// So that no total is ever seen to fall.
  mutable std::vector<double> reported_busy_;
  std::vector<std::uint64_t> stored_bytes_;
  std::uint64_t batches_ = 0;
  std::uint64_t replays_ = 0;
  Distribution commit_seconds_;
  std::deque<Moment> history_;
  std::deque<BatchNote> recent_batches_;
  std::deque<ReplayNote> recent_replays_;
  std::deque<DeadLetterNote> dead_letters_;
};

/// Where a process keeps the meter of the worker that it has now. Safe on any thread.
class Meters {
 public:
  void set(const std::shared_ptr<const WorkerMeter>& meter) {
    const std::lock_guard lock(mutex_);
    meter_ = meter;
  }
  std::shared_ptr<const WorkerMeter> get() const {
    const std::lock_guard lock(mutex_);
    return meter_.lock();
  }

  /// Set while it takes the job's savepoints: the time of the last good one.
  Guarded<std::optional<Time>> saved_at;
  Guarded<std::vector<SavepointNote>> savepoints;
  /// Set while it stands by.
  Guarded<std::optional<std::uint64_t>> batches_behind;

 private:
  mutable std::mutex mutex_;
  std::weak_ptr<const WorkerMeter> meter_;
};

}  // namespace tine::detail
