#include "executor_pool.hpp"

#include <fmt/format.h>

#include <set>

#include "tine/detail/exceptions.hpp"
#include "tine/detail/once_flags.hpp"

namespace tine::detail {
namespace {

/// Half of what one RocksDB value can hold.
constexpr std::size_t kMaxDeltaBytes = std::size_t{2} << 30;
/// An idle job cuts batches more often than this, so only a held or inactive one waits so long.
constexpr std::chrono::seconds kLagInterval(1);

/// A cluster's cut carries the diversions of all workers and of the batches still to commit, in one
/// message of at most 4 MiB.
constexpr std::size_t kMaxDiversionBytes = std::size_t{512} << 10;

/// Has a batch with too many bad records replay as a smaller one, which finds its own again.
void limit_diversions(Failure& failure, std::size_t records, std::size_t max_bytes) {
  std::size_t bytes = 0;
  for (const Diversion& diversion : failure.diversions) {
    bytes += diversion.thrower.size() + diversion.cause.size() + 32;
  }
  if (bytes <= max_bytes || records <= 1) return;
  failure.diversions.clear();
  failure.records = std::max<std::size_t>(1, records * max_bytes / bytes);
}

/// The most records that one executor has read, and at least 1.
std::size_t most_read(const std::vector<std::unique_ptr<Executor>>& executors) {
  std::size_t most = 1;
  for (const auto& executor : executors) most = std::max(most, executor->result().records);
  return most;
}

Unfinished unfinished_of(const Plan& plan, const SharedBatch& batch,
                         const std::vector<std::unique_ptr<Executor>>& executors) {
  Unfinished all;
  for (const auto& [node, time] : batch.unfinished.by_node) {
    all.operators[plan.states[plan.nodes.at(node).state.value()].spec.name] = time;
    all.now = batch.operators_now();
  }
  for (const auto& executor : executors) {
    for (const std::size_t state : executor->result().backlogs)
      all.backlogs[plan.states[state].spec.name] = plan.states[state].backlog_types;
  }
  return all;
}

void report_fill(BatchReport& report, const std::vector<std::unique_ptr<Executor>>& executors,
                 bool migrates) {
  report.has_filled = std::exchange(report.caught_up, false) && !migrates;
  for (const auto& executor : executors) {
    report.has_filled &= !executor->result().has_rows_left;
    for (auto& [table, cursors] : executor->result().replayed)
      report.replayed[table].merge(cursors);
  }
  report.wrote |= !report.replayed.empty();
}

std::shared_ptr<const std::string> joined_changes(
    const std::vector<std::unique_ptr<Executor>>& executors) {
  std::size_t size = 0;
  for (const auto& executor : executors) size += executor->result().changes.size();
  auto all = std::make_shared<std::string>();
  for (const auto& executor : executors) {
    std::string own = std::move(executor->result().changes);
    if (own.size() == size && own.capacity() - size <= size / 8) {
      *all = std::move(own);
    } else if (!own.empty()) {
      all->reserve(size);
      all->append(own);
    }
  }
  return all;
}

/// At most, and 0 if there is none.
std::size_t output_bytes(const std::vector<std::unique_ptr<Executor>>& executors) {
  std::size_t size = 0;
  for (const auto& executor : executors) {
    for (const OutboxWriter& writer : executor->outboxes()) size += writer.bytes();
  }
  return size;
}

std::shared_ptr<const std::string> joined_output(
    const std::vector<std::unique_ptr<Executor>>& executors, std::size_t bytes) {
  auto all = std::make_shared<std::string>();
  all->reserve(bytes);
  for (const auto& executor : executors) {
    for (OutboxWriter& writer : executor->outboxes()) writer.seal(*all);
  }
  return all;
}

}  // namespace

ExecutorPool::ExecutorPool(const BoundJob& job, Exchange* exchange,
                           std::function<void(BatchOutcome)> done)
    : job_(job),
      exchange_(exchange),
      done_(std::move(done)),
      stages_(Pipeline::stages(*job.plan, std::nullopt)),
      batch_(job),
      executors_(job.options.threads),
      busy_(job.options.threads),
      step_end_(static_cast<std::ptrdiff_t>(job.options.threads), StepEnd{this}) {
  reset();
  for (std::size_t index = 0; index < job.options.threads; ++index) {
    threads_.emplace_back([this, index] { work(index); });
  }
}

ExecutorPool::~ExecutorPool() {
  const std::lock_guard lock(mutex_);
  for (const auto& executor : executors_) executor->interrupted = true;
  quitting_ = true;
  started_.notify_all();
}

void ExecutorPool::reset() {
  const std::lock_guard lock(between_batches_);
  for (std::size_t index = 0; index < executors_.size(); ++index) {
    decltype(Context::lasting_tasks) lasting_tasks;
    if (executors_[index]) lasting_tasks = std::move(executors_[index]->lasting_tasks);
    executors_[index].reset();
    executors_[index] = std::make_unique<Executor>(job_, batch_, index);
    executors_[index]->lasting_tasks = std::move(lasting_tasks);
  }
  batch_.inputs.reset();
}

void ExecutorPool::process(Cut cut, std::shared_ptr<const View> view) {
  batch_.cut = std::move(cut);
  batch_.view = std::move(view);
  batch_.unfinished = {};

  batch_.started = std::chrono::steady_clock::now();
  batch_.inputs.begin(batch_.cut.from, batch_.cut.now, job_.options.whole_batches);
  {
    const std::lock_guard lock(mutex_);
    ++batches_;
  }
  started_.notify_all();
}

void ExecutorPool::cancel() {
  for (const auto& executor : executors_) executor->interrupted = true;
}

std::string ExecutorPool::running() const {
  std::set<std::string> names;
  for (std::size_t index = 0; index < executors_.size(); ++index) {
    if (busy_[index]) names.insert(job_.plan->nodes[executors_[index]->running].name);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

std::int64_t ExecutorPool::lag_growth() const {
  std::int64_t all = 0;
  for (const auto& executor : executors_) all += executor->lag_growth;
  return all;
}

bool ExecutorPool::await_batch(std::size_t index, std::uint64_t seen) {
  while (true) {
    if (std::unique_lock lock(mutex_);
        started_.wait_for(lock, kLagInterval, [&] { return batches_ > seen || quitting_; })) {
      return batches_ > seen;
    }
    const std::shared_lock lock(between_batches_);
    executors_[index]->measure_lag();
    if (!job_.paused) continue;
    for (const auto& [node, tasks] : executors_[index]->lasting_tasks) tasks->pause();
  }
}

void ExecutorPool::work(std::size_t index) {
  pthread_setname_np(pthread_self(), "tine-executor");
  for (std::uint64_t seen = 0; await_batch(index, seen); ++seen) {
    Executor& executor = *executors_[index];
    for (std::size_t step = 0; step <= stages_; ++step) {
      busy_[index] = true;
      if (step == 0) {
        executor.read();
      } else {
        executor.end_stage(step - 1);
      }
      // Other threads read on, so that one replay diverts their bad records too.
      const std::optional<Blame>& blame = executor.result().blame;
      if (blame && blame->failure.kind != Failure::Kind::divert) cancel();
      if (step == stages_ && !blame) executor.seal();
      busy_[index] = false;
      step_end_.arrive_and_wait();
    }
  }
  // Millions of rows are freed several times faster by the thread that made them.
  executors_[index]->end();
}

void ExecutorPool::share_step() {
  if (step_ == 0) {
    batch_.has_input =
        std::ranges::any_of(executors_, [](const auto& one) { return one->result().records > 0; });
    batch_.changed.clear();
    for (const auto& executor : executors_) {
      std::ranges::copy(executor->result().changed, std::back_inserter(batch_.changed));
    }
    for (const std::uint32_t id : batch_.changed) batch_.inputs.note(id);
  }
  for (const auto& executor : executors_) batch_.unfinished.add(executor->result().unfinished);
  if (exchange_ != nullptr && batch_.has_parcels(step_)) {
    auto parcels =
        exchange_->swap(batch_.cut, step_, batch_.pack(step_), executors_.front()->interrupted);
    if (!parcels) return;
    batch_.unpack(step_, std::move(*parcels));
  }
  if (step_ > 0) return;
  for (const auto& executor : executors_) executor->has_input = batch_.has_input;
  batch_.watermarks = batch_.inputs.watermarks(batch_.cut.from);
  if (batch_.cut.from.unfinished.empty()) return;
  // Partitions that are not read may look idle, so time stands still until the firing is done.
  for (std::size_t source = 0; source < batch_.watermarks.size(); ++source) {
    batch_.watermarks[source] = batch_.cut.from.watermarks.at(job_.plan->sources[source].name);
  }
}

void ExecutorPool::end_step() {
  if (std::ranges::any_of(executors_,
                          [](const auto& one) { return one->result().blame.has_value(); }))
    cancel();
  try {
    if (!executors_.front()->interrupted) share_step();
  } catch (...) {
    executors_.front()->result().blame = {current_fatal_failure()};
    cancel();
  }
  if (++step_ <= stages_) return;
  step_ = 0;
  BatchOutcome result;
  try {
    result = outcome();
  } catch (...) {
    result.failure = current_fatal_failure();
  }
  batch_.release();
  done_(std::move(result));
}

std::optional<Failure> ExecutorPool::failure() {
  std::optional<Blame> worst;
  std::vector<Diversion> diversions;
  for (const auto& executor : executors_) {
    std::optional<Blame>& blame = executor->result().blame;
    if (!blame) continue;
    std::ranges::copy(blame->failure.diversions, std::back_inserter(diversions));
    if (!worst || blame->failure.kind > worst->failure.kind) worst = std::move(blame);
  }
  if (!worst) {
    if (executors_.front()->interrupted) return Failure{.cause = "it was cancelled"};
    return std::nullopt;
  }
  Failure& failure = worst->failure;
  const auto add_check = [&](Diversion& record) {
    for (const auto& executor : executors_)
      record.check |= executor->check_of(record.partition, record.offset);
  };
  std::ranges::for_each(diversions, add_check);
  failure.diversions = std::move(diversions);
  const std::size_t read = most_read(executors_);
  if (failure.records > 0) failure.records = std::max(failure.records, read);
  if (exchange_ != nullptr) {
    limit_diversions(failure, read, kMaxDiversionBytes / job_.placement.workers);
  }
  if (std::optional<Diversion>& record = worst->record) {
    add_check(*record);
    std::string place;
    for (const auto& executor : executors_) {
      place += executor->place(record->partition, record->offset);
    }
    // Another worker may have read it.
    if (place.empty()) place = record_address(batch_.cut.from, record->partition, record->offset);
    failure.cause = fmt::format("{} failed on {}: {}", record->thrower, place, record->cause);
    failure.remedy = "To skip this record (--on-error sets a policy for all such records)";
    failure.flag = "--skip " + record_address(batch_.cut.from, record->partition, record->offset);
    if (record->check != 0) failure.flag += fmt::format("#{}", record->check);
  }
  return std::move(failure);
}

BatchOutcome ExecutorPool::outcome() {
  for (const auto& executor : executors_) {
    const std::optional<Blame>& blame = executor->result().blame;
    if (blame && blame->of_disk) return {.failure = blame->failure, .of_disk = true};
  }
  BatchOutcome outcome{.failure = failure()};
  if (outcome.failure) return outcome;

  const std::size_t output = output_bytes(executors_);
  std::size_t bytes = output;
  for (const auto& executor : executors_) bytes += executor->result().changes.size();
  if (bytes > kMaxDeltaBytes) {
    // The replay takes half of what was read, which may be far below the budget.
    return {.failure = Failure{.kind = Failure::Kind::too_large,
                               .cause = "one batch changes and outputs more than 2 GiB",
                               .records = most_read(executors_)}};
  }
  outcome.delta = {batch_.cut.txid, joined_changes(executors_), joined_output(executors_, output)};

  BatchReport& report = outcome.report;
  report.wrote = bytes > 0 || accepts_sink_loss(job_, batch_.cut.from, batch_.cut.txid - 1);
  // Reading stops at the budget, but a later stage may shuffle many times what it is given.
  std::size_t held = 0;
  for (const auto& executor : executors_) held += executor->batch_bytes();
  report.oversized = bytes > 2 * job_.budget.batch || held > 4 * job_.budget.batch;
  const auto count = [&](const char* name, std::uint64_t more) {
    if (more > 0) report.counters[name] += more;
  };
  for (const auto& executor : executors_) {
    ExecutorResult& result = executor->result();
    count("records", result.records);
    count("rejected", result.rejected);
    outcome.outcomes.add(result.outcomes);
    count("late", executor->late_records);
    count("tombstones", executor->tombstones);
    std::ranges::move(result.interventions, std::back_inserter(report.interventions));
    std::ranges::move(result.rejections, std::back_inserter(outcome.rejections));
    for (const auto& [stage, time] : executor->waited)
      report.waited[stage] = std::max(report.waited[stage], time);
    report.full |= result.full;
    outcome.more |= result.more;
    report.skipped.merge(result.skipped);
    for (const auto& [where, drops] : executor->late_drops) report.late_drops[where] += drops;
    for (const auto& [source, spans] : result.closed_ahead) {
      TimeSpans& all = report.closed_ahead[job_.plan->sources[source].name];
      for (const auto& [start, end] : spans) add_span(all, start, end);
    }
    for (const auto& [source, time] : result.closed_through) {
      batch_.watermarks[source] = std::max(batch_.watermarks[source], time);
    }
  }
  for (std::size_t source = 0; source < batch_.watermarks.size(); ++source) {
    report.watermarks[job_.plan->sources[source].name] = batch_.watermarks[source];
  }
  outcome.outcomes.late_drops = report.late_drops;
  report.unfinished = unfinished_of(*job_.plan, batch_, executors_);
  // Messages that wait are written twice.
  report.oversized |= !report.unfinished.backlogs.empty();
  if (is_migration(job_.catalog, batch_.cut)) report.unfinished = batch_.cut.from.unfinished;
  outcome.more |= !report.unfinished.empty() || !batch_.cut.from.unfinished.empty();
  // Those who wait for the work to end must see that commit.
  report.wrote |= report.unfinished.operators != batch_.cut.from.unfinished.operators;
  report.caught_up = batch_.inputs.caught_up();
  outcome.lag = batch_.inputs.lag();
  for (const std::uint32_t id : batch_.changed) {
    const PartitionProgress& after = batch_.inputs.progress[id];
    if (after != batch_.cut.from.partitions[id]) report.partitions.emplace(id, after);
  }
  if (batch_.cut.from.fill) report_fill(report, executors_, is_migration(job_.catalog, batch_.cut));
  report_upgrade(job_.catalog, batch_.cut, executors_.front()->result().migrated, report);
  return outcome;
}

}  // namespace tine::detail
