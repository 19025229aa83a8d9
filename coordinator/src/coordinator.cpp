#include "tine/detail/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tine::detail {
namespace {

constexpr Duration kStopPatience = std::chrono::seconds(5);
using namespace std::chrono_literals;

/// Adds what a report has of the members that it shares with `to`, a report or a Progress.
void add_totals(const BatchReport& report, auto& to) {
  for (const auto& [name, count] : report.counters) to.counters[name] += count;
  for (const auto& [source, spans] : report.closed_ahead) {
    for (const auto& [start, end] : spans) add_span(to.closed_ahead[source], start, end);
  }
  to.skipped.insert(report.skipped.begin(), report.skipped.end());
  std::ranges::copy(report.interventions, std::back_inserter(to.interventions));
  std::ranges::copy(report.diverted_rows, std::back_inserter(to.diverted_rows));
}

BatchReport combined(std::map<WorkerId, BatchReport> reports) {
  BatchReport all{.caught_up = true, .has_filled = true};
  for (auto& [worker, report] : reports) {
    all.partitions.merge(report.partitions);
    for (const auto& [source, time] : report.watermarks) {
      Time& latest = all.watermarks.try_emplace(source, time).first->second;
      latest = std::max(latest, time);
    }
    for (const auto& [state, time] : report.unfinished.operators) {
      Time& least = all.unfinished.operators.try_emplace(state, time).first->second;
      least = std::min(least, time);
      all.unfinished.now = report.unfinished.now;
    }
    all.unfinished.backlogs.merge(report.unfinished.backlogs);
    add_totals(report, all);
    for (const auto& [where, count] : report.late_drops) all.late_drops[where] += count;
    for (const auto& [stage, time] : report.waited)
      all.waited[stage] = std::max(all.waited[stage], time);
    all.wrote |= report.wrote;
    all.full |= report.full;
    all.has_more |= report.has_more;
    all.oversized |= report.oversized;
    all.caught_up &= report.caught_up;
    all.has_filled &= report.has_filled;
    for (auto& [table, cursors] : report.replayed) all.replayed[table].merge(cursors);
    if (report.catalog) all.catalog = report.catalog;
  }
  return all;
}

void apply_report(const BatchReport& report, Progress& progress) {
  progress.unfinished = report.unfinished;
  for (const auto& [id, moved] : report.partitions) progress.partitions.set(id, moved);
  add_late_drops(progress, report.late_drops);
  for (const auto& [source, time] : report.watermarks) progress.watermarks[source] = time;
  add_totals(report, progress);
  for (const auto& [table, cursors] : report.replayed) {
    for (const auto& [shard, next] : cursors) progress.fill.value().tables[table][shard] = next;
  }
  for (auto& [source, spans] : progress.closed_ahead) {
    const Time watermark = progress.watermarks[source];
    std::erase_if(spans, [&](const auto& span) { return span.second <= watermark; });
  }
}

}  // namespace

Coordinator::Coordinator(CoordinatorOptions options, LedgerEntry decided)
    : options_(std::move(options)),
      sizer_(options_.latency, options_.batch_timeout, options_.first_records) {
  on_epoch_raised(std::move(decided));
}

void Coordinator::on_message(WorkerId from, ToCoordinator message, Instant now) {
  const Epoch epoch = std::visit([](const auto& any) { return any.epoch; }, message);
  if (epoch != head_.epoch || phase_ == Phase::raising || phase_ == Phase::finished) return;
  std::visit(Overloaded{
                 [&](Ready ready) {
                   if (ready.after != attempt_) return;
                   ready_.insert(from);
                   work_ |= ready.work;
                 },
                 [&](Processed& processed) {
                   if (!open_ || processed.attempt != attempt_) return;
                   open_->reports.emplace(from, std::move(processed.report));
                   if (open_->reports.size() == options_.workers) close_batch(now);
                 },
                 [&](Prepared prepared) {
                   if (open_ && prepared.txid > head_.txid) open_->prepared.insert(from);
                   for (PendingBatch& batch : pending_) {
                     if (batch.entry.txid == prepared.txid) batch.prepared.insert(from);
                   }
                 },
                 [&](Failed& failed) { on_failed(std::move(failed), now); },
             },
             message);
}

