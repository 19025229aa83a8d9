#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <thread>

#include "dev_servers.hpp"
#include "node_leader.hpp"
#include "service.hpp"
#include "supervisor.hpp"
#include "tine/detail/kafka.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/node_client.hpp"
#include "tine/detail/query_server.hpp"
#include "tine/detail/s3.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

using detail::log_info;

/// How soon a change to the table is seen. ZooKeeper tells of changes to the nodes.
constexpr Duration kTick = std::chrono::milliseconds(100);

std::atomic<bool> stop_signalled = false;

/// Before any other thread starts, so that all of them block the signals.
void watch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  // If it were ignored, no child's exit code could be read.
  std::signal(SIGCHLD, SIG_DFL);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    stop_signalled = true;
  }).detach();
}

/// For as long as the process lives.
void lock_directory(const fs::path& data) {
  std::error_code error;
  fs::create_directories(data, error);
  if (error) throw Error(fmt::format("cannot create {}: {}", data.string(), error.message()));
  const int lock = ::open((data / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock >= 0 && ::flock(lock, LOCK_EX | LOCK_NB) == 0) return;
  throw Error(errno == EWOULDBLOCK
                  ? fmt::format("another node runs in {}; give each its own --data", data.string())
                  : fmt::format("cannot lock {}: {}", data.string(),
                                std::generic_category().message(errno)));
}

/// The file `node` of a data directory.
struct Identity {
  std::string node;
  std::string cluster;

  BOOST_DESCRIBE_CLASS(Identity, (), (node, cluster), (), ())
};

detail::Location shared_part(const NodeOptions& options, const std::string& cluster) {
  return detail::locate(options.shared) / ("nodes-" + cluster);
}

/// Founds the cluster if nobody has. A node with a wrong flag is refused, since it would otherwise
/// stop all its jobs, or run them apart from the others.
Identity enrol(const NodeOptions& options, Roster& roster) {
  const fs::path file = options.data / "node";
  const bool is_new = !fs::exists(file);
  if (is_new && roster.cluster().empty()) {
    const std::string proposed = random_hex(8);
    (shared_part(options, proposed) / "CLUSTER").put("the bundles and snapshots of Tine's nodes\n");
    roster.found(proposed);
    if (roster.cluster() != proposed)
      detail::locate(options.shared).remove("nodes-" + proposed + "/CLUSTER");
  }
  const std::string cluster = roster.cluster();
  const Identity self = is_new ? Identity{random_hex(8), cluster}
                               : restored<Identity>(read_file(file), file.string());
  if (self.cluster != cluster) {
    throw Error(
        fmt::format("{} belongs to a cluster that is not at {}. Correct --cluster, or restore "
                    "ZooKeeper; to start over, give a new --data",
                    options.data.string(), options.cluster));
  }
  if (!detail::locate(options.shared).folders().contains("nodes-" + cluster)) {
    throw Error(fmt::format("{} is missing; give every node the same shared place as --snapshots",
                            shared_part(options, cluster).string()));
  }
  if (is_new) replace_file(file, stored(self));
  return self;
}

/// With another token or CA, it would run processes that the other nodes cannot ask.
void check_access(const Site& site, const Overview& overview) {
  for (const NodeStatus& other : overview.nodes) {
    if (other.id == site.id) continue;
    try {
      // Sending an empty file needs control, and nothing of ZooKeeper.
      detail::node_client(detail::parse_endpoint(other.address), site.tls, site.token())
          ->upload(sha256(""), 0, 0, "", std::chrono::seconds(1));
      return;
    } catch (const detail::Unreachable&) {
      // Another node may answer.
    } catch (const Error& refusal) {
      throw Error(fmt::format(
          "the node at {} refuses this one: {}\nGive every node the same --token-file and --tls-ca",
          other.address, refusal.what()));
    }
  }
}

/// Follows the table, and leads while this node is the oldest.
class Daemon {
 public:
  Daemon(const Site& site, Roster& roster) : site_(site), roster_(roster) {}

  /// Throws Retry while ZooKeeper is away.
  void tick() {
    roster_.announce(supervisor_.status());
    const auto overview = roster_.read();
    supervisor_.apply(overview->table);
    roster_.announce(supervisor_.status());
    const bool leads = !overview->nodes.empty() && overview->nodes.front().id == site_.id;
    if (std::exchange(leads_, leads) != leads) {
      log_info(leads ? "this node leads" : "this node follows");
    }
    if (!leads) return leader_.stand_by();
    roster_.try_change(*overview, [&](Overview& next) { leader_.step(next); });
  }

  /// Until the node is told to stop.
  void run(Service& service) {
    for (std::string warned; !stop_signalled; roster_.pause(kTick)) {
      try {
        tick();
        warned.clear();
      } catch (const Retry& trouble) {
        leader_.stand_by();
        if (std::exchange(warned, trouble.what()) != trouble.what()) detail::log_warning(warned);
      }
      service.set_ready(warned.empty());
    }
  }

  void stop_jobs() { supervisor_.stop_all(); }

 private:
  const Site& site_;
  Roster& roster_;
  Supervisor supervisor_{site_, [this] { roster_.wake(); }};
  NodeLeader leader_{site_};
  std::optional<bool> leads_;
};

}  // namespace

void run_node(NodeOptions options) {
  detail::allow_all_descriptors();
  watch_signals();
  lock_directory(options.data);
  if (options.dev) provide_secrets(options);
  const detail::Credentials credentials(options.token_file, options.read_token_file);
  const detail::Tls tls = detail::load_tls(options.tls);
  detail::QueryServer server(*options.listen, tls, credentials);
  std::optional<detail::Console> console;
  if (options.http) console.emplace(*options.http, credentials, options.tls);

  std::optional<DevServers> servers;
  if (options.dev && !servers.emplace(options.data).start(options, stop_signalled)) {
    servers.reset();
    std::_Exit(0);
  }
  // It throws if the address or the properties are wrong.
  detail::kafka_log(options.log, {options.kafka_properties});
  Roster roster(detail::zookeeper_registry(options.cluster,
                                           {options.session_timeout, options.cluster_credentials}));
  const Identity self = enrol(options, roster);
  const detail::Location shared = shared_part(options, self.cluster);
  const Site site{options,
                  self.node,
                  dialled_address(options.advertise, server.address()),
                  tls,
                  shared,
                  std::make_unique<BundleStore>(shared / "bundles", options.data / "uploads"),
                  stop_signalled};
  check_access(site, *roster.read());
  Service service(site, roster);
  Daemon daemon(site, roster);

  // From here on nothing is unwound: the jobs must run on, and a query may wait for an hour.
  int code = 0;
  try {
    daemon.tick();
    service.set_ready(true);
    server.start(service);
    if (console) {
      console->start(service);
      log_info("the console is at " + console->url());
    }
    log_info("the node is listening on " + to_string(server.address()));
    daemon.run(service);
  } catch (const std::exception& error) {
    detail::log_error(error.what());
    code = 1;
  }
  stop_signalled = true;
  log_info(servers ? "stopping the jobs, Kafka and ZooKeeper" : "stopping; the jobs run on");
  service.await_checks();
  if (servers) daemon.stop_jobs();
  roster.leave();
  servers.reset();
  std::_Exit(code);
}

}  // namespace tine::node
