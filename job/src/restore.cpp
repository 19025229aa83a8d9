#include "restore.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "rewind.hpp"
#include "startup.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/inspection.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/lone_sinks.hpp"
#include "tine/detail/publisher.hpp"
#include "tine/detail/savepoint_series.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

using namespace std::chrono_literals;

/// The job's sinks that the former job had too.
std::vector<PlanSink> inherited_sinks(const Savepoint& savepoint, const Plan& plan,
                                      const EngineOptions& options) {
  std::vector<PlanSink> sinks = bound_sinks(plan, options);
  std::erase_if(sinks, [&](const PlanSink& sink) {
    return std::ranges::count(savepoint.index().catalog.sinks, sink.name) == 0;
  });
  return sinks;
}

void refuse_if_ahead(const Savepoint& savepoint, const std::string& sink,
                     std::optional<TxId> cursor) {
  if (cursor <= savepoint.index().txid) return;
  savepoint.refuse(fmt::format(
      "it is at txid {}, and the job that it was taken of has since given sink \"{}\" output "
      "through txid {}, which this job would write again. Allow that with --republish yes, bind "
      "the sink to a new destination, or use a savepoint taken after `tine deactivate`",
      savepoint.index().txid, sink, *cursor));
}

void check_sinks(const Savepoint& savepoint, const Plan& plan, const EngineOptions& options) {
  const SavepointIndex& index = savepoint.index();
  const std::vector<PlanSink> sinks = inherited_sinks(savepoint, plan, options);
  for (const auto& [name, rows] : index.undelivered) {
    if (std::ranges::count(sinks, name, &PlanSink::name) > 0) continue;
    savepoint.refuse(
        fmt::format("it holds {} undelivered rows for sink \"{}\", which this job lacks; start it "
                    "with that sink, or take a savepoint while the sink is up",
                    rows, name));
  }
  if (!sinks.empty() && !options.republish) {
    savepoint.refuse(fmt::format(
        "say whether its sinks ({}) may repeat what the job that it was taken of has written "
        "since txid {}. With --republish no, the job starts only if nothing would be repeated. "
        "With --republish yes, it writes everything from the savepoint on",
        names_of(sinks), index.txid));
  }
  if (options.republish.value_or(false)) return;
  // The former job may have gained a sink since.
  for (const PlanSink& sink : bound_sinks(plan, options)) {
    for (std::uint32_t slot = 0; slot < index.workers; ++slot) {
      refuse_if_ahead(savepoint, sink.name, peek_cursor(sink, index.catalog, slot));
    }
  }
}

/// Waits for the sink, as a running job would.
void deliver(const PlanSink& planned, const SinkOptions& identity,
             const std::vector<PendingOutput>& batches,
             const std::function<void(std::optional<TxId>)>& check_cursor) {
  const std::unique_ptr<Sink> sink = planned.factory(identity);
  for (std::string warned;; std::this_thread::sleep_for(200ms)) {
    try {
      const std::optional<TxId> cursor = sink->open();
      check_cursor(std::max(cursor, sink->begun()));
      std::vector<const OutputBatch*> missing;
      for (const PendingOutput& batch : batches) {
        if (batch.txid() > cursor) missing.push_back(&batch);
      }
      if (!missing.empty()) sink->write(missing);
      return;
    } catch (const Retry& retry) {
      if (identity.cancelled()) throw;
      if (std::exchange(warned, retry.what()) == retry.what()) continue;
      log_warning(fmt::format("sink \"{}\" failed and is tried again: {}", planned.name, warned));
    } catch (const RowRefused& refused) {
      throw ErrorWithRemedy(
          fmt::format("sink \"{}\" refuses row {} of txid {} in the savepoint: {}", planned.name,
                      refused.row(), refused.txid(), refused.what()),
          "Mend the destination and run again. Or, to drop this row",
          fmt::format("--divert {}:{}@{}", planned.name, refused.txid(), refused.row()));
    } catch (...) {
      blame_sink(planned.name);
    }
  }
}

}  // namespace

Savepoint checked_savepoint(const Plan& plan, const EngineOptions& options) {
  Savepoint savepoint(options.savepoint);
  const Catalog& saved = savepoint.index().catalog;
  if (saved.job != plan.job) {
    savepoint.refuse(fmt::format(R"(it was taken of job "{}", not "{}")", saved.job, plan.job));
  }
  if (options.uuid == saved.uuid ||
      std::ranges::count(saved.ancestors, options.uuid, &std::pair<std::string, TxId>::first) > 0) {
    savepoint.refuse(fmt::format(
        "--uuid {} is that of a job that it descends from, but a restored job needs a new one",
        options.uuid));
  }
  try {
    Catalog wanted = wanted_catalog(plan, options);
    wanted.uuid.clear();
    reconciled(saved, wanted, savepoint.index().progress);
  } catch (const Error& misfit) {
    savepoint.refuse(misfit.what());
  }
  savepoint.verify();
  check_sinks(savepoint, plan, options);
  return savepoint;
}

