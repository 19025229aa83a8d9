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

std::shared_ptr<WorkerMeter> new_meter(const BoundJob& job) {
  std::vector<std::string> sinks;
  for (const PlanSink& sink : job.plan->sinks) sinks.push_back(sink.name);
  if (job.options.dead_letters) sinks.push_back(kDeadLetterSink);
  return std::make_shared<WorkerMeter>(job.plan, job.options.threads, std::move(sinks));
}

/// They wait for their acks, which only a batch gives them.
bool has_spouts(const Plan& plan) {
  return std::ranges::any_of(plan.sources, [](auto& source) { return source.open != nullptr; });
}

}  // namespace

Worker::Worker(BoundJob& job, WorkerHost& host, std::atomic<bool>& work_wanted, Exchange* exchange)
    : WorkerLogic(work_wanted), job_(job), host_(host), store_(host.open_store(store_options())) {
  job_.catalog = store_->catalog();
  job_.meter = new_meter(job_);
  outputs_.emplace(
      job_, *store_, [this] { host_.before_open(); }, [this] { host_.wake(); },
      [this](Failure failure) { post_failure(std::move(failure), true); });
  executors_ = std::make_unique<ExecutorPool>(job_, exchange, [this](BatchOutcome outcome) {
    post([this, done = std::move(outcome)]() mutable { on_batch_end(std::move(done)); });
  });
  if (job_.options.meters) job_.options.meters->set(job_.meter);
  measure_states();
}

void Worker::measure_states() {
  if (!job_.options.meters) return;
  measurer_.post([this, meter = job_.meter] {
    std::vector<std::uint64_t> bytes;
    try {
      for (const PlanState& state : job_.plan->states)
        bytes.push_back(store_->stored_bytes(store_->catalog().state(state.spec.name)));
    } catch (...) {
      return post_failure(current_fatal_failure(), false);
    }
    meter->set_stored_bytes(std::move(bytes));
  });
}

Worker::~Worker() {
  if (job_.options.meters) job_.options.meters->set(nullptr);
  halt();
}

