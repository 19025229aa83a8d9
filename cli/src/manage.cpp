#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <iostream>

#include "command.hpp"
#include "output.hpp"
#include "tables.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/node_client.hpp"
#include "tine/formats/json.hpp"
#include "upload.hpp"

namespace tine::cli {
namespace {

using detail::JobInfo;
using enum Command::Verb;

template <class Result>
void print(const Command& command, const Result& result) {
  if (!command.json) return print_text(result);
  std::string json;
  detail::dump_json(result, json);
  print_line(json);
}

template <class T>
T parsed(const detail::QueryReply& reply) {
  return detail::from_reply_json<T>(reply.rows.at(0));
}

/// What the job says of itself follows, if it can be asked. In JSON that is "job", or null.
void print_description(const Command& command, detail::NodeService& cluster) {
  const JobInfo job = cluster.describe_job({command.job, command.read.timeout});
  const bool must_answer = !command.read.after.empty();
  const bool answers = must_answer || job.state == "running" || job.state == "inactive";
  const auto ask = [&] { return cluster.job(job.name)->describe(command.read); };
  if (!command.json) {
    print_text(job);
    try {
      if (answers) print_text(parsed<Description>(ask()));
    } catch (const Error& error) {
      if (must_answer) throw;
      print_line(fmt::format("\nIts states cannot be listed: {}", error.what()));
    }
    return;
  }
  std::string json;
  detail::dump_json(job, json);
  json.insert(json.size() - 1, R"(,"job":)" + (answers ? ask().rows.at(0) : "null"));
  print_line(json);
}

void confirm_deletion(const JobInfo& job) {
  fmt::print(stderr, "Delete the job {}, which is {}, and all of its state for good? [y/N] ",
             job.name, job.state);
  std::string answer;
  if (!std::getline(std::cin, answer)) fmt::print(stderr, "\n");
  boost::trim(answer);
  if (boost::iequals(answer, "y") || boost::iequals(answer, "yes")) return;
  throw Error(job.name + " was not deleted; to delete it without being asked, give --yes");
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
  } else if (command.verb == delete_job) {
    if (!command.yes) confirm_deletion(cluster->describe_job(about));
    cluster->delete_job(about);
    print_line(fmt::format(fmt::runtime(command.json ? R"({{"deleted":"{}"}})" : "deleted {}"),
                           command.job));
  } else {
    cluster->kill(about);
    print_line(
        fmt::format(fmt::runtime(command.json ? R"({{"killed":"{}"}})"
                                              : "killed {}; its state is kept until `tine delete`"),
                    command.job));
  }
}

}  // namespace tine::cli
