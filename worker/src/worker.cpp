#include "tine/detail/worker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "executor_pool.hpp"
#include "tine/detail/coordinator.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxUnreleasedCheckpoints = 2;

std::shared_ptr<WorkerMeter> new_meter(const BoundJob& job) {
  std::vector<std::string> sinks;
  for (const PlanSink& sink : job.plan->sinks) sinks.push_back(sink.name);
  if (job.options.dead_letters) sinks.push_back(kDeadLetterSink);
  return std::make_shared<WorkerMeter>(job.plan, job.options.threads, std::move(sinks));
}

}  // namespace

Worker::Worker(BoundJob& job, WorkerHost& host, std::atomic<bool>& work_wanted, Exchange* exchange)
    : job_(job), host_(host), work_wanted_(work_wanted), store_(host.open_store(store_options())) {
  job_.catalog = store_->catalog();
  job_.meter = new_meter(job_);
  outputs_.emplace(
      job_, *store_, [this] { host_.before_open(); }, [this] { host_.wake(); },
      [this](Failure failure) { post_failure(std::move(failure), true); });
  executors_ = std::make_unique<ExecutorPool>(job_, exchange, [this](BatchOutcome outcome) {
    post([this, done = std::move(outcome)]() mutable { on_batch_end(std::move(done)); });
  });
  if (job_.options.meters) job_.options.meters->set(job_.meter);
}

Worker::~Worker() {
  if (job_.options.meters) job_.options.meters->set(nullptr);
  halt();
}

