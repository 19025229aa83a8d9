#pragma once

#include <barrier>
#include <functional>
#include <shared_mutex>
#include <thread>

#include "executor.hpp"
#include "tine/detail/exchange.hpp"

namespace tine::detail {

struct BatchOutcome {
  /// If set, nothing but `of_disk` is.
  std::optional<Failure> failure;
  bool of_disk = false;
  BatchReport report;
  Delta delta;
  /// Another batch would find work at once.
  bool more = false;
  std::int64_t lag = 0;
  Outcomes outcomes;
  std::vector<DeadLetterNote> rejections;
};

/// The executor threads, which process one batch at a time, stage by stage. One thread drives it.
class ExecutorPool {
 public:
  /// `done` is called on an executor thread, once for each call of `process`.
  /// `exchange` is null in a job of one worker.
  ExecutorPool(const BoundJob& job, Exchange* exchange, std::function<void(BatchOutcome)> done);
  ~ExecutorPool();

  void process(Cut cut, std::shared_ptr<const View> view);
  /// Has the batch end at the next record.
  void cancel();
  /// Between batches: drops every reader, operator and cached row.
  void reset();

  /// The operators that the threads are in.
  std::string running() const;
  /// How many records have come for this worker while it has had no batch.
  std::int64_t lag_growth() const;

 private:
  struct StepEnd {
    ExecutorPool* pool;
    void operator()() const noexcept { pool->end_step(); }
  };

  void work(std::size_t index);
  /// False once the pool is ending.
  bool await_batch(std::size_t index, std::uint64_t seen);
  /// Runs on one thread while the others wait.
  void end_step();
  /// Shares the step's results among the threads of all workers.
  void share_step();
  BatchOutcome outcome();
  std::optional<Failure> failure();

  const BoundJob& job_;
  Exchange* const exchange_;
  const std::function<void(BatchOutcome)> done_;
  const std::size_t stages_;
  SharedBatch batch_;
  std::vector<std::unique_ptr<Executor>> executors_;
  /// By thread: whether it is inside a step: reading, or the end of a stage.
  std::vector<std::atomic<bool>> busy_;
  std::size_t step_ = 0;
  std::barrier<StepEnd> step_end_;

  /// Shared by the threads while they use their executors between batches.
  std::shared_mutex between_batches_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::uint64_t batches_ = 0;
  bool quitting_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tine::detail
