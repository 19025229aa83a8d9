#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "command.hpp"
#include "new_project.hpp"
#include "output.hpp"
#include "prompt.hpp"
#include "tables.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/savepoint_series.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::cli {
namespace {

using detail::QueryReply;
using Verb = Command::Verb;

void read_directory(const Command& command) {
  detail::LatestCommit latest;
  auto [view, progress] =
      detail::read_data_directory(command.data, command.share || command.name.empty());
  auto shown = std::make_shared<detail::Progress>(*progress);
  // A directory has only this one view.
  if (!std::exchange(shown->unfinished, {}).empty()) {
    detail::log_warning(
        "the job stopped while it was giving the effects of a record over several batches, so this "
        "shows only some of them. Run the job again to finish");
  }
  latest.set({view, shown});
  detail::Queries queries(latest);
  if (command.name.empty()) {
    print_line(queries.describe({}).rows.at(0));
  } else if (command.top != 0) {
    const detail::ReadOptions no_hurry{.timeout = std::chrono::years(1)};
    for (const std::string& row :
         queries.top(command.name, command.top, command.by, no_hurry).rows) {
      print_line(row);
    }
  } else {
    queries.dump(command.name, print_line);
  }
}

void list_savepoints(const Command& command) {
  const detail::Location all = detail::locate(command.name);
  std::vector<SavepointLine> lines;
  for (const std::string& job : all.folders()) {
    for (const auto& [taken, savepoint] : detail::SavepointSeries(all / job).entries()) {
      const detail::SavepointIndex& index = savepoint.index();
      lines.push_back({index.catalog.job, detail::time_text(taken), index.txid, index.rows,
                       bytes_of(index), savepoint.folder().string()});
    }
  }
  if (lines.empty())
    throw Error(all.string() +
                " has no savepoints; name the place that the job's --savepoints names");
  if (!command.json) return print_text(lines);
  std::string json;
  detail::dump_json(lines, json);
  print_line(json);
}

void ask_job(const Command& command) {
  detail::QueryClient job(*command.connect, command.tls, command.token, command.job);
  const std::string subject = command.job.empty() ? "the job" : command.job;
  if (command.verb == Verb::describe) {
    print_line(job.describe(command.read).rows.at(0));
  } else if (command.verb == Verb::status) {
    const std::string status = job.status(command.read).rows.at(0);
    if (command.json || isatty(STDOUT_FILENO) == 0) return print_line(status);
    print_text(detail::from_reply_json<detail::Status>(status), "running");
  } else if (command.verb == Verb::savepoint) {
    const QueryReply reply = job.savepoint(command.name, command.read);
    print_line(command.json ? reply.rows.at(0)
                            : fmt::format("saved txid {} in {}", reply.txid, command.name));
  } else if (command.verb == Verb::activate || command.verb == Verb::deactivate) {
    const bool active = command.verb == Verb::activate;
    const QueryReply reply = job.set_active(active, command.read);
    print_line(command.json ? reply.rows.at(0)
                            : fmt::format("{} is {}", subject, active ? "active" : "inactive"));
  } else if (command.verb == Verb::rescale) {
    const QueryReply reply = job.rescale(command.workers, command.read);
    print_line(command.json ? reply.rows.at(0)
                            : fmt::format("{} has {} worker{}", subject, command.workers,
                                          command.workers == 1 ? "" : "s"));
  } else if (command.verb == Verb::call) {
    const std::string arguments = fmt::format("{}", fmt::join(command.words, " "));
    print_reply(job.call(command.name, arguments, command.row_limit, command.read), "rows");
  } else if (command.top != 0) {
    print_reply(job.top(command.name, command.top, command.by, command.read), "rows");
  } else if (command.range) {
    print_reply(job.scan(command.name, *command.range, command.read), "rows");
  } else {
    print_reply(job.get(command.name, command.words, command.read), "values");
  }
}

bool needs_node(const Command& command) {
  const bool has_tables =
      command.verb == Verb::describe || (command.verb == Verb::status && !command.json);
  return command.verb >= Verb::submit || (has_tables && !command.job.empty());
}

}  // namespace

void perform(const Command& command) {
  static std::array<char, std::size_t{64} << 10> buffer;
  std::setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
  if (command.verb == Verb::node) {
    node::run_node(command.node);
  } else if (command.verb == Verb::new_project) {
    write_project(command.name);
  } else if (command.verb == Verb::sql) {
    run_prompt(command);
  } else if (command.verb == Verb::savepoints) {
    list_savepoints(command);
  } else if (needs_node(command)) {
    manage(command);
  } else if (command.connect) {
    ask_job(command);
  } else {
    read_directory(command);
  }
  check_output(std::fflush(stdout) == 0);
}

}  // namespace tine::cli
