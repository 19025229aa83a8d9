#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>

#include "command.hpp"
#include "output.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/node_client.hpp"
#include "upload.hpp"

namespace tine::cli {
namespace {

using detail::JobInfo;
using detail::ProcessInfo;
using Row = std::vector<std::string>;
using enum Command::Verb;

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
  for (const ProcessInfo& process : job.processes) {
    if (process.failure.empty()) continue;
    print_line(fmt::format("\nLast time, process {} {}", process.number, process.failure));
  }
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
  std::vector<Row> nodes{{"NODE", "ROLE", "SLOTS", "USED"}};
  for (const detail::NodeInfo& host : listing.nodes) {
    nodes.push_back(row(host.address, host.leader ? "leader" : "standby", host.slots, host.used));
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

template <class Result>
void print(const Command& command, const Result& result) {
  if (!command.json) return print_text(result);
  std::string json;
  detail::dump_json(result, json);
  print_line(json);
}

/// With --json, what the job says of itself is added as "job", or null if it cannot be asked.
void print_description(const Command& command, detail::NodeService& cluster) {
  const JobInfo job = cluster.describe_job({command.job, command.read.timeout});
  if (!command.json) return print_text(job);
  std::string json;
  detail::dump_json(job, json);
  const bool answers = job.state == "running" || job.state == "inactive";
  json.insert(
      json.size() - 1,
      R"(,"job":)" + (answers ? cluster.job(job.name)->describe(command.read).rows.at(0) : "null"));
  print_line(json);
}

}  // namespace

void manage(const Command& command) {
  const auto cluster = detail::node_client(*command.connect, command.tls, command.token);
  const detail::JobCall about{command.job, command.read.timeout};
  const auto bundle = [&] { return upload(*cluster, command.bundle, about.timeout); };
  if (command.verb == submit) {
    print(command, cluster->submit(bundle(), command.workers, command.standbys, about));
  } else if (command.verb == upgrade) {
    print(command, cluster->upgrade(bundle(), !command.bundle.arguments, about));
  } else if (command.verb == rebalance) {
    print(command, cluster->rebalance(command.workers, about));
  } else if (command.verb == list) {
    print(command, cluster->list_jobs(about.timeout));
  } else if (command.verb == logs) {
    print(command, cluster->logs(command.process, command.lines, about));
  } else if (command.verb == describe) {
    print_description(command, *cluster);
  } else {
    cluster->kill(about);
    print_line(fmt::format(fmt::runtime(command.json ? R"({{"killed":"{}"}})" : "killed {}"),
                           command.job));
  }
}

}  // namespace tine::cli
