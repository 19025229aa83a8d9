#pragma once

#include "tine/detail/committed.hpp"
#include "tine/detail/exchange.hpp"
#include "tine/detail/lag.hpp"
#include "tine/detail/outputs.hpp"
#include "tine/detail/task_queue.hpp"
#include "tine/detail/worker_logic.hpp"

namespace tine::detail {

struct BatchOutcome;
class ExecutorPool;

/// What a Worker needs of its process. Calls come on the thread that drives it, unless noted.
class WorkerHost {
 public:
  virtual ~WorkerHost() = default;

  virtual std::unique_ptr<Store> open_store(StoreOptions options) = 0;
  /// On any thread: `advance` has something to do.
  virtual void wake() = 0;
  virtual void send(ToCoordinator message) = 0;
  virtual void revealed(Committed committed) = 0;
  /// On the store's thread, whose next checkpoint waits for it.
  virtual void checkpointed(TxId /*txid*/) {}
  /// That checkpoint's output has reached every sink, so its deltas are no longer needed.
  virtual void released(TxId checkpoint) = 0;
  /// On a publisher's thread. It throws Retry unless this process may open a sink.
  virtual void before_open() {}
  /// Something outside a batch can never go on: a sink, or else the store or the log.
  virtual void failed(Failure failure, bool of_sink) = 0;
  /// The last chance to say why the job was ending.
  virtual void before_exit() {}
};

/// One slot's real store, executors and publishers.
class Worker final : public WorkerLogic {
 public:
  /// Sources set `work_wanted`. `exchange` is null in a job of one worker.
  Worker(BoundJob& job, WorkerHost& host, std::atomic<bool>& work_wanted, Exchange* exchange);
  /// Waits for the batch in flight. If user code never returns, this names it and ends the process.
  ~Worker() override;

  Store& store() { return *store_; }
  const Outputs& outputs() const { return *outputs_; }

  /// Rolls forward to `entry`. The sinks have all output through `delivered`, and `log` has every
  /// delta after that, or after the store's checkpoint if that is earlier.
  void start(DeltaLog& log, const LedgerEntry& entry, TxId delivered);
  bool advance() override;
  /// When to call `advance` again even if nothing happens.
  std::chrono::steady_clock::time_point wake_at() const {
    return awaits_sinks_ ? awaits_sinks_until_ : Clock::time_point::max();
  }

  /// Runs `write` on the thread that appends to the log. After one has failed, no other is tried.
  void post_write(std::function<void()> write);
  void step(Step reached, TxId txid) const;

  /// It has no batch, no known work, and nothing to deliver.
  bool settled() const { return !work_wanted_ && !processing_ && idle() && drained(); }
  bool drained() const { return outputs_->drained(); }
  /// Ends the batch in flight, as the destructor does, and takes no other.
  void halt();
  std::int64_t lag() const;

 private:
  using Clock = std::chrono::steady_clock;

  StoreOptions store_options();
  void post(TaskQueue::Task task);
  void post_failure(Failure failure, bool of_sink);
  bool has_room() const override;
  bool wants_batch() const override { return work_wanted_ && !awaits_sinks_; }
  void tick_meter();
  void measure_states();

  void send(ToCoordinator message) override { host_.send(std::move(message)); }
  void process(Cut cut) override;
  void cancel() override;
  void write(Epoch epoch, const Delta& delta) override;
  void apply(const Delta& delta) override;
  void offer(const Delta& delta) override { outputs_->offer(delta); }
  bool delivered_through(TxId txid) const override { return outputs_->delivered_through(txid); }
  void committed(LedgerEntry entry) override;
  void recovered(LedgerEntry entry, bool dropped) override;
  void checkpoint_now() override { store_->checkpoint_now(); }
  void release(TxId checkpoint) override { host_.released(checkpoint); }

  void begin_batch();

  bool injects_retry(Step reached, TxId txid);
  void on_batch_end(BatchOutcome outcome);
  void open_to_queries(Progress progress);
  void watch_cancelled_batch() const;

  // Members that have threads come after all that those threads use.
  BoundJob& job_;
  WorkerHost& host_;
  TaskQueue tasks_;
  std::unique_ptr<Store> store_;
  DeltaLog* log_ = nullptr;

  /// A cut that waits for this process's sources to learn of its partitions, and until when.
  std::optional<Cut> waiting_;
  Clock::time_point wait_until_;
  std::size_t listed_partitions_ = 0;
  bool processing_ = false;
  bool halted_ = false;
  std::optional<Clock::time_point> cancelled_at_;
  /// Null until `start` has ended.
  std::shared_ptr<const Progress> progress_;
  /// Nothing is delivered until these commit, with the first batch that follows `start` or a
  /// failure.
  std::optional<DivertedRows> diverting_;
  bool diversion_sent_ = false;
  std::int64_t lag_ = kUnknownLag;
  /// Until then, --latency lets what has come since the last batch wait.
  Clock::time_point on_time_until_;
  /// While the sinks end their writes, new output would only wait for their next ones, and its sync
  /// would slow them. So a batch is put off, until half of --latency after the last one began.
  bool awaits_sinks_ = false;
  Clock::time_point awaits_sinks_until_;
  /// The commit thread's own.
  bool write_failed_ = false;

  std::optional<Outputs> outputs_;
  std::unique_ptr<ExecutorPool> executors_;
  TaskThread writer_{"tine-commit"};
  /// A large state takes too long to measure for a commit or a takeover to wait.
  TaskThread measurer_{"tine-measure"};
};

}  // namespace tine::detail
