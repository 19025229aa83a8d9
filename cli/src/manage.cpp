#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>

#include "command.hpp"
#include "output.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/node_client.hpp"
#include "tine/detail/status.hpp"
#include "tine/formats/json.hpp"
#include "upload.hpp"

namespace tine::cli {
namespace {

using detail::JobInfo;
using detail::ProcessInfo;
using Row = std::vector<std::string>;
using enum Command::Verb;

/// The parts of a job's own description that the tables show.
struct StateLine {
  std::string name;
  std::string kind;
  std::string key;
  std::string value;
};
BOOST_DESCRIBE_STRUCT(StateLine, (), (name, kind, key, value))

struct Description {
  std::vector<StateLine> states;
  std::vector<std::string> functions;
  std::vector<std::string> interventions;
};
BOOST_DESCRIBE_STRUCT(Description, (), (states, functions, interventions))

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
    return lag ? std::to_string(*lag) : "";
  };
  const auto rate = [](double per_second) { return fmt::format("{:.0f}", per_second); };
  const auto percent = [](double share) { return fmt::format("{:.0f}%", 100 * share); };
  std::vector<Row> head{row("state", state), row("txid", status.txid),
                        row("records/s", rate(status.records_per_second)),
                        row("lag", known(status.lag))};
  for (const auto& [name, total] : status.counters) head.push_back(row(name, total));
  const auto& slowest = status.bottleneck;
  head.push_back(row("bottleneck", slowest ? fmt::format("{} {}, {} of the time", slowest->kind,
                                                         slowest->name, percent(slowest->share))
                                           : ""));
  if (status.problem) head.push_back(row("problem", *status.problem));
  for (const detail::SinkStatus& sink : status.sinks) {
    if (sink.failing) head.push_back(row("failing sink", sink.name));
  }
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

template <class Result>
void print(const Command& command, const Result& result) {
  if (!command.json) return print_text(result);
  std::string json;
  detail::dump_json(result, json);
  print_line(json);
}

template <class T>
T parsed(const detail::QueryReply& reply) {
  return tine::json<T>().decode({.value = reply.rows.at(0)});
}

/// What the job says of itself follows, if it can be asked. In JSON that is "job", or null.
void print_description(const Command& command, detail::NodeService& cluster) {
  const JobInfo job = cluster.describe_job({command.job, command.read.timeout});
  const bool answers = job.state == "running" || job.state == "inactive";
  const auto ask = [&] { return cluster.job(job.name)->describe(command.read); };
  if (!command.json) {
    print_text(job);
    try {
      if (answers) print_text(parsed<Description>(ask()));
    } catch (const Error& error) {
      print_line(fmt::format("\nIts states cannot be listed: {}", error.what()));
    }
    return;
  }
  std::string json;
  detail::dump_json(job, json);
  json.insert(json.size() - 1, R"(,"job":)" + (answers ? ask().rows.at(0) : "null"));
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
    const detail::Bundle next =
        command.bundle.executable.empty()
            ? without_files(command.bundle, cluster->describe_job(about).arguments)
            : bundle();
    print(command, cluster->upgrade(next, !command.bundle.arguments || command.add_flags, about));
  } else if (command.verb == status) {
    print_text(parsed<detail::Status>(cluster->job(command.job)->status(command.read)),
               cluster->describe_job(about).state);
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
