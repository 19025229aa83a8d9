#include "tine/detail/engine.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <deque>

#include "exceptions.hpp"
#include "executor_pool.hpp"
#include "outputs.hpp"
#include "startup.hpp"
#include "task_queue.hpp"
#include "tine/detail/coordinator.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/worker_protocol.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often sources are polled, and deadlines and wall-clock timers are checked.
constexpr Duration kTick = 100ms;
/// How long a job that is told to stop, or has failed, waits for its sinks.
constexpr Duration kSinkPatience = 5s;
constexpr std::size_t kMaxUntrimmedCheckpoints = 2;

}  // namespace

/// Drives both sides of the protocol on the thread that calls `run`. Other threads only post tasks
/// to it: the executors, the publishers, the store's, and one that writes the ledger and the log.
class Engine::Impl final : public Transport {
 public:
  Impl(std::shared_ptr<const Plan> plan, EngineOptions options)
      : job_(std::move(plan), std::move(options)),
        store_(job_.options.data, wanted_catalog(*job_.plan, job_.options), store_options()) {
    job_.catalog = store_.catalog();
    LedgerEntry entry = store_.ledger().raise_epoch();
    connect_sources(job_, [this] { wake(); });
    outputs_.emplace(
        job_, store_, [this] { control_.post([] {}); },
        [this](const Failure& failure) { post_failure(failure, true); });

    revealed_ = store_.checkpointed();
    checkpoints_.push_back(revealed_);
    store_.log().replay(store_.trimmed(), entry.txid, [&](const Delta& delta) { reveal(delta); });
    amend(entry);
    latest.set({store_.view(), std::make_shared<const Progress>(entry.progress)});

    const EngineOptions& given = job_.options;
    coordinator_.emplace(CoordinatorOptions{.batch_timeout = given.batch_timeout,
                                            .back_off = given.whole_batches ? 0ms : 50ms,
                                            .until_caught_up = given.until_caught_up,
                                            .close_windows = given.close_windows,
                                            .diversions = ordered_skips(given, entry.progress)},
                         entry);
    executors_.emplace(job_, [this](BatchOutcome outcome) {
      control_.post([this, done = std::move(outcome)]() mutable { on_batch_end(std::move(done)); });
    });
    outputs_->start(entry.txid);
    writer_ = std::jthread([this](const std::stop_token& stop) {
      pthread_setname_np(pthread_self(), "tine-commit");
      const std::stop_callback interrupt(stop, [this] { writes_.post([] {}); });
      while (!stop.stop_requested()) writes_.run(Clock::now() + 1h);
    });
  }

  ~Impl() override {
    // Readers go before their sources, and sources before what their `wake` touches.
    executors_.reset();
    job_.sources.clear();
  }

  void run() {
    while (!finished_) turn(true);
    end();
  }

  void settle() {
    tick(Clock::now());
    do {
      turn(false);
    } while (!finished_ && !is_settled());
    if (finished_) end();
  }

  void stop() {
    control_.post([this] {
      coordinator_->stop();
      give_up_on_sinks_ = std::min(give_up_on_sinks_, Clock::now() + kSinkPatience);
    });
  }

  void send(WorkerId /*to*/, ToWorker message) override { worker_.on_message(std::move(message)); }
  void send(WorkerId from, ToCoordinator message) override {
    coordinator_->on_message(from, std::move(message), Clock::now());
  }

  LatestCommit latest;
  std::atomic<std::int64_t> lag = 0;

 private:
  StoreOptions store_options() {
    return {.block_cache_bytes = job_.budget.block_cache,
            .checkpoint_bytes = job_.budget.checkpoint,
            .env = job_.options.env,
            .on_checkpoint =
                [this](TxId txid) {
                  step(Step::checkpointed, txid);
                  control_.post([this, txid] {
                    checkpoints_.push_back(txid);
                    // The view that queries start from must let go of the deltas.
                    latest.set({store_.view(), latest.get().progress});
                  });
                },
            .on_failure =
                [this](const std::exception_ptr& error) {
                  try {
                    std::rethrow_exception(error);
                  } catch (...) {
                    post_failure(current_fatal_failure(), false);
                  }
                }};
  }

  /// Commits start positions and an operator's orders before anything is read or delivered.
  void amend(LedgerEntry& entry) {
    const Progress before = entry.progress;
    reconcile_sources(job_, entry);
    const Delta dead_letters{entry.txid + 1, std::make_shared<const std::string>(),
                             std::make_shared<const std::string>(outputs_->divert_rows(entry))};
    if (!dead_letters.outbox->empty()) {
      store_.log().append(entry.epoch, dead_letters);
      ++entry.txid;
    }
    if (entry.progress != before) store_.ledger().decide(entry);
    if (entry.txid == dead_letters.txid) reveal(dead_letters);
  }

