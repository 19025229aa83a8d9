#include "rewind.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "check.hpp"
#include "restore.hpp"
#include "tine/detail/exceptions.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/lone_sinks.hpp"
#include "tine/detail/rewindable.hpp"
#include "tine/detail/savepoint_series.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

std::uint64_t records_in(const Progress& progress) {
  const auto count = progress.counters.find("records");
  return count == progress.counters.end() ? 0 : count->second;
}

void with_rewindable(const PlanSink& planned, const Catalog& catalog,
                     const std::function<void(Rewindable&)>& action) try {
  action(dynamic_cast<Rewindable&>(*planned.factory(sink_identity(catalog, planned.name, 0))));
} catch (...) {
  blame_sink(planned.name);
}

}  // namespace

bool has_rewound(const Catalog& catalog, const EngineOptions& options) {
  return options.rewind && catalog.rewinds.contains(time_text(*options.rewind));
}

std::optional<Rewind> Rewind::wanted(const std::shared_ptr<const Plan>& plan,
                                     const EngineOptions& options,
                                     const std::optional<StoredJob>& present) {
  if (!options.rewind || (present && has_rewound(present->catalog, options))) return std::nullopt;
  const auto entries = SavepointSeries::of_job(options.savepoints, plan->job).entries();
  // The flag was left in place, and the disk has been lost since.
  if (!present && !entries.empty() &&
      has_rewound(entries.back().savepoint.index().catalog, options))
    return std::nullopt;
  const auto later =
      std::ranges::upper_bound(entries, *options.rewind, {}, &SavepointSeries::Entry::taken);
  if (later == entries.begin()) {
    throw Error(
        fmt::format("--rewind: {} has no savepoint of this job from {} or before{}",
                    options.savepoints.string(), time_text(*options.rewind),
                    entries.empty() ? "" : "; the oldest is from " + time_text(later->taken)));
  }
  if (present && !options.uuid.empty() && present->catalog.uuid == options.uuid)
    throw Error("--rewind gives the job a new UUID; change --uuid, or leave it out");

  EngineOptions restoring = options;
  restoring.savepoint = std::prev(later)->savepoint.folder();
  restoring.republish = true;
  Rewind rewind(plan, options, std::prev(later)->taken, checked_savepoint(*plan, restoring));
  rewind.inherit(present);
  BoundJob trial(plan, restoring);
  const StoredJob restored{rewind.catalog_, first_entry(rewind.savepoint_, options)};
  check_fit(trial, restored, "--rewind");
  check_connections(trial, restored, 1, [&] { return restored.entry.txid; });
  rewind.describe(present);
  return rewind;
}

Rewind::Rewind(std::shared_ptr<const Plan> plan, EngineOptions options, Time taken,
               Savepoint savepoint)
    : plan_(std::move(plan)),
      options_(std::move(options)),
      taken_(taken),
      savepoint_(std::move(savepoint)),
      catalog_(savepoint_.new_catalog(options_.uuid)) {}

void Rewind::inherit(const std::optional<StoredJob>& present) {
  const Catalog replaced = present ? present->catalog : Catalog{};
  catalog_.rewinds.insert(replaced.rewinds.begin(), replaced.rewinds.end());
  catalog_.rewinds[time_text(options_.rewind.value())] = replaced.uuid;
  if (!present) return;
  // A sink may hold the output of jobs that came after the savepoint's. None of it is history.
  auto lineage = replaced.ancestors;
  lineage.emplace_back(replaced.uuid, 0);
  for (const auto& [uuid, txid] : lineage) {
    auto& ancestors = catalog_.ancestors;
    if (std::ranges::count(ancestors, uuid, &std::pair<std::string, TxId>::first) == 0)
      ancestors.emplace(ancestors.begin(), uuid, 0);
  }
}

void Rewind::describe(const std::optional<StoredJob>& present) {
  const SavepointIndex& index = savepoint_.index();
  effects_.push_back(fmt::format("--rewind goes back to the savepoint of {}, at txid {}",
                                 time_text(taken_), index.txid));
  if (const std::uint64_t read = present ? records_in(present->entry.progress) : 0;
      read >= records_in(index.progress) && present) {
    effects_.back() += fmt::format(". The job is at txid {}, and reads {} records again",
                                   present->entry.txid, read - records_in(index.progress));
  }
  for (const PlanSink& sink : bound_sinks(*plan_, options_)) {
    bool is_marked = false;
    if (options_.upserting_sinks.contains(sink.name))
      with_rewindable(sink, catalog_, [&](Rewindable& own) { is_marked = own.has_mark(taken_); });
    if (is_marked) marked_.push_back(sink);
    effects_.push_back(fmt::format(
        "  sink \"{}\" {}", sink.name,
        is_marked ? "has its rows put back as they were then, so it ends exact"
                  : "keeps what it has been given, and is given the output since then again"));
  }
}

void Rewind::confirm() const {
  if (effects_.size() > 1 && options_.republish == false) {
    throw Error(
        fmt::format("{}\nNothing has changed. A rewind repeats output, so it needs "
                    "--republish yes in place of --republish no",
                    fmt::join(effects_, "\n")));
  }
  if (effects_.size() > 1 && !options_.republish) {
    throw ErrorWithRemedy(fmt::to_string(fmt::join(effects_, "\n")),
                          "Nothing has changed yet. To go ahead", "--republish yes");
  }
  std::ranges::for_each(effects_, log_info);
}

void Rewind::put_back_sinks(const Catalog& restored) const {
  for (const PlanSink& sink : marked_)
    with_rewindable(sink, restored, [&](Rewindable& own) { own.rewind(taken_); });
}

}  // namespace tine::detail
