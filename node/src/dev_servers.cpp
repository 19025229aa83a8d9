#include "dev_servers.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/trim.hpp>
#include <thread>

#include "child.hpp"
#include "process_log.hpp"
#include "tine/detail/installation.hpp"
#include "tine/detail/log.hpp"
#include "tine/error.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
namespace {

constexpr auto kServerPoll = std::chrono::milliseconds(20);

/// A run of the script that starts and stops one kind of server.
class Script {
 public:
  Script(const fs::path& data, const std::string& server, const std::string& action)
      : server_(server), program_(program(data, server, action)), child_(program_) {}
  Script(const Script&) = delete;
  ~Script() { child_.kill(); }

  /// The last line that it printed, or nothing if `cancelled` came first.
  std::optional<std::string> await(const std::atomic<bool>& cancelled = false) {
    while (child_.running()) {
      if (cancelled) return std::nullopt;
      std::this_thread::sleep_for(kServerPoll);
    }
    if (!child_.succeeded()) {
      throw Error(fmt::format("`{} {}` {}{}", server_, program_.command.at(1), child_.outcome(),
                              last_words(program_.log, 0)));
    }
    return boost::trim_copy(std::string(last_lines(read_file(program_.log), 1)));
  }

 private:
  static Program program(const fs::path& data, const std::string& server,
                         const std::string& action) {
    const fs::path prefix = detail::own_prefix();
    Program program{
        {prefix / "libexec/tine" / server, action, data / server}, data, data / (server + ".log")};
    if (server == "kafka") program.command.emplace_back("--auto-create");
    fs::remove(program.log);
    return program;
  }

  const std::string server_;
  const Program program_;
  Child child_;
};

void provide(fs::path& flag, const fs::path& file, std::string_view prefix = {}) {
  if (!flag.empty()) return;
  flag = file;
  if (!fs::exists(file)) replace_file(file, fmt::format("{}{}\n", prefix, random_hex(32)), true);
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace

void provide_secrets(NodeOptions& options) {
  provide(options.token_file, options.data / "token");
  provide(options.read_token_file, options.data / "read-token");
  provide(options.cluster_credentials, options.data / "cluster-credentials", "tine:");
}

DevServers::DevServers(fs::path data) : data_(std::move(data)) {}

DevServers::~DevServers() {
  for (const char* server : {"kafka", "zookeeper"}) {
    try {
      Script(data_, server, "stop").await();
    } catch (const std::exception& error) {
      detail::log_warning(error.what());
    }
  }
}

bool DevServers::start(NodeOptions& options, const std::atomic<bool>& stopping) {
  detail::log_info("starting ZooKeeper and Kafka; the first start on a machine downloads Kafka");
  Script zookeeper(data_, "zookeeper", "start");
  Script kafka(data_, "kafka", "start");
  const std::optional<std::string> registry = zookeeper.await(stopping);
  const std::optional<std::string> broker = kafka.await(stopping);
  if (!registry || !broker) return false;
  options.cluster = fmt::format("zk://{}/tine", *registry);
  options.log = "kafka://" + *broker;
  options.shared = data_ / "shared";
  detail::log_info(
      fmt::format("ZooKeeper is at {}, and the broker at {}", options.cluster, options.log));
  return true;
}

}  // namespace tine::node
