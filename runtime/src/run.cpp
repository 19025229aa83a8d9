#include "tine/run.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <sstream>

#include "addresses.hpp"
#include "allocator.hpp"
#include "flags.hpp"
#include "help.hpp"
#include "reporter.hpp"
#include "shell.hpp"
#include "stop_signals.hpp"
#include "tine/detail/engine.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/queries.hpp"
#include "tine/detail/query_server.hpp"
#include "tine/detail/thrift_network.hpp"
#include "tine/topology.hpp"

namespace tine {
namespace detail {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

using Build = std::function<void(Topology&)>;
using Words = std::vector<std::string>;

template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  AtExit(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

/// The store keeps a descriptor for each of its files, and the usual soft limit is 1024.
void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// A job whose command has been understood.
struct Launch {
  std::shared_ptr<const Plan> plan;
  EngineOptions options;
  std::optional<Endpoint> listen;
  Tls tls;
  std::optional<ClusterOptions> cluster;
  NetworkOptions network;
};

/// Runs an Engine or a ClusterNode to its end. `cancel` fails the queries that are waiting.
template <class Job>
void drive(Job& job, QueryService& queries, const std::function<void()>& cancel,
           std::optional<QueryServer>& server, StopSignals& signals) {
  std::atomic<bool> told_to_stop = false;
  const AtExit let_go_of_job([&] {
    signals.on_stop([] {});
    cancel();
    server.reset();
  });
  signals.on_stop([&] {
    told_to_stop = true;
    job.stop();
  });

  if (server) {
    server->start(queries);
    log_info("listening for queries on " + to_string(server->address()));
  }
  Reporter reporter(job.latest(), [&] { return job.lag(); });
  job.run();
  reporter.finish(told_to_stop ? "stopped" : "caught up");
}

void execute(const Launch& launch, StopSignals& signals) {
  allow_all_descriptors();
  tune_allocator(launch.options.memory);
  // A port that is taken is found before anything is written.
  std::optional<QueryServer> server;
  if (launch.listen) server.emplace(*launch.listen, launch.tls);

  const std::string runs = launch.plan->job + " runs in " + launch.options.data.string();
  if (launch.cluster) {
    ClusterOptions cluster = *launch.cluster;
    cluster.network = thrift_network(launch.network);
    ClusterNode node(launch.plan, launch.options, cluster);
    log_info(fmt::format("{} for the cluster {}, whose peers reach it at {}", runs, cluster.path,
                         cluster.network->address()));
    drive(
        node, node.queries(), [&] { node.cancel_queries(); }, server, signals);
  } else {
    Engine engine(launch.plan, launch.options);
    Queries queries(engine.latest(), launch.plan);
    log_info(fmt::format("{} from txid {}", runs, engine.latest().get().view->txid()));
    drive(
        engine, queries, [&] { queries.cancel(); }, server, signals);
  }
}

std::string way_past(const Obstacle& obstacle, Words command) {
  std::istringstream flag(obstacle.flag());
  for (std::string word; flag >> word;) command.push_back(word);
  return fmt::format("{}\n{}, run:\n  {}", obstacle.what(), obstacle.remedy(),
                     shell_command(command));
}

bool wants_help(const Words& command) {
  return command.size() == 1 || command[1] == "help" ||
         std::ranges::any_of(command, [](auto& word) { return word == "--help" || word == "-h"; });
}

Launch understand(const std::string& name, const Build& build, const Words& command,
                  const Connectors& own) {
  if (command[1] != "run") {
    throw Error(fmt::format("the first word must be `run`, as in: {} run --data DIR ...",
                            shell_command({command[0]})));
  }
  const Flags flags = parse_flags({command.begin() + 2, command.end()});
  Launch launch{build_plan(name, build, flags.params), bind_addresses(flags, own), flags.listen,
                load_tls(flags.tls)};
  check_options(*launch.plan, launch.options);
  if (flags.cluster) {
    launch.cluster = bind_cluster(flags);
    launch.network = {*flags.cluster->peer_listen, flags.cluster->advertise, launch.tls};
  }
  return launch;
}

int run_command(const std::string& name, const Build& build, const Words& command,
                const Connectors& own) {
  if (wants_help(command)) {
    const bool asked = command.size() > 1;
    fmt::print(asked ? stdout : stderr, "{}", job_help(name, build, command, own));
    return asked ? 0 : kMisused;
  }

  StopSignals signals;
  std::optional<Launch> launch;
  try {
    launch = understand(name, build, command, own);
    execute(*launch, signals);
    return 0;
  } catch (const Obstacle& obstacle) {
    log_error(way_past(obstacle, command));
  } catch (const std::exception& error) {
    log_error(launch ? error.what()
                     : fmt::format("{}\nFor help, run: {} --help", error.what(),
                                   shell_command({command[0]})));
  }
  return launch ? kFailed : kMisused;
}

}  // namespace
}  // namespace detail

int run(std::string name, std::function<void(Topology&)> build, int argc, char** argv,
        Connectors connectors) {
  std::vector<std::string> command(argv, argv + argc);
  if (command.empty()) command.push_back(name);
  return detail::run_command(name, build, command, connectors);
}

}  // namespace tine
