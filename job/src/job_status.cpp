#include "tine/detail/job_status.hpp"

#include <unistd.h>

#include <fstream>
#include <tuple>

#include "event_time.hpp"
#include "findings.hpp"
#include "process_reports.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/lag.hpp"
#include "tine/detail/recent_log.hpp"

namespace tine::detail {
namespace {

using Reports = std::vector<ProcessReport>;

// A job has a bottleneck if one thing takes this share of the time, or all together take that.
constexpr double kOneLimits = 0.5;
constexpr double kAllLimit = 0.8;

std::optional<Time> if_set(Time watermark) {
  return watermark == Time::min() ? std::nullopt : std::optional(watermark);
}

std::optional<std::int64_t> plus(std::optional<std::int64_t> a, std::optional<std::int64_t> b) {
  return a && b ? std::optional(*a + *b) : std::nullopt;
}

std::uint64_t resident_bytes() {
  std::uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
}

void add_load(const OperatorLoad& part, OperatorLoad& all) {
  all.records_in += part.records_in;
  all.records_out += part.records_out;
  all.busy_seconds += part.busy_seconds;
  all.in_per_second += part.in_per_second;
  all.out_per_second += part.out_per_second;
  all.late_per_second += part.late_per_second;
  all.busy_threads += part.busy_threads;
  all.capacity = std::max(all.capacity, part.capacity);
  all.back_pressure = std::max(all.back_pressure, part.back_pressure);
}

std::vector<OperatorStatus> operators_of(const Plan& plan, const Progress& progress,
                                         const Reports& reports) {
  const std::vector<std::optional<OperatorTime>> times = operator_times(plan, progress);
  std::vector<OperatorStatus> operators;
  for (const PlanNode& node : plan.nodes) {
    OperatorStatus one{.name = shown(node.name), .stage = node.stage, .shuffles = node.shuffles};
    for (const Outlet& input : node.inputs) one.inputs.push_back(input.node);
    if (node.function) one.function = plan.functions[*node.function].name;
    if (node.state) one.state = plan.states[*node.state].spec.name;
    one.time = times[operators.size()];
    for (const ProcessReport& report : reports) {
      const std::vector<OperatorLoad>& loads = report.worker.operators;
      if (loads.size() == plan.nodes.size()) add_load(loads[operators.size()], one.load);
    }
    operators.push_back(std::move(one));
  }
  return operators;
}

std::vector<SourceStatus> sources_of(const Plan& plan, const Progress& progress,
                                     const Reports& reports) {
  ThreadMeter::Lags lags;
  for (const ProcessReport& report : reports) lags.insert(report.lags.begin(), report.lags.end());
  std::vector<SourceStatus> sources;
  for (const PlanSource& planned : plan.sources) {
    SourceStatus source{.name = planned.name, .operator_index = planned.node};
    if (const auto found = progress.watermarks.find(planned.name);
        found != progress.watermarks.end()) {
      source.lag = 0;
      source.watermark = if_set(found->second);
    }
    for (std::uint32_t id = 0; id < progress.partitions.size(); ++id) {
      const PartitionProgress& known = progress.partitions[id];
      if (known.source != planned.name || known.retired) continue;
      const auto lag = lags.contains(id) ? if_known(lags[id]) : std::nullopt;
      source.lag = plus(source.lag, lag);
      source.partitions.push_back({shown(known.partition.topic), known.partition.number,
                                   known.position.offset, lag, if_set(known.watermark)});
    }
    sources.push_back(std::move(source));
  }
  return sources;
}

std::vector<SinkStatus> sinks_of(const Plan& plan, Reports& reports) {
  std::vector<SinkStatus> sinks;
  const auto named = [&](const std::string& name) -> SinkStatus& {
    const auto found = std::ranges::find(sinks, name, &SinkStatus::name);
    return found != sinks.end() ? *found : sinks.emplace_back(SinkStatus{name});
  };
  for (const PlanSink& sink : plan.sinks) {
    if (sink.node) named(sink.name).operator_index = *sink.node;
  }
  for (ProcessReport& report : reports) {
    for (SinkStatus& part : report.worker.sinks) {
      SinkStatus& all = named(part.name);
      part.operator_index = all.operator_index;
      all.capacity = std::max(all.capacity, part.capacity);
      all.pending_bytes += part.pending_bytes;
      all.waiting_seconds = std::max(all.waiting_seconds, part.waiting_seconds);
      all.failures += part.failures;
      if (!std::exchange(all.failing, all.failing || part.failing) && !part.cause.empty())
        all.cause = part.cause;
    }
  }
  return sinks;
}

/// A sink that is always busy need not be one: it delivers more at a time as it falls behind.
std::optional<Bottleneck> bottleneck_of(const Status& status) {
  std::vector<Bottleneck> suspects{{"commits", "commits", {}, status.stalls.commits},
                                   {"checkpoints", "checkpoints", {}, status.stalls.checkpoints}};
  if (!status.sinks.empty()) {
    const auto sink = std::ranges::max_element(status.sinks, {}, [](const SinkStatus& one) {
      return std::tuple(one.failing, one.capacity, one.pending_bytes);
    });
    suspects.push_back({"sink", sink->name, {}, status.stalls.sinks});
  }
  for (std::size_t index = 0; index < status.operators.size(); ++index) {
    const OperatorStatus& one = status.operators[index];
    suspects.push_back({"operator", one.name, index, one.load.capacity});
  }
  double all = 0;
  for (const Bottleneck& suspect : suspects) all += suspect.share;
  const Bottleneck& worst = *std::ranges::max_element(suspects, {}, &Bottleneck::share);
  return worst.share >= kOneLimits || all >= kAllLimit ? std::optional(worst) : std::nullopt;
}

/// Workers' moments are matched by their age, so their clocks need not agree. It goes back only as
/// far as that of every slot.
std::vector<Moment> history_of(const Reports& reports) {
  std::vector<Moment> newest_first;
  for (const ProcessReport& report : reports) {
    const std::vector<Moment>& own = report.recent.history;
    for (std::size_t age = 0; age < own.size(); ++age) {
      const Moment& part = own[own.size() - 1 - age];
      if (age == newest_first.size()) newest_first.push_back({part.at});
      Moment& all = newest_first[age];
      all.records_per_second += part.records_per_second;
      all.lag = plus(all.lag, part.lag);
      all.commit_seconds = std::max(all.commit_seconds, part.commit_seconds);
    }
  }
  for (const ProcessReport& report : reports) {
    if (report.worker.slot)
      newest_first.resize(std::min(newest_first.size(), report.recent.history.size()));
  }
  return {newest_first.rbegin(), newest_first.rend()};
}

template <class Note>
std::vector<Note> newest(const auto& by_order) {
  std::vector<Note> notes;
  for (const auto& [order, note] : by_order) notes.push_back(note);
  notes.erase(notes.begin(), notes.end() - std::min(notes.size(), kRecentNotes));
  return notes;
}

Recent recent_of(const Reports& reports, TxId txid) {
  std::map<TxId, BatchNote> batches;
  std::map<std::uint64_t, ReplayNote> replays;
  std::multimap<Time, ErrorNote> errors;
  std::multimap<TxId, DeadLetterNote> dead_letters;
  // Outside these, a batch would lack the part of some worker.
  TxId first = 0;
  TxId last = txid;
  for (const auto& [worker, recent, lags, outcomes, rest] : reports) {
    if (!recent.batches.empty()) {
      first = std::max(first, recent.batches.front().txid);
      last = std::min(last, recent.batches.back().txid);
    }
    for (const BatchNote& part : recent.batches) {
      BatchNote& all = batches.try_emplace(part.txid, BatchNote{part.txid, part.at}).first->second;
      all.records += part.records;
      all.bytes += part.bytes;
      all.process_seconds = std::max(all.process_seconds, part.process_seconds);
      all.commit_seconds = std::max(all.commit_seconds, part.commit_seconds);
    }
    for (const ReplayNote& replay : recent.replays) {
      ReplayNote& known = replays[replay.epoch];
      if (known.cause.empty()) known = replay;
    }
    for (ErrorNote error : recent.errors) {
      error.worker = worker.name;
      errors.emplace(error.at, error);
    }
    for (const DeadLetterNote& letter : recent.dead_letters) {
      dead_letters.emplace(letter.txid, letter);
    }
  }
  std::erase_if(batches, [&](const auto& one) { return one.first < first || one.first > last; });
  for (auto& [epoch, replay] : replays) {
    if (replay.cause.empty()) replay.cause = "a timeout or a change of workers; see the errors";
  }
  return {history_of(reports), newest<BatchNote>(batches), newest<ReplayNote>(replays),
          newest<ErrorNote>(errors), newest<DeadLetterNote>(dead_letters)};
}

}  // namespace

std::shared_ptr<Meters> make_meters() { return std::make_shared<Meters>(); }

ProcessReport own_report(const Meters* meters) {
  const auto meter = meters != nullptr ? meters->get() : nullptr;
  ProcessReport report = meter ? meter->report() : ProcessReport{};
  report.worker.resident_bytes = resident_bytes();
  report.worker.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  report.worker.metrics = read_user_metrics();
  if (meters != nullptr) {
    report.worker.batches_behind = meters->batches_behind.load();
    report.worker.savepoints = meters->savepoints.load();
    if (const std::optional<Time> saved = meters->saved_at.load())
      report.worker.savepoint_age_seconds =
          std::chrono::duration<double>(std::chrono::system_clock::now() - *saved).count();
  }
  for (const auto& [at, is_error, message] : recent_problems()) {
    report.recent.errors.push_back({at, is_error ? "error" : "warning", {}, shown(message)});
  }
  return report;
}

QueryReply status_reply(const Plan& plan, TxId txid, const Progress& progress, Reports reports,
                        std::optional<std::string> problem) {
  Status status{.job = plan.job,
                .txid = txid,
                .at = wall_clock(),
                .problem = std::move(problem),
                .lag = 0,
                .counters = progress.counters,
                .late_drops = late_drops_of(progress),
                .operators = operators_of(plan, progress, reports),
                .sources = sources_of(plan, progress, reports),
                .sinks = sinks_of(plan, reports),
                .recent = recent_of(reports, txid)};
  for (const char* name : {"records", "late", "rejected", "tombstones"}) status.counters[name];
  for (const SourceStatus& source : status.sources) status.lag = plus(status.lag, source.lag);
  Outcomes outcomes;
  std::optional<Rest> rest;
  for (ProcessReport& report : reports) {
    const WorkerStatus& worker = status.workers.emplace_back(std::move(report.worker));
    status.records_per_second += worker.records_per_second;
    outcomes.add(report.outcomes);
    if (worker.slot) rest = std::min(rest.value_or(report.rest), report.rest);
    status.stalls = {std::max(status.stalls.sinks, worker.stalls.sinks),
                     std::max(status.stalls.checkpoints, worker.stalls.checkpoints),
                     std::max(status.stalls.commits, worker.stalls.commits)};
  }
  status.bottleneck = bottleneck_of(status);
  status.findings = findings_of(status, outcomes, rest.value_or(Rest::none), plan, progress);
  QueryReply reply{txid};
  dump_json(status, reply.rows.emplace_back());
  return reply;
}

QueryReply embedded_status(const Plan& plan, const Committed& latest, const Meters* meters) {
  ProcessReport report = own_report(meters);
  report.worker.name = "0";
  report.worker.slot = 0;
  report.worker.coordinator = true;
  return status_reply(plan, latest.view->txid(), *latest.progress, {std::move(report)}, {});
}

}  // namespace tine::detail
