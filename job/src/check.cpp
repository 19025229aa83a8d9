#include "check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "restore.hpp"
#include "rewind.hpp"
#include "startup.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/lone_sinks.hpp"
#include "tine/detail/once_flags.hpp"

namespace tine::detail {
namespace {

void check_sources(const BoundJob& job, const LedgerEntry& entry) {
  ordered_skips(job.options, entry.progress);
  for (std::size_t index = 0; index < job.sources.size(); ++index) {
    const std::string& name = job.plan->sources[index].name;
    Source& source = *job.sources[index];
    ask_source(name, [&] {
      for (const PartitionProgress& known : entry.progress.partitions) {
        if (known.source != name || known.retired) continue;
        // A reader that finds the loss at once can say more about it.
        source.open(known.partition, known.position, 0);
        if (!source.has_lost(known.partition, known.position)) continue;
        throw InputLost(fmt::format(
            "the job has read topic {}, partition {} up to offset {}, and cannot go on from "
            "there; its records have expired, or it was truncated or replaced",
            known.partition.topic, known.partition.number, known.position.offset));
      }
    });
  }
}

void check_sink(const PlanSink& sink, std::uint32_t slot, const StoredJob& stored,
                const EngineOptions& options, const std::function<TxId()>& latest_txid) {
  if (slot == 0 && stored.entry.txid == 0 && guards_first_run(stored.catalog, options)) {
    if (const auto place = find_earlier_job(sink, stored.catalog))
      throw_earlier_job(sink.name, *place);
  }
  const std::optional<TxId> cursor = peek_cursor(sink, stored.catalog, slot);
  if (!cursor) return;
  if (*cursor > stored.entry.txid && *cursor > latest_txid()) {
    throw Error(fmt::format(
        "sink \"{}\": its cursor is at txid {}, ahead of the ledger at {}, so the job's state is "
        "an old copy, or its --uuid is another job's. Use the current one, or bind the sink to a "
        "new destination",
        sink.name, *cursor, stored.entry.txid));
  }
  const auto delivered = stored.delivered.find(sink.name);
  if (delivered == stored.delivered.end() || *cursor >= delivered->second ||
      accepts_loss(sink.name, stored.entry.progress, stored.entry.txid)) {
    return;
  }
  throw_loss("sink", sink.name,
             fmt::format("it was given output through txid {}, but its cursor is back at {}, so "
                         "the destination has lost what lies between",
                         delivered->second, *cursor));
}

}  // namespace

StoredJob first_run(const Plan& plan, const EngineOptions& options) {
  if (!options.savepoint.empty()) {
    const Savepoint savepoint = checked_savepoint(plan, options);
    return {savepoint.new_catalog(options.uuid), first_entry(savepoint, options)};
  }
  check_no_savepoints(plan, options);
  return {first_catalog(wanted_catalog(plan, options))};
}

std::vector<std::string> check_fit(BoundJob& job, const StoredJob& stored,
                                   const std::string& refusal) {
  std::vector<std::string> changes;
  try {
    job.catalog = reconciled(stored.catalog, wanted_catalog(*job.plan, job.options),
                             stored.entry.progress, &changes);
  } catch (const Error& misfit) {
    throw Error(fmt::format("{}: {}", refusal, misfit.what()));
  }
  return changes;
}

void check_connections(BoundJob& job, const StoredJob& stored, std::uint32_t workers,
                       const std::function<TxId()>& latest_txid) {
  connect_sources(job, [] {});
  StoredJob started = stored;
  reconcile_sources(job, started.entry);
  try {
    check_sources(job, started.entry);
    for (const PlanSink& sink : bound_sinks(*job.plan, job.options)) {
      for (std::uint32_t slot = 0; slot < workers; ++slot) {
        check_sink(sink, slot, started, job.options, latest_txid);
      }
    }
  } catch (const ErrorWithRemedy&) {
    throw_failure(with_unspent_flag(current_fatal_failure(), started.entry.progress));
  }
}

Checked check_embedded(std::shared_ptr<const Plan> plan, EngineOptions options,
                       const OnIdentity& on_identity) {
  check_options(*plan, options);
  BoundJob job(std::move(plan), std::move(options));
  const std::filesystem::path& data = job.options.data;
  const bool restoring = !job.options.savepoint.empty() || job.options.rewind;
  const bool running = is_in_use(data);

  const std::vector<PlanSink> sinks = bound_sinks(*job.plan, job.options);
  const auto check_output = [&](const StoredJob& found, const Delta& delta) {
    for_each_outbox_section(*delta.outbox, [&](std::size_t id, std::string_view /*rows*/) {
      const std::string& name = found.catalog.sinks.at(id);
      if (delta.txid <= found.delivered.at(name)) return;
      if (std::ranges::count(sinks, name, &PlanSink::name) > 0) return;
      throw_undelivered(name, delta.txid);
    });
  };
  // A job that is running delivers its output as it stops.
  std::optional<StoredJob> stored =
      running ? inspect_embedded(data, restoring) : inspect_embedded(data, restoring, check_output);
  if (const auto rewind = Rewind::wanted(job.plan, job.options, stored))
    return {rewind->savepoint().index().txid, running, rewind->effects()};
  if (stored) check_origin(stored->catalog, job.options);
  const bool is_new = !stored;
  if (is_new) stored = first_run(*job.plan, job.options);
  // A cursor that has just moved may not show yet.
  if (running) stored->delivered.clear();
  Checked checked{stored->entry.txid, running,
                  check_fit(job, *stored, "cannot use the data directory " + data.string())};
  on_identity({stored->catalog.uuid, !is_new || !job.options.uuid.empty(), 1});
  check_connections(job, *stored, 1, [&] {
    return inspect_embedded(data, restoring).value_or(StoredJob{}).entry.txid;
  });
  return checked;
}

}  // namespace tine::detail
