#include "prometheus.hpp"

#include <fmt/core.h>

#include <cmath>

namespace tine::detail {
namespace {

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

std::string number(std::integral auto value) { return fmt::format("{}", +value); }

double seconds(Time time) { return static_cast<double>(time.time_since_epoch().count()) / 1000; }

class Labels {
 public:
  Labels with(std::string_view name, std::string_view value) const {
    Labels more = *this;
    more.text_ += fmt::format("{}{}=\"", text_.empty() ? "" : ",", name);
    for (const char letter : value) {
      if (letter == '\\' || letter == '"' || letter == '\n') more.text_ += '\\';
      more.text_ += letter == '\n' ? 'n' : letter;
    }
    more.text_ += '"';
    return more;
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Keeps each family's samples together, in whatever order they come.
class Families {
 public:
  void gauge(const std::string& name, std::string_view help, const Labels& labels, auto value) {
    sample(family(name, "gauge", help), name, labels, number(value));
  }

  void counter(const std::string& name, std::string_view help, const Labels& labels, auto value) {
    sample(family(name, "counter", help), name, labels, number(value));
  }

  void histogram(const std::string& name, std::string_view help, const Labels& labels,
                 const Distribution& seen) {
    std::string& lines = family(name, "histogram", help);
    std::uint64_t count = 0;
    for (std::size_t at = 0; at < seen.counts.size(); ++at) {
      count += seen.counts[at];
      const std::string bound = at < seen.bounds.size() ? number(seen.bounds[at]) : "+Inf";
      sample(lines, name + "_bucket", labels.with("le", bound), number(count));
    }
    sample(lines, name + "_sum", labels, number(seen.sum));
    sample(lines, name + "_count", labels, number(count));
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, lines] : lines_) all += lines;
    return all;
  }

 private:
  std::string& family(const std::string& name, std::string_view type, std::string_view help) {
    std::string& lines = lines_[name];
    if (lines.empty())
      lines = fmt::format("# HELP tine_{0} {1}\n# TYPE tine_{0} {2}\n", name, help, type);
    return lines;
  }

  static void sample(std::string& lines, const std::string& name, const Labels& labels,
                     const std::string& value) {
    lines += fmt::format("tine_{}{{{}}} {}\n", name, labels.text(), value);
  }

