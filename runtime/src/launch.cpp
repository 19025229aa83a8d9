#include "launch.hpp"

#include <fmt/core.h>

#include "addresses.hpp"
#include "allocator.hpp"
#include "kafka_needs.hpp"
#include "reporter.hpp"
#include "tine/detail/bound_job.hpp"
#include "tine/detail/child_process.hpp"
#include "tine/detail/console.hpp"
#include "tine/detail/inspection.hpp"
#include "tine/detail/job_status.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/lone_sinks.hpp"
#include "tine/detail/query_client.hpp"
#include "tine/detail/query_server.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/savepoint_schedule.hpp"
#include "tine/detail/thrift_network.hpp"

namespace tine::detail {
namespace {

template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  AtExit(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

/// All that the job listens on. It comes first, so that a port that is taken is found before
/// anything is written.
struct Ports {
  explicit Ports(const Launch& launch) {
    const Flags& flags = launch.flags;
    if (flags.listen) queries.emplace(*flags.listen, launch.tls, *launch.credentials);
    if (flags.http) console.emplace(*flags.http, *launch.credentials, flags.tls);
    if (flags.probes) probes.emplace(*flags.probes);
    if (flags.cluster)
      peers = thrift_network({*flags.cluster->peer_listen, flags.cluster->advertise, launch.tls});
  }

  /// In a cluster, as others dial it.
  std::string query_address() const {
    if (!queries) return "";
    Endpoint address = queries->address();
    if (is_wildcard(address)) address.host = parse_endpoint(peers->address()).host;
    return to_string(address);
  }

  std::optional<QueryServer> queries;
  std::optional<Console> console;
  std::optional<ProbePort> probes;
  std::shared_ptr<Network> peers;
};

/// The job as its own console sees it.
class OnlyJob final : public ConsoleJobs {
 public:
  OnlyJob(std::string name, Driver& job) : name_(std::move(name)), job_(job) {}

  std::vector<ConsoleJob> jobs() override {
    if (stopping) return {{name_, "stopping"}};
    if (!job_.active()) return {{name_, "inactive"}};
    return {{name_, ready() ? "running" : "starting"}};
  }

  std::shared_ptr<QueryService> service(const std::string& name) override {
    if (name != name_) throw Error(fmt::format("there is no such job; this is \"{}\"", name_));
    return {&job_.queries(), [](QueryService* /*owned_by_the_job*/) {}};
  }

  bool ready() override { return !stopping && job_.ready(); }

  std::atomic<bool> stopping = false;

 private:
  std::string name_;
  Driver& job_;
};

/// Runs the job to its end.
void drive(Driver& job, const Launch& launch, const EngineOptions& options, Ports& ports,
           StopSignals& signals) {
  OnlyJob only(launch.plan->job, job);
  SavepointSchedule savepoints(job, *launch.plan, options);
  const AtExit let_go_of_job([&] {
    signals.on_stop([] {});
    job.cancel_queries();
    ports.console.reset();
    ports.probes.reset();
    ports.queries.reset();
  });
  signals.on_stop([&] {
    only.stopping = true;
    job.stop();
  });

  if (!job.active()) log_info("the job reads nothing until `tine activate`");
  if (ports.console) {
    ports.console->start(only);
    log_info("the console is at " + ports.console->url());
  }
  if (ports.probes) {
    ports.probes->start(only);
    log_info("probes are answered on " + to_string(ports.probes->address()));
  }
  if (ports.queries) {
    ports.queries->start(job.queries());
    log_info("listening for queries on " + to_string(ports.queries->address()));
  }
  Reporter reporter(job.latest(), [&] { return job.lag(); });
  job.run();
  if (!only.stopping && !launch.flags.cluster) savepoints.finish();
  reporter.finish(only.stopping ? "stopped" : "caught up");
}

/// The caller has been let in already, so this process's own token goes for it.
QueryReply ask_other_process(const Launch& launch, const std::string& address,
                             const std::function<QueryReply(QueryService&)>& ask) try {
  const Flags& flags = launch.flags;
  const std::filesystem::path& token =
      flags.token_file.empty() ? flags.read_token_file : flags.token_file;
  QueryClient client(parse_endpoint(address), launch.tls, token.empty() ? "" : read_token(token));
  return ask(client);
} catch (const Error& error) {
  if (has_left(error)) throw Retry(error.what());
  throw;
}

Flags with_addresses(Flags flags, const Plan& plan) {
  for (const PlanSource& source : plan.sources) {
    if (!source.address.empty()) flags.sources.try_emplace(source.name, source.address);
  }
  for (const PlanSink& sink : plan.sinks) {
    if (!sink.address.empty()) flags.sinks.try_emplace(sink.name, sink.address);
  }
  return flags;
}

/// Output that has committed keeps its fields' names, so a table that lacks one is found first.
void check_tables(const Launch& launch) {
  const Flags flags = with_addresses(launch.flags, *launch.plan);
  const Catalog nobody{.job = launch.plan->job, .uuid = first_uuid("")};
  for (const PlanSink& sink : bound_sinks(*launch.plan, launch.options)) {
    if (sink.fields.empty() || !flags.sinks.at(sink.name).starts_with("postgres")) continue;
    try {
      sink.factory(sink_identity(nobody, sink.name, 0))->peek_cursor();
    } catch (const Retry&) {
      continue;  // A job runs while its sink is away.
    } catch (const Error& error) {
      throw Error(fmt::format("sink \"{}\": {}", sink.name, error.what()));
    }
  }
}

}  // namespace

Launch prepare_launch(const Flags& flags, std::shared_ptr<const Plan> plan, const Connectors& own,
                      bool read_only) {
  const Flags addressed = with_addresses(flags, *plan);
  EngineOptions options = bind_addresses(addressed, own);
  Launch launch{flags, std::move(plan), std::move(options), load_tls(flags.tls),
                std::make_shared<const Credentials>(flags.token_file, flags.read_token_file)};
  check_options(*launch.plan, launch.options);
  if (flags.cluster) launch.cluster = bind_cluster(flags, read_only);
  connect_formats(*launch.plan, addressed, launch.options, read_only);
  return launch;
}

void run_job(const Launch& launch, StopSignals& signals) {
  allow_all_descriptors();
  tune_allocator(launch.options.memory);
  Ports ports(launch);
  check_tables(launch);
  EngineOptions options = launch.options;
  options.meters = make_meters();
  options.locate = locate;

  log_info(
      fmt::format("using --threads {} and --memory {}M", options.threads, options.memory >> 20));
  const std::string runs = launch.plan->job + " runs in " + options.data.string();
  if (launch.cluster) {
    ClusterOptions cluster = *launch.cluster;
    cluster.network = ports.peers;
    cluster.query_address = ports.query_address();
    cluster.forward = std::bind_front(ask_other_process, std::cref(launch));
    ClusterNode node(launch.plan, options, cluster);
    log_info(fmt::format("{} for the cluster {}, whose peers reach it at {}", runs, cluster.path,
                         cluster.network->address()));
    drive(node, launch, options, ports, signals);
  } else {
    Engine engine(launch.plan, options);
    log_info(fmt::format("{} from txid {}", runs, engine.latest().get().view->txid()));
    drive(engine, launch, options, ports, signals);
  }
}

void check_job(const Launch& launch) {
  allow_all_descriptors();
  std::optional<std::string> obstacle;
  const OnIdentity tell = [&](const JobIdentity& identity) {
    obstacle =
        print_kafka_needs(with_addresses(launch.flags, *launch.plan), launch.plan->job, identity);
  };
  const Checked checked = launch.cluster
                              ? check_cluster(launch.plan, launch.options, *launch.cluster, tell)
                              : check_embedded(launch.plan, launch.options, tell);
  if (const auto folder = launch.options.savepoints.local())
    check_writable(*folder, "--savepoints");
  if (obstacle) throw Error(*obstacle);
  if (!checked.running) const Ports free_to_take(launch);
  for (const std::string& change : checked.changes) fmt::print("{}\n", change);
  fmt::print("{} can start from txid {}{}\n", launch.plan->job, checked.txid,
             !checked.running ? ""
             : launch.cluster && !launch.options.rewind
                 ? ", and take over from the job that is running"
                 : ", once the job that is running has stopped");
}

}  // namespace tine::detail