  void step(Step reached, TxId txid) const {
    if (job_.options.on_step) job_.options.on_step(reached, txid);
  }

  void wake() {
    job_.input.raise();
    if (!work_wanted_.exchange(true)) control_.post([] {});
  }

  void post_failure(const Failure& failure, bool of_sink) {
    control_.post([this, failure, of_sink] {
      if (!failure_) failure_ = failure;
      if (of_sink) give_up_on_sinks_ = Clock::now();
      coordinator_->on_failure(failure, Clock::now());
    });
  }

  /// Runs `write` on the commit thread. After one has failed, no other may be tried.
  void post_write(std::function<void()> write) {
    writes_.post([this, action = std::move(write)] {
      try {
        if (!write_failed_) action();
      } catch (...) {
        write_failed_ = true;
        post_failure(current_fatal_failure(), false);
      }
    });
  }

  bool is_settled() const {
    return !work_wanted_ && !processing_ && worker_.idle() && coordinator_->settled() &&
           outputs_->drained();
  }

  /// Acts on all that has happened, then waits for more.
  void turn(bool ticking) {
    try {
      if (ticking && Clock::now() >= next_tick_) tick(Clock::now());
      for (; !checkpoints_.empty() && outputs_->delivered_through(checkpoints_.front());
           checkpoints_.pop_front()) {
        post_write([this, txid = checkpoints_.front()] { store_.log().trim(txid); });
      }
      while (advance()) {
      }
      if (finished_ || (!ticking && is_settled())) return;
      watch_cancelled_batch();
      control_.run(ticking ? next_tick_ : Clock::now() + 10ms);
    } catch (...) {
      coordinator_->on_failure(current_fatal_failure(), Clock::now());
    }
  }

  void tick(Clock::time_point now) {
    next_tick_ = now + kTick;
    work_wanted_ = true;
    for (std::size_t source = 0; source < job_.sources.size(); ++source) {
      for (auto& found : new_partitions(job_, source, coordinator_->progress())) {
        log_info(fmt::format("source \"{}\" now reads topic {}, partition {}", found.source,
                             found.partition.topic, found.partition.number));
        coordinator_->add_partition(std::move(found));
      }
    }
    if (now >= next_report_) report_positions();
  }

  void report_positions() {
    const Committed committed = latest.get();
    if (std::exchange(reported_, committed.view->txid()) == committed.view->txid()) return;
    next_report_ = Clock::now() + 500ms;
    for (std::size_t source = 0; source < job_.sources.size(); ++source) {
      const std::string& name = job_.plan->sources[source].name;
      std::map<Partition, Position> positions;
      for (const PartitionProgress& known : committed.progress->partitions) {
        if (known.source == name && !known.retired) positions[known.partition] = known.position;
      }
      ask_source(name, [&] { job_.sources[source]->committed(positions); });
    }
  }

  /// Returns whether either side had anything to do.
  bool advance() {
    // One undelivered row keeps the log from being trimmed, however little output there is.
    const bool log_has_room = checkpoints_.size() <= kMaxUntrimmedCheckpoints;
    if (worker_.idle() && work_wanted_ && log_has_room && store_.has_room() &&
        outputs_->has_room()) {
      worker_.on_work();
    }
    auto worker_commands = worker_.advance();
    for (auto& command : worker_commands) std::visit([&](auto& one) { obey(one); }, command);
    auto commands = coordinator_->advance(Clock::now());
    for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
    return !commands.empty() || !worker_commands.empty();
  }

  void obey(Coordinator::Broadcast& broadcast) { send(0, std::move(broadcast.message)); }
  static void obey(const Coordinator::Warn& warning) { log_warning(warning.text); }

  void obey(Coordinator::RaiseEpoch /*raise*/) {
    post_write([this] {
      control_.post(
          [this, entry = store_.ledger().raise_epoch()] { coordinator_->on_epoch_raised(entry); });
    });
  }

  void obey(Coordinator::Decide& decide) {
    post_write([this, entry = std::move(decide.entry)] {
      store_.ledger().decide(entry);
      step(Step::decided, entry.txid);
      control_.post([this, epoch = entry.epoch, txid = entry.txid] {
        coordinator_->on_decided(epoch, txid);
      });
    });
  }

  void obey(Coordinator::Finish& finish) {
    finished_ = true;
    if (finish.failure) failure_ = std::move(finish.failure);
  }

  void obey(WorkerProtocol::Send& command) { send(0, std::move(command.message)); }

  void obey(WorkerProtocol::Process& process) {
    work_wanted_ = false;
    if (injects_retry(Step::cut, process.cut.txid)) return;
    processing_ = true;
    executors_->process(std::move(process.cut), store_.view());
  }

  void obey(WorkerProtocol::Cancel /*cancel*/) {
    executors_->cancel();
    if (!cancelled_at_) cancelled_at_ = Clock::now();
  }