  std::map<std::string, std::string> lines_;
};

void add_sources(Families& out, const Labels& job, const Status& status) {
  for (const SourceStatus& source : status.sources) {
    const Labels of_source = job.with("source", source.name);
    if (source.watermark) {
      out.gauge("watermark_seconds", "The source's watermark, as Unix time.", of_source,
                seconds(*source.watermark));
    }
    for (const PartitionReport& partition : source.partitions) {
      const Labels labels =
          of_source.with("topic", partition.topic).with("partition", number(partition.partition));
      out.gauge("next_offset", "The offset after the last one committed.", labels,
                partition.next_offset);
      if (partition.lag) out.gauge("lag_records", "Records not yet read.", labels, *partition.lag);
    }
  }
}

void add_operators(Families& out, const Labels& worker, const std::vector<OperatorLoad>& loads,
                   const std::vector<OperatorStatus>& operators) {
  for (std::size_t index = 0; index < std::min(loads.size(), operators.size()); ++index) {
    if (operators[index].function) continue;
    const OperatorLoad& load = loads[index];
    const Labels labels =
        worker.with("index", number(index)).with("operator", operators[index].name);
    out.counter("operator_records_in_total", "Values taken, replays included.", labels,
                load.records_in);
    out.counter("operator_records_out_total", "Values emitted, replays included.", labels,
                load.records_out);
    out.counter("operator_busy_seconds_total", "Time in the operator, over all threads.", labels,
                load.busy_seconds);
    out.gauge("operator_capacity_ratio", "Its busiest thread's share of the last 10 s in it.",
              labels, load.capacity);
    out.gauge("operator_back_pressure_ratio", "The share of the last 10 s that it was held up.",
              labels, load.back_pressure);
  }
}

void add_slot(Families& out, const Labels& labels, const WorkerStatus& worker) {
  out.counter("batches_total", "Batches committed.", labels, worker.batches);
  out.counter("replays_total", "Times that batches were dropped to be read again.", labels,
              worker.replays);
  out.histogram("commit_seconds", "From a batch's cut until queries see it.", labels,
                worker.commit_seconds);
  for (const auto& [cause, share] : {std::pair("sinks", worker.stalls.sinks),
                                     std::pair("checkpoints", worker.stalls.checkpoints),
                                     std::pair("commits", worker.stalls.commits)}) {
    out.gauge("stall_ratio", "The share of the last 10 s in which no batch could be cut.",
              labels.with("cause", cause), share);
  }
  for (const StateStatus& state : worker.states) {
    const Labels of_state = labels.with("state", state.name);
    out.gauge("state_stored_bytes", "About how much disk it took at the last checkpoint.", of_state,
              state.stored_bytes);
    out.gauge("state_cached_bytes", "Its rows in the row cache.", of_state, state.cached_bytes);
    out.counter("state_cache_hits_total", "Rows that needed no read.", of_state, state.cache_hits);
    out.counter("state_cache_misses_total", "Rows that had to be read.", of_state,
                state.cache_misses);
    out.gauge("state_due_rows", "Rows in memory that are due, and wait for a later batch.",
              of_state, state.due_rows);
  }
  for (const SinkStatus& sink : worker.sinks) {
    const Labels of_sink = labels.with("sink", sink.name);
    out.gauge("sink_capacity_ratio", "The share of the last 10 s spent delivering.", of_sink,
              sink.capacity);
    out.gauge("sink_pending_bytes", "Committed output not yet delivered.", of_sink,
              sink.pending_bytes);
    out.gauge("sink_waiting_seconds", "The age of the oldest output not yet delivered.", of_sink,
              sink.waiting_seconds);
    out.counter("sink_failures_total", "Deliveries that had to be tried again.", of_sink,
                sink.failures);
  }
}

/// A job's own names are labels, so that no choice of theirs can break Prometheus's rules.
void add_process(Families& out, const Labels& labels, const WorkerStatus& worker) {
  out.gauge("resident_bytes", "The process's resident memory.", labels, worker.resident_bytes);
  out.counter("cpu_seconds_total", "The process's CPU time.", labels, worker.cpu_seconds);
  if (worker.batches_behind) {
    out.gauge("standby_behind_batches", "Committed batches that a standby's copies lack.", labels,
              *worker.batches_behind);
  }
  if (worker.savepoint_age_seconds) {
    out.gauge("savepoint_age_seconds", "Since the last good savepoint of --savepoints.", labels,
              *worker.savepoint_age_seconds);
  }
  for (const auto& [name, value] : worker.metrics.counters) {
    out.counter("user_total", "A tine::Counter.", labels.with("name", name), value);
  }
  for (const auto& [name, value] : worker.metrics.gauges) {
    out.gauge("user_value", "A tine::Gauge.", labels.with("name", name), value);
  }
  for (const auto& [name, seen] : worker.metrics.histograms) {
    out.histogram("user_observed", "A tine::Histogram.", labels.with("name", name), seen);
  }
}

void add_job(Families& out, const Labels& job, const Status& status) {
  out.gauge("txid", "The latest committed batch.", job, status.txid);
  for (const auto& [name, value] : status.counters) {
    if (name == "records") {
      out.counter("records_total", "Records read and committed in the job's life.", job, value);
    } else {
      out.counter("records_set_aside_total", "Records that were late, rejected or tombstones.",
                  job.with("reason", name), value);
    }
  }
  for (const LateDrop& drop : status.late_drops) {
    out.counter("late_dropped_total", "Late records that were dropped or rejected.",
                job.with("state", drop.state)
                    .with("source", drop.source.value_or(""))
                    .with("topic", drop.topic.value_or(""))
                    .with("partition", drop.partition ? number(*drop.partition) : ""),
                drop.records);
  }
  add_sources(out, job, status);
  for (const WorkerStatus& worker : status.workers) {
    const Labels labels = job.with("worker", worker.name);
    out.gauge("worker_up", "Whether the process answered.", labels, !worker.problem);
    if (worker.problem) continue;
    add_process(out, labels, worker);
    if (worker.threads > 0) add_slot(out, labels, worker);
    add_operators(out, labels, worker.operators, status.operators);
  }
}

}  // namespace

std::string prometheus_text(const std::vector<ConsoleJob>& jobs,
                            const std::map<std::string, std::optional<Status>>& statuses) {
  Families out;
  for (const auto& [name, state, restarts] : jobs) {
    const std::optional<Status>& status = statuses.at(name);
    // Prometheus keeps the label "job" for itself.
    const Labels job = Labels().with("tine_job", name);
    out.gauge("up", "Whether the job answered, with all of its workers.", job,
              status && !status->problem);
    if (restarts)
      out.counter("restarts_total", "Times that nodes restarted its processes.", job, *restarts);
    if (status) add_job(out, job, *status);
  }
  return out.text();
}

}  // namespace tine::detail