void Coordinator::on_failed(Failed failed, Instant now) {
  std::erase_if(pending_,
                [&](const PendingBatch& batch) { return batch.entry.txid >= failed.txid; });
  fail(std::move(failed.failure), now);
}

void Coordinator::on_epoch_raised(LedgerEntry decided) {
  if (phase_ != Phase::raising) return;
  commands_.emplace_back(Broadcast{Reset{decided}});
  // Partitions found since the last decision keep their ids, which diversions may name.
  const std::size_t known = head_.progress.partitions.size();
  for (std::size_t id = decided.progress.partitions.size(); id < known; ++id) {
    decided.progress.partitions.push_back(found_.at(id));
  }
  head_ = std::move(decided);
  phase_ = Phase::running;
  attempt_ = 0;
  ready_.clear();
  work_ = must_close_ = input_done_ = false;
}

void Coordinator::on_decided(Epoch epoch, TxId txid) {
  if (epoch != head_.epoch || !deciding_) return;
  std::optional<LedgerEntry> last;
  for (; !pending_.empty() && pending_.front().entry.txid <= txid; pending_.pop_front()) {
    last = std::move(pending_.front().entry);
  }
  if (!last) return;
  deciding_ = false;
  if (txid >= failed_txid_) back_off_ = 0ms;
  std::erase_if(options_.diversions, [&](const Diversion& diversion) {
    const auto& partitions = last->progress.partitions;
    // A record that a person skips may already be held by an operator.
    return !diversion.thrower.empty() && diversion.partition < partitions.size() &&
           diversion.offset < partitions[diversion.partition].position.offset;
  });
  commands_.emplace_back(Broadcast{Decided{std::move(*last)}});
}

void Coordinator::on_failure(Failure failure, Instant now) {
  if (phase_ == Phase::finished) return;
  fail(std::move(failure), now);
  drain_deadline_ = now;
}

void Coordinator::add_partition(PartitionProgress partition) {
  found_[head_.progress.partitions.size()] = partition;
  head_.progress.partitions.push_back(std::move(partition));
}

bool Coordinator::settled() const { return idle() && !work_; }

void Coordinator::check_deadlines(Instant now) {
  if (open_ && now >= open_->cut_at + options_.batch_timeout) {
    sizer_.shrink(sizer_.max_records(), 4);
    fail({.cause = fmt::format("it outlasted the batch timeout of {} ms",
                               options_.batch_timeout.count())},
         now);
  }
  if (phase_ == Phase::running && !pending_.empty() &&
      pending_.front().prepared.size() < options_.workers &&
      now >= pending_.front().closed_at + options_.batch_timeout) {
    on_failure({.cause = "a worker did not log its part within the batch timeout"}, now);
  }
}

bool Coordinator::is_ending(Instant now) const {
  return fatal_ || input_done_ || (stop_by_ && (!is_unfinished() || now >= *stop_by_));
}

std::vector<Coordinator::Command> Coordinator::advance(Instant now) {
  if (stopping_ && !stop_by_) stop_by_ = now + kStopPatience;
  wake_at_ = Instant::max();
  check_deadlines(now);
  // Earlier batches may commit first, so that a batch that keeps failing cannot starve them.
  if (phase_ == Phase::draining && (pending_.empty() || now >= drain_deadline_)) {
    pending_.clear();
    deciding_ = false;
    phase_ = fatal_ ? Phase::running : Phase::raising;
    if (!fatal_) commands_.emplace_back(RaiseEpoch{});
  }
  if (phase_ == Phase::raising && fatal_) phase_ = Phase::running;
  decide_prepared();
  if (phase_ == Phase::running && !open_) {
    if (!is_ending(now)) {
      const bool room = ready_.size() == options_.workers && pending_.size() < options_.max_pending;
      const bool wanted = is_unfinished() || ((work_ || must_close_) && !paused_);
      if (wanted && room) {
        if (now >= next_cut_) {
          cut(now);
        } else {
          wake_at_ = next_cut_;
        }
      }
    } else if (pending_.empty()) {
      phase_ = Phase::finished;
      if (is_unfinished() && !fatal_) {
        commands_.emplace_back(
            Warn{"the last input has effects left to give, which the next batches will give"});
      }
      commands_.emplace_back(Finish{fatal_});
    }
  }
  return std::exchange(commands_, {});
}

