#include "tables.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>

#include "output.hpp"

namespace tine::cli {
namespace {

using detail::JobInfo;
using detail::ProcessInfo;
using Row = std::vector<std::string>;

template <class... Cells>
Row row(const Cells&... cells) {
  return {fmt::to_string(cells)...};
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& cells : rows) {
    for (std::size_t at = 0; at < cells.size(); ++at) {
      widths[at] = std::max(widths[at], cells[at].size());
    }
  }
  for (const Row& cells : rows) {
    std::string line;
    for (std::size_t at = 0; at < cells.size(); ++at) {
      line += fmt::format("{:{}}", cells[at].empty() ? "-" : cells[at], widths[at] + 2);
    }
    print_line(boost::trim_right_copy(line));
  }
}

std::string megabytes(std::uint64_t bytes) {
  return bytes == 0 ? "" : fmt::format("{}M", bytes >> 20);
}

}  // namespace

void print_text(const JobInfo& job) {
  print_table({row("name", job.name), row("state", job.state), row("version", job.version),
               row("workers", job.workers), row("standbys", job.standbys),
               row("memory limit", megabytes(job.memory_limit)),
               row("command", fmt::format("{} {}", job.entry, fmt::join(job.arguments, " ")))});
  print_line("");
  std::vector<Row> rows{{"PROCESS", "NODE", "STATE", "PID", "ADDRESS", "RESTARTS", "MEMORY"}};
  for (const ProcessInfo& process : job.processes) {
    rows.push_back(row(process.number, process.node, process.state,
                       process.pid == 0 ? "" : std::to_string(process.pid), process.address,
                       process.restarts, megabytes(process.resident_bytes)));
  }
  print_table(rows);
  if (!job.note.empty()) print_line("\n" + job.note);
  for (const ProcessInfo& process : job.processes) {
    if (process.failure.empty()) continue;
    print_line(fmt::format("\nLast time, process {} {}", process.number, process.failure));
  }
}

void print_text(const Description& job) {
  std::vector<Row> rows{{"STATE", "KIND", "KEY", "VALUE"}};
  for (const StateLine& state : job.states)
    rows.push_back({state.name, state.kind, state.key, state.value});
  for (const std::string& function : job.functions) rows.push_back({function, "function", "", ""});
  print_line("");
  print_table(rows);
  if (!job.interventions.empty()) print_line("\nINTERVENTIONS");
  for (const std::string& line : job.interventions) print_line(line);
}

void print_text(const detail::Status& status, const std::string& state) {
  const auto known = [](std::optional<std::int64_t> lag) {
    return lag ? std::to_string(*lag) : "unknown";
  };
  const auto rate = [](double per_second) { return fmt::format("{:.0f}", per_second); };
  const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
  const bool is_paused =
      std::ranges::count(status.findings, "inactive", &detail::Finding::kind) > 0;
  std::vector<Row> head{row("state", is_paused && state == "running" ? "inactive" : state),
                        row("txid", status.txid), row("records/s", rate(status.records_per_second)),
                        row("lag", known(status.lag))};
  for (const detail::Finding& finding : status.findings) {
    if ((state == "running" || !finding.of_pace) && finding.tone != "good")
      head.push_back(row("finding", finding.headline + " " + finding.detail));
  }
  // A job of Tine 0.1 has none, even if a sink is failing.
  if (status.findings.empty())
    head.push_back(row("finding", "This job's Tine is too old to judge itself."));
  for (const auto& [name, total] : status.counters) head.push_back(row(name, total));
  for (const detail::LateDrop& drop : status.late_drops) {
    const std::string from = !drop.source ? ""
                                          : fmt::format(", from {} topic {} partition {}",
                                                        *drop.source, *drop.topic, *drop.partition);
    head.push_back(row("dropped late", fmt::format("{} by {}{}", drop.records, drop.state, from)));
  }
  const auto& slowest = status.bottleneck;
  head.push_back(row("bottleneck", slowest ? fmt::format("{} {}, {} of the time", slowest->kind,
                                                         slowest->name, percent(slowest->share))
                                           : ""));
  print_table(head);

  std::vector<Row> operators{{"OPERATOR", "IN/S", "OUT/S", "CAPACITY", "BACK-PRESSURE"}};
  for (const detail::OperatorStatus& one : status.operators) {
    if (one.function) continue;
    operators.push_back({one.name, rate(one.load.in_per_second), rate(one.load.out_per_second),
                         percent(one.load.capacity), percent(one.load.back_pressure)});
  }
  print_line("");
  print_table(operators);

  std::vector<Row> partitions{{"SOURCE", "TOPIC", "PARTITION", "NEXT OFFSET", "LAG"}};
  for (const detail::SourceStatus& source : status.sources) {
    for (const detail::PartitionReport& one : source.partitions) {
      partitions.push_back(
          row(source.name, one.topic, one.partition, one.next_offset, known(one.lag)));
    }
  }
  print_line("");
  print_table(partitions);
  if (status.recent.errors.empty()) return;
  const detail::ErrorNote& latest = status.recent.errors.back();
  print_line(fmt::format("\nIts latest {}: {}", latest.level, latest.message));
}

void print_text(const detail::Listing& listing) {
  std::vector<Row> jobs{{"JOB", "STATE", "VERSION", "WORKERS", "PROCESSES", "RESTARTS"}};
  for (const JobInfo& job : listing.jobs) {
    std::uint32_t running = 0;
    std::uint32_t restarts = 0;
    for (const ProcessInfo& process : job.processes) {
      running += process.state == "running" ? 1 : 0;
      restarts += process.restarts;
    }
    jobs.push_back(row(job.name, job.state, job.version, job.workers,
                       fmt::format("{}/{}", running, job.processes.size()), restarts));
  }
  print_table(jobs);
  print_line("");
  std::vector<Row> nodes{{"NODE", "ROLE", "PROCESSES", "MAX"}};
  for (const detail::NodeInfo& host : listing.nodes) {
    nodes.push_back(
        row(host.address, host.leader ? "leader" : "follower", host.processes, host.max_processes));
  }
  print_table(nodes);
}

void print_text(const std::vector<detail::LogTail>& tails) {
  for (const detail::LogTail& tail : tails) {
    if (tails.size() > 1 || tail.node.empty()) {
      print_line(fmt::format("==> process {} on {} <==", tail.process,
                             tail.node.empty() ? "no node that is up" : tail.node));
    }
    if (!tail.text.empty()) print_line(boost::trim_right_copy(tail.text));
  }
}

void print_text(const std::vector<SavepointLine>& savepoints) {
  std::vector<Row> rows{{"JOB", "TAKEN", "TXID", "ROWS", "BYTES", "SAVEPOINT"}};
  for (const auto& [job, taken, txid, count, bytes, place] : savepoints)
    rows.push_back(
        {job, taken, std::to_string(txid), std::to_string(count), std::to_string(bytes), place});
  print_table(rows);
}

}  // namespace tine::cli