LedgerEntry first_entry(const Savepoint& savepoint, const EngineOptions& options) {
  const SavepointIndex& index = savepoint.index();
  LedgerEntry entry{.epoch = 1, .txid = index.txid, .progress = index.progress};
  Progress& progress = entry.progress;
  progress.interventions.push_back(fmt::format("txid {}: restored from a savepoint of the job {}",
                                               index.txid, index.catalog.uuid));
  for (const RowAddress& row : options.divert) {
    if (row.txid > index.txid || std::ranges::count(progress.diverted_rows, row) > 0) continue;
    progress.diverted_rows.push_back(row);
    progress.interventions.push_back(
        fmt::format("txid {}: diverted {}:{}@{}", index.txid, row.sink, row.txid, row.row));
  }
  return entry;
}

void deliver_saved_output(const Savepoint& savepoint, const Catalog& restored, const Plan& plan,
                          const EngineOptions& options, const std::function<bool()>& cancelled) {
  // Under the former job's cursors, what that job has delivered since is not written again.
  const bool repeats = options.republish.value_or(false);
  const Catalog& writer = repeats ? restored : savepoint.index().catalog;
  for (std::uint32_t slot = 0; slot < savepoint.index().workers; ++slot) {
    std::map<std::string, std::vector<PendingOutput>> by_sink;
    for (SavedOutput& saved : savepoint.output(slot)) {
      const Delta delta{.txid = saved.txid,
                        .outbox = std::make_shared<const std::string>(std::move(saved.outbox))};
      PendingOutput& batch = by_sink[saved.sink].emplace_back(delta, 0, slot);
      for (const RowAddress& row : options.divert) {
        if (row.sink == saved.sink && row.txid == saved.txid) batch.divert(row.row);
      }
    }
    for (const PlanSink& sink : bound_sinks(plan, options)) {
      if (!by_sink.contains(sink.name)) continue;
      SinkOptions identity = sink_identity(writer, sink.name, slot);
      identity.cancelled = cancelled;
      deliver(sink, identity, by_sink[sink.name], [&](std::optional<TxId> cursor) {
        if (!repeats) refuse_if_ahead(savepoint, sink.name, cursor);
      });
    }
  }
}

void check_origin(const Catalog& stored, const EngineOptions& options) {
  if (options.savepoint.empty()) return;
  const auto is_another = [&] {
    try {
      return !Savepoint(options.savepoint).is_origin_of(stored);
    } catch (const Error& error) {
      // It may be deleted once it has served, and that must not keep the job from restarting.
      log_warning(fmt::format(
          "--from-savepoint is not used, and the job goes on from its own state, which began as a "
          "savepoint at txid {}: {}",
          stored.ancestors.back().second, error.what()));
      return false;
    }
  };
  if (!stored.ancestors.empty() && !is_another()) return;
  throw Error(fmt::format(
      "the job already has state, which did not start from the savepoint {}. To go on from that "
      "state, leave out --from-savepoint. To start from the savepoint, give a new --data "
      "directory, and in a cluster a new path in --cluster. At a node, submit it as a new job",
      options.savepoint.string()));
}

void check_no_savepoints(const Plan& plan, const EngineOptions& options) try {
  if (options.savepoints.empty()) return;
  const auto found = SavepointSeries::of_job(options.savepoints, plan.job).entries(1);
  if (found.empty()) return;
  const auto& [taken, savepoint] = found.front();
  throw ErrorWithRemedy(fmt::format("the job has no state, but --savepoints has some of an earlier "
                                    "job of its name, the newest from {} at txid {}. "
                                    "To start afresh, give --savepoints another place",
                                    time_text(taken), savepoint.index().txid),
                        "To go on from that one",
                        "--from-savepoint " + savepoint.folder().string());
} catch (const Retry& trouble) {
  throw Error(
      fmt::format("a first run must look for earlier savepoints, and cannot: {}", trouble.what()));
}

void restore_embedded(const std::shared_ptr<const Plan>& plan, const EngineOptions& options) {
  const auto deliver_for = [&](const Savepoint& savepoint, const Catalog& restored) {
    deliver_saved_output(savepoint, restored, *plan, options, [] { return false; });
  };
  if (options.rewind) {
    if (const auto rewind = Rewind::wanted(plan, options, inspect_embedded(options.data, true))) {
      rewind->confirm();
      const Savepoint& savepoint = rewind->savepoint();
      return savepoint.restore_directory(options.data, rewind->catalog(),
                                         first_entry(savepoint, options), true,
                                         [&](const Catalog& restored) {
                                           rewind->put_back_sinks(restored);
                                           deliver_for(savepoint, restored);
                                         });
    }
    log_info(kRewindIsSpent);
  }
  if (options.savepoint.empty()) {
    if (!options.savepoints.empty() && !inspect_embedded(options.data, false))
      check_no_savepoints(*plan, options);
    return;
  }
  if (const auto stored = inspect_embedded(options.data, true)) {
    return check_origin(stored->catalog, options);
  }
  const Savepoint savepoint = checked_savepoint(*plan, options);
  log_info(fmt::format("restoring txid {} from the savepoint {}", savepoint.index().txid,
                       options.savepoint.string()));
  savepoint.restore_directory(options.data, savepoint.new_catalog(options.uuid),
                              first_entry(savepoint, options), false,
                              std::bind_front(deliver_for, std::cref(savepoint)));
}

}  // namespace tine::detail