void Coordinator::cut(Instant now) {
  ++cuts_;
  work_ = false;
  ready_.clear();
  open_ = OpenBatch{.cut_at = now, .closing = must_close_};
  const bool reads = !must_close_ && head_.progress.unfinished.empty();
  commands_.emplace_back(Broadcast{Cut{.epoch = head_.epoch,
                                       .txid = head_.txid + 1,
                                       .attempt = ++attempt_,
                                       .now = options_.wall_clock(),
                                       .from = head_.progress,
                                       .max_records = reads ? sizer_.max_records() : 0,
                                       .closing = must_close_,
                                       .diversions = options_.diversions,
                                       .singly = head_.txid < singly_through_}});
}

void Coordinator::close_batch(Instant now) {
  OpenBatch batch = *std::exchange(open_, std::nullopt);
  const BatchReport report = combined(std::move(batch.reports));
  sizer_.on_processed(report, std::chrono::duration_cast<Duration>(now - batch.cut_at));
  apply_report(report, head_.progress);
  const bool ends_fill = report.has_filled && report.unfinished.empty();
  if (ends_fill) end_fill(head_.progress);
  // With no work there is no batch and no write, and the txid is used again.
  if (report.has_work() || ends_fill || head_.txid < least_txid_) {
    ++head_.txid;
    if (report.catalog) head_.progress.catalog = *report.catalog;
    pending_.push_back({.entry = head_, .closed_at = now, .prepared = std::move(batch.prepared)});
    if (!options_.until_caught_up) next_cut_ = batch.cut_at + sizer_.spacing_after(report);
    commands_.emplace_back(Broadcast{Prepare{head_.epoch, attempt_}});
  }
  // The rest of the job's operators and readers are made with the next epoch.
  if (ends_fill) fail({.kind = Failure::Kind::divert}, now);
  if (options_.until_caught_up && (report.caught_up || batch.closing) &&
      report.unfinished.empty()) {
    must_close_ = options_.close_windows && !batch.closing;
    input_done_ = !must_close_;
  }
}

void Coordinator::decide_prepared() {
  if (deciding_) return;
  const LedgerEntry* last = nullptr;
  for (const PendingBatch& batch : pending_) {
    if (batch.prepared.size() < options_.workers) break;
    // Queries read only commits that leave no work, so such a one is not passed over.
    if (last != nullptr && last->progress.unfinished.empty() &&
        !batch.entry.progress.unfinished.empty())
      break;
    last = &batch.entry;
  }
  if (last == nullptr) return;
  deciding_ = true;
  commands_.emplace_back(Decide{*last});
}

void Coordinator::fail(Failure failure, Instant now) {
  using Kind = Failure::Kind;
  // After a batch's first failure, the budget is no longer what it was cut with.
  if (failure.kind == Kind::too_large && phase_ == Phase::running && sizer_.max_records() == 1) {
    failure.kind = Kind::fatal;
  }
  if (failure.kind == Kind::fatal && !fatal_) fatal_ = failure;
  if (phase_ != Phase::running) return;
  phase_ = Phase::draining;
  drain_deadline_ = now + options_.batch_timeout;
  open_.reset();
  if (failure.singly) singly_through_ = head_.txid + 1;
  std::ranges::move(failure.diversions, std::back_inserter(options_.diversions));
  if (failure.kind == Kind::too_large) sizer_.shrink(sizer_.max_records(), 2);
  if (failure.records > 0) sizer_.shrink(failure.records, 2);
  if (failure.kind == Kind::retry) {
    failed_txid_ = head_.txid + 1;
    back_off_ = std::clamp(2 * back_off_, options_.back_off, options_.max_back_off);
    next_cut_ = now + back_off_;
    commands_.emplace_back(Warn{fmt::format("batch {} failed and replays in {} ms: {}",
                                            failed_txid_, back_off_.count(), failure.cause)});
  }
}

}  // namespace tine::detail