StoreOptions Worker::store_options() {
  return {.block_cache_bytes = job_.budget.block_cache,
          .checkpoint_bytes = job_.budget.checkpoint,
          .log_bytes = job_.budget.log,
          .env = job_.options.env,
          .on_checkpoint =
              [this](TxId txid) {
                step(Step::checkpointed, txid);
                post([this] {
                  // The view that queries start from must let go of the deltas.
                  if (progress_) host_.revealed({store_->view(), progress_});
                });
                host_.checkpointed(txid);
                post([this, txid] {
                  watch_checkpoint(txid);
                  measure_states();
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

void Worker::start(DeltaLog& log, const LedgerEntry& entry, TxId delivered) {
  log_ = &log;
  roll_forward(log, store_->checkpointed(), entry.txid, delivered);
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

std::int64_t Worker::lag() const {
  return lag_ == kUnknownLag ? lag_ : lag_ + executors_->lag_growth();
}

bool Worker::has_room() const {
  if (diverting_) return !diversion_sent_;
  // Deltas are this large only if single records are.
  if (pending_bytes() > 8 * job_.budget.batch + kKeptScratchBytes) return false;
  return WorkerLogic::has_room() && store_->has_room() && outputs_->has_room();
}

void Worker::tick_meter() {
  using Stall = WorkerMeter::Stall;
  static const std::size_t kMaxPending = CoordinatorOptions().max_pending;
  job_.meter->set_rest(job_.paused                     ? Rest::paused
                       : Clock::now() < on_time_until_ ? Rest::for_latency
                                                       : Rest::none);
  if (!idle()) return job_.meter->tick({});
  if (!store_->has_room()) return job_.meter->tick(Stall::checkpoints);
  if (!diverting_ && !has_room()) return job_.meter->tick(Stall::sinks);
  job_.meter->tick(pending() >= kMaxPending ? std::optional(Stall::commits) : std::nullopt);
}

bool Worker::advance() {
  tasks_.run(TaskQueue::kNoWait);
  if (halted_) return false;
  if (waiting_) begin_batch();
  awaits_sinks_ = outputs_->are_ending_writes() && Clock::now() < awaits_sinks_until_;
  const bool worked = WorkerLogic::advance();
  watch_cancelled_batch();
  tick_meter();
  return worked;
}

void Worker::process(Cut cut) {
  if (injects_retry(Step::cut, cut.txid)) return;
  waiting_ = std::move(cut);
  wait_until_ = Clock::now() + kListingPatience;
  begin_batch();
}

void Worker::begin_batch() {
  const auto unseen = waiting_->from.partitions.to_vector(listed_partitions_);
  if (!sources_list(job_, unseen) && Clock::now() < wait_until_) return;
  listed_partitions_ = waiting_->from.partitions.size();
  if (diverting_) waiting_->max_records = 0;
  processing_ = true;
  if (!has_spouts(*job_.plan)) awaits_sinks_until_ = Clock::now() + job_.options.latency / 2;
  job_.meter->batch_began();
  executors_->process(*std::exchange(waiting_, std::nullopt), store_->view());
}

void Worker::cancel() {
  if (std::exchange(waiting_, std::nullopt)) on_failed({});
  if (!processing_) return;
  executors_->cancel();
  if (!cancelled_at_) cancelled_at_ = Clock::now();
}

void Worker::write(Epoch epoch, const Delta& delta) {
  post_write([this, epoch, delta] {
    if (!is_current(epoch)) return;
    try {
      log_->append(epoch, delta);
    } catch (const Retry& retry) {
      return post([this, epoch, txid = delta.txid, cause = std::string(retry.what())] {
        on_write_failed(epoch, txid, cause);
      });
    }
    step(Step::prepared, delta.txid);
    post([this, epoch, txid = delta.txid] { on_written(epoch, txid); });
  });
}

void Worker::apply(const Delta& delta) {
  store_->reveal(delta);
  if (progress_) job_.meter->batch_committed(delta.txid);
}

void Worker::committed(LedgerEntry entry) {
  open_to_queries(std::move(entry.progress));
  step(Step::revealed, revealed());
}

void Worker::recovered(LedgerEntry entry, bool dropped) {
  executors_->reset();
  awaits_sinks_until_ = {};
  diversion_sent_ = false;
  listed_partitions_ = 0;
  job_.meter->recovered(entry, dropped);
  open_to_queries(std::move(entry.progress));
}

void Worker::open_to_queries(Progress progress) {
  const auto has_committed = [&](const RowAddress& row) {
    return std::ranges::count(progress.diverted_rows, row) > 0;
  };
  if (diverting_ && std::ranges::all_of(diverting_->rows, has_committed)) {
    diverting_.reset();
    outputs_->start(revealed(), progress);
  }
  job_.committed = revealed();
  if (has_spouts(*job_.plan)) work_wanted_ = true;
  progress_ = std::make_shared<const Progress>(std::move(progress));
  job_.meter->revealed(*progress_);
  host_.revealed({store_->view(), progress_});
}

bool Worker::injects_retry(Step reached, TxId txid) {
  try {
    step(reached, txid);
    return false;
  } catch (const Retry& retry) {
    job_.meter->batch_failed({.cause = retry.what()});
    on_failed({.cause = retry.what()});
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
    return on_failed(std::move(*outcome.failure));
  }

  BatchReport& report = outcome.report;
  if (diverting_) {
    diversion_sent_ = report.wrote = outcome.more = true;
    report.diverted_rows = diverting_->rows;
    std::ranges::copy(diverting_->interventions, std::back_inserter(report.interventions));
    outcome.delta.outbox =
        std::make_shared<const std::string>(*outcome.delta.outbox + diverting_->outbox);
  }
  if (report.has_work() && injects_retry(Step::processed, outcome.delta.txid)) return;
  lag_ = outcome.lag;
  on_time_until_ = Clock::now() + (outcome.more ? Duration(0) : job_.options.latency);
  report.has_more = outcome.more;
  if (outcome.more) work_wanted_ = true;
  // A backlog does not wait, even if none of it could be fetched in time.
  if (outcome.more || (lag_ > 0 && !report.has_work())) awaits_sinks_until_ = {};
  const Delta& delta = outcome.delta;
  job_.meter->batch_processed(delta.txid, std::move(outcome.outcomes),
                              delta.changes->size() + delta.outbox->size(),
                              std::move(outcome.rejections));
  on_processed(std::move(outcome.delta), std::move(report));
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
  cancel();
  while (processing_) {
    watch_cancelled_batch();
    tasks_.run(Clock::now() + kTick);
  }
}

}  // namespace tine::detail