  void obey(WorkerProtocol::Append append) {
    appended_.push_back(std::exchange(processed_, {}));
    post_write([this, append, delta = appended_.back()] {
      store_.log().append(append.epoch, delta);
      step(Step::prepared, append.txid);
      control_.post([this, append] { worker_.on_appended(append.epoch, append.txid); });
    });
  }

  void obey(WorkerProtocol::Reveal& command) {
    for (; revealed_ < command.entry.txid; appended_.pop_front()) reveal(appended_.front());
    latest.set(
        {store_.view(), std::make_shared<const Progress>(std::move(command.entry.progress))});
    step(Step::revealed, revealed_);
  }

  void obey(WorkerProtocol::Recover& command) {
    executors_->reset();
    appended_.clear();
    store_.log().replay(revealed_, command.entry.txid, [&](const Delta& delta) { reveal(delta); });
    latest.set(
        {store_.view(), std::make_shared<const Progress>(std::move(command.entry.progress))});
    work_wanted_ = true;
  }

  void reveal(const Delta& delta) {
    // At start, the log also holds deltas that the tables have and a sink may not.
    if (delta.txid > revealed_) store_.reveal(delta);
    revealed_ = std::max(revealed_, delta.txid);
    outputs_->offer(delta);
  }

  bool injects_retry(Step reached, TxId txid) {
    try {
      step(reached, txid);
      return false;
    } catch (const Retry& retry) {
      worker_.on_failed({.cause = retry.what()});
      return true;
    }
  }

  void on_batch_end(BatchOutcome outcome) {
    processing_ = false;
    cancelled_at_.reset();
    if (outcome.failure) {
      worker_.on_failed(std::move(*outcome.failure));
      return;
    }
    const bool has_work = outcome.report.wrote || !outcome.report.partitions.empty();
    if (has_work && injects_retry(Step::processed, outcome.delta.txid)) return;
    lag = outcome.lag;
    if (outcome.more) work_wanted_ = true;
    processed_ = std::move(outcome.delta);
    worker_.on_processed(std::move(outcome.report));
  }

  /// A thread cannot be taken back from user code, so the process must go.
  void watch_cancelled_batch() const {
    if (!cancelled_at_ || Clock::now() < *cancelled_at_ + job_.options.batch_timeout) return;
    if (failure_) log_error(failure_->cause);
    log_error(fmt::format(
        "{} has not returned for over {} ms, so the process exits. All that was committed is "
        "intact. Mend that code, or raise --batch-timeout",
        executors_->running(), job_.options.batch_timeout.count()));
    std::_Exit(1);
  }

  void end() {
    latest.close();
    if (processing_) obey(WorkerProtocol::Cancel{});
    if (failure_) give_up_on_sinks_ = std::min(give_up_on_sinks_, Clock::now() + kSinkPatience);
    while (processing_ || (!outputs_->drained() && Clock::now() < give_up_on_sinks_)) {
      watch_cancelled_batch();
      control_.run(Clock::now() + kTick);
    }
    if (failure_ && failure_->flag.empty()) throw Error(failure_->cause);
    if (failure_) throw Obstacle(failure_->cause, failure_->remedy, failure_->flag);
    if (!outputs_->drained()) log_warning("a sink is away; its output is kept for the next run");
    report_positions();
  }

  // Members that have threads come after all that those threads use.
  TaskQueue control_;
  TaskQueue writes_;
  std::atomic<bool> work_wanted_ = true;
  Job job_;
  Store store_;

  std::optional<Coordinator> coordinator_;
  WorkerProtocol worker_;
  bool processing_ = false;
  std::optional<Clock::time_point> cancelled_at_;
  Delta processed_;
  std::deque<Delta> appended_;
  TxId revealed_ = 0;
  /// Checkpoints through which the log can be trimmed, once the sinks have passed them.
  std::deque<TxId> checkpoints_;
  Clock::time_point next_tick_;
  Clock::time_point next_report_;
  TxId reported_ = 0;
  bool finished_ = false;
  std::optional<Failure> failure_;
  Clock::time_point give_up_on_sinks_ = Clock::time_point::max();
  /// The commit thread's own.
  bool write_failed_ = false;

  std::optional<Outputs> outputs_;
  std::optional<ExecutorPool> executors_;
  std::jthread writer_;
};

Engine::Engine(std::shared_ptr<const Plan> plan, EngineOptions options) {
  check_options(*plan, options);
  impl_ = std::make_unique<Impl>(std::move(plan), std::move(options));
}

Engine::~Engine() = default;

void Engine::run() { impl_->run(); }
void Engine::settle() { impl_->settle(); }
void Engine::stop() { impl_->stop(); }
const LatestCommit& Engine::latest() const { return impl_->latest; }
std::int64_t Engine::lag() const { return impl_->lag; }

}  // namespace tine::detail
