#include "tine/detail/outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dead_letter.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/lone_sinks.hpp"
#include "tine/detail/once_flags.hpp"
#include "tine/detail/worker_meter.hpp"

namespace tine::detail {

Outputs::Outputs(BoundJob& job, Store& store, const std::function<void()>& before_open,
                 const std::function<void()>& on_progress,
                 const std::function<void(Failure)>& on_failure)
    : job_(job), store_(store), publishers_(job.catalog.sinks.size()) {
  job.outboxes.clear();
  const std::vector<PlanSink> sinks = bound_sinks(*job.plan, job.options);
  for (const PlanSink& planned : sinks) {
    const std::string& name = planned.name;
    const auto id = static_cast<std::size_t>(std::ranges::find(job.catalog.sinks, name) -
                                             job.catalog.sinks.begin());
    SinkOptions sink_options = sink_identity(job.catalog, name, job.placement.slot);
    sink_options.buffer_bytes = job.budget.outboxes / sinks.size();
    publishers_[id] = std::make_unique<Publisher>(
        planned.factory,
        PublisherOptions{.sink = std::move(sink_options),
                         .delivered = store.delivered(name),
                         .guards_first_run = guards_first_run(job.catalog, job.options),
                         .before_open = before_open,
                         .on_delivered =
                             [&job, &store, sink = name](TxId txid) {
                               if (job.options.on_step) job.options.on_step(Step::published, txid);
                               store.note_delivered(sink, txid);
                             },
                         .on_progress = on_progress,
                         .on_failure = on_failure},
        job.meter->sink(job.outboxes.size()));
    job.outboxes.emplace_back(name, id, publishers_[id]->limits());
  }
}

void Outputs::offer(const Delta& delta) {
  for_each_outbox_section(*delta.outbox, [&](std::size_t id, std::string_view /*rows*/) {
    if (id >= publishers_.size())
      throw_damaged("the log has output for a sink that the catalog lacks");
  });
  for (std::size_t id = 0; id < publishers_.size(); ++id) {
    PendingOutput output(delta, id, job_.placement.slot);
    const std::string& name = job_.catalog.sinks[id];
    if (publishers_[id]) {
      publishers_[id]->offer(std::move(output));
    } else if (output.bytes() > 0 && delta.txid > store_.delivered(name)) {
      throw_undelivered(name, delta.txid);
    } else if (output.bytes() > 0) {
      met_removed_sink_ = true;
    }
  }
}

Publisher* Outputs::named(const std::string& sink) const {
  for (const auto& publisher : publishers_) {
    if (publisher && publisher->name() == sink) return publisher.get();
  }
  return nullptr;
}

DivertedRows Outputs::divert_rows(const LedgerEntry& entry) {
  const auto pending = [&](const RowAddress& row) {
    Publisher* const publisher = named(row.sink);
    return publisher != nullptr ? publisher->find(row.txid) : nullptr;
  };
  const std::vector<RowAddress>& diverted = entry.progress.diverted_rows;
  for (const RowAddress& row : diverted) {
    if (PendingOutput* const output = pending(row)) output->divert(row.row);
  }

  DivertedRows ordered;
  std::optional<OutboxWriter> dead_letters;
  if (job_.options.dead_letters) dead_letters = job_.outboxes.back();
  for (const RowAddress& row : job_.options.divert) {
    if (std::ranges::count(diverted, row) > 0 || std::ranges::count(ordered.rows, row) > 0)
      continue;
    const auto [layout, slot, workers] = job_.placement;
    if (std::clamp<std::int64_t>(row.row / kRowsPerSlot, 0, workers - 1) != slot) continue;
    const std::string address = fmt::format("{}:{}@{}", row.sink, row.txid, row.row);
    PendingOutput* const output = pending(row);
    bool found = false;
    if (output != nullptr) {
      output->for_each([&](const RawRecord& record) {
        if (record.offset != row.row) return;
        found = true;
        if (!dead_letters || row.sink == kDeadLetterSink) return;
        add_dead_letter(*dead_letters, {.sink = row.sink, .txid = row.txid}, record,
                        "--divert names it");
      });
    }
    if (!found) throw Error(fmt::format("--divert {}: no such row is waiting for a sink", address));
    output->divert(row.row);
    ordered.rows.push_back(row);
    ordered.interventions.push_back(fmt::format("txid {}: diverted {}", entry.txid, address));
    log_warning(ordered.interventions.back());
  }
  if (dead_letters) dead_letters->seal(ordered.outbox);
  return ordered;
}

void Outputs::start(TxId decided, const Progress& progress) {
  for (const auto& publisher : publishers_) {
    if (publisher) publisher->start(decided, accepts_loss(publisher->name(), progress, decided));
  }
}

std::vector<SavedOutput> Outputs::undelivered(TxId txid) const {
  std::vector<SavedOutput> batches;
  for (const auto& publisher : publishers_) {
    if (!publisher) continue;
    for (const PendingOutput& pending : publisher->pending()) {
      if (pending.txid() > txid) break;
      SavedOutput& saved = batches.emplace_back(SavedOutput{publisher->name(), pending.txid()});
      OutboxWriter rows(saved.sink, 0, {.record_bytes = ~std::size_t{0}});
      pending.for_each([&](const RawRecord& record) {
        ++saved.rows;
        if (!record.value) return rows.add_tombstone(record);
        rows.add(record, [&](std::string& out) { out.append(*record.value); });
      });
      rows.seal(saved.outbox);
    }
  }
  return batches;
}

bool Outputs::has_room() const {
  std::size_t bytes = 0;
  for (const auto& publisher : publishers_) {
    if (!publisher) continue;
    // An old copy of the directory could otherwise overtake the cursor that gives it away.
    if (!publisher->connected()) return false;
    bytes += publisher->pending_bytes();
  }
  return bytes < job_.budget.outboxes;
}

bool Outputs::drained() const {
  return std::ranges::all_of(publishers_, [](const auto& one) { return !one || one->drained(); });
}

bool Outputs::are_ending_writes() const {
  return !job_.plan->sinks.empty() && std::ranges::all_of(publishers_, [](const auto& one) {
    return !one || one->is_ending_write() || one->name() == kDeadLetterSink;
  });
}

bool Outputs::delivered_through(TxId txid) const {
  return std::ranges::all_of(publishers_, [&](const auto& one) {
    return !one || one->oldest_pending().value_or(txid + 1) > txid;
  });
}

}  // namespace tine::detail