StoreOptions Worker::store_options() {
  return {.block_cache_bytes = job_.budget.block_cache,
          .checkpoint_bytes = job_.budget.checkpoint,
          .env = job_.options.env,
          .on_checkpoint =
              [this](TxId txid) {
                step(Step::checkpointed, txid);
                post([this] {
                  // The view that queries start from must let go of the deltas.
                  if (progress_) host_.revealed({store_->view(), progress_});
                });
                host_.checkpointed(txid);
                post([this, txid] { checkpoints_.push_back(txid); });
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

void Worker::start(DeltaLog& log, const LedgerEntry& entry, TxId delivered) {
  log_ = &log;
  revealed_ = store_->checkpointed();
  log.replay(std::min(delivered, revealed_), entry.txid, [&](const Delta& delta) {
    if (delta.txid > revealed_) store_->reveal(delta);
    if (delta.txid > delivered) outputs_->offer(delta);
  });
  revealed_ = entry.txid;
  // Only this disk knows that such output was delivered, until a snapshot is past it.
  if (outputs_->met_removed_sink()) store_->checkpoint_now();
  diverting_ = outputs_->divert_rows(entry);
  open_to_queries(entry.progress);
}

void Worker::step(Step reached, TxId txid) const {
  if (job_.options.on_step) job_.options.on_step(reached, txid);
}

void Worker::post(TaskQueue::Task task) {
  tasks_.post(std::move(task));
  host_.wake();
}

void Worker::post_failure(Failure failure, bool of_sink) {
  post([this, failed = std::move(failure), of_sink] { host_.failed(failed, of_sink); });
}

void Worker::post_write(std::function<void()> write) {
  writer_.post([this, action = std::move(write)] {
    try {
      if (!write_failed_) action();
    } catch (...) {
      write_failed_ = true;
      post_failure(current_fatal_failure(), false);
    }
  });
}

bool Worker::has_room() const {
  if (diverting_) return !diversion_sent_;
  // One undelivered row keeps the log from being trimmed, however little output there is.
  return checkpoints_.size() <= kMaxUnreleasedCheckpoints && store_->has_room() &&
         outputs_->has_room();
}

void Worker::tick_meter() {
  using Stall = WorkerMeter::Stall;
  static const std::size_t kMaxPending = CoordinatorOptions().max_pending;
  if (!protocol_.idle()) return job_.meter->tick({});
  if (!store_->has_room()) return job_.meter->tick(Stall::checkpoints);
  if (!diverting_ && !has_room()) return job_.meter->tick(Stall::sinks);
  job_.meter->tick(appended_.size() >= kMaxPending ? std::optional(Stall::commits) : std::nullopt);
}

bool Worker::advance() {
  tasks_.run(TaskQueue::kNoWait);
  if (halted_) return false;
  for (; !checkpoints_.empty() && outputs_->delivered_through(checkpoints_.front());
       checkpoints_.pop_front()) {
    host_.released(checkpoints_.front());
  }
  if (wanted_checkpoint_ && revealed_ >= *wanted_checkpoint_) {
    wanted_checkpoint_.reset();
    store_->checkpoint_now();
  }
  if (waiting_) begin_batch();
  if (protocol_.idle() && has_room()) protocol_.on_room(work_wanted_);
  auto commands = protocol_.advance();
  for (auto& command : commands) std::visit([&](auto& one) { obey(one); }, command);
  watch_cancelled_batch();
  tick_meter();
  return !commands.empty();
}

void Worker::obey(WorkerProtocol::Process& process) {
  work_wanted_ = false;
  if (injects_retry(Step::cut, process.cut.txid)) return;
  waiting_ = std::move(process.cut);
  wait_until_ = Clock::now() + kListingPatience;
  begin_batch();
}

void Worker::begin_batch() {
  const std::span partitions(waiting_->from.partitions);
  const auto unseen = partitions.subspan(std::min(listed_partitions_, partitions.size()));
  if (!sources_list(job_, unseen) && Clock::now() < wait_until_) return;
  listed_partitions_ = waiting_->from.partitions.size();
  if (diverting_) waiting_->max_records = 0;
  processing_ = true;
  job_.meter->batch_began();
  executors_->process(*std::exchange(waiting_, std::nullopt), store_->view());
}

void Worker::obey(WorkerProtocol::Cancel /*cancel*/) {
  if (std::exchange(waiting_, std::nullopt)) protocol_.on_failed({});
  if (!processing_) return;
  executors_->cancel();
  if (!cancelled_at_) cancelled_at_ = Clock::now();
}

void Worker::obey(WorkerProtocol::Append append) {
  appended_.push_back(std::exchange(processed_, {}));
  post_write([this, append, delta = appended_.back()] {
    if (append.epoch != epoch_) return;
    try {
      log_->append(append.epoch, delta);
    } catch (const Retry& retry) {
      return post([this, append, cause = std::string(retry.what())] {
        protocol_.on_append_failed(append.epoch, append.txid, cause);
      });
    }
    step(Step::prepared, append.txid);
    post([this, append] { protocol_.on_appended(append.epoch, append.txid); });
  });
}

void Worker::obey(WorkerProtocol::Reveal& command) {
  for (; revealed_ < command.entry.txid; appended_.pop_front()) reveal(appended_.front());
  open_to_queries(std::move(command.entry.progress));
  step(Step::revealed, revealed_);
}

void Worker::obey(WorkerProtocol::Recover& command) {
  epoch_ = command.entry.epoch;
  executors_->reset();
  const bool dropped = !appended_.empty() && appended_.back().txid > command.entry.txid;
  appended_.clear();
  diversion_sent_ = false;
  listed_partitions_ = 0;
  log_->replay(revealed_, command.entry.txid, [&](const Delta& delta) { reveal(delta); });
  job_.meter->recovered(command.entry, dropped);
  open_to_queries(std::move(command.entry.progress));
  work_wanted_ = true;
}

void Worker::reveal(const Delta& delta) {
  store_->reveal(delta);
  revealed_ = delta.txid;
  job_.meter->batch_committed(delta.txid);
  outputs_->offer(delta);
}

void Worker::open_to_queries(Progress progress) {
  const auto has_committed = [&](const RowAddress& row) {
    return std::ranges::count(progress.diverted_rows, row) > 0;
  };
  if (diverting_ && std::ranges::all_of(diverting_->rows, has_committed)) {
    diverting_.reset();
    outputs_->start(revealed_, progress);
  }
  job_.committed = revealed_;
  // Spouts are waiting for their acks.
  if (std::ranges::any_of(job_.plan->sources, [](auto& source) { return source.open != nullptr; }))
    work_wanted_ = true;
  progress_ = std::make_shared<const Progress>(std::move(progress));
  host_.revealed({store_->view(), progress_});
}

bool Worker::injects_retry(Step reached, TxId txid) {
  try {
    step(reached, txid);
    return false;
  } catch (const Retry& retry) {
    job_.meter->batch_failed({.cause = retry.what()});
    protocol_.on_failed({.cause = retry.what()});
    return true;
  }
}

void Worker::on_batch_end(BatchOutcome outcome) {
  processing_ = false;
  const bool cancelled = std::exchange(cancelled_at_, std::nullopt).has_value();
  if (halted_) return;
  if (outcome.of_disk) {
    // In a cluster, another process can take over the slot.
    host_.failed(*outcome.failure, false);
    outcome.failure->kind = Failure::Kind::retry;
  }
  if (outcome.failure) {
    job_.meter->batch_failed(cancelled ? Failure{} : *outcome.failure);
    return protocol_.on_failed(std::move(*outcome.failure));
  }

  BatchReport& report = outcome.report;
  if (diverting_) {
    diversion_sent_ = report.wrote = outcome.more = true;
    report.diverted_rows = diverting_->rows;
    std::ranges::copy(diverting_->interventions, std::back_inserter(report.interventions));
    outcome.delta.outbox =
        std::make_shared<const std::string>(*outcome.delta.outbox + diverting_->outbox);
  }
  const bool has_work = report.wrote || !report.partitions.empty();
  if (has_work && injects_retry(Step::processed, outcome.delta.txid)) return;
  lag_ = outcome.lag;
  if (outcome.more) work_wanted_ = true;
  processed_ = std::move(outcome.delta);
  const auto records = report.counters.find("records");
  job_.meter->batch_processed(
      processed_.txid, records != report.counters.end() ? records->second : 0,
      processed_.changes->size() + processed_.outbox->size(), std::move(outcome.rejections));
  protocol_.on_processed(std::move(report));
}

/// A thread cannot be taken back from user code, so the process must go.
void Worker::watch_cancelled_batch() const {
  if (!cancelled_at_ || Clock::now() < *cancelled_at_ + job_.options.batch_timeout) return;
  const std::string running = executors_->running();
  if (running.empty()) return;
  host_.before_exit();
  log_error(fmt::format(
      "{} has not returned for over {} ms, so the process exits. All that was committed is "
      "intact. Mend that code, or raise --batch-timeout",
      running, job_.options.batch_timeout.count()));
  std::_Exit(1);
}

void Worker::halt() {
  halted_ = true;
  obey(WorkerProtocol::Cancel{});
  while (processing_) {
    watch_cancelled_batch();
    tasks_.run(Clock::now() + kTick);
  }
}

}  // namespace tine::detail
