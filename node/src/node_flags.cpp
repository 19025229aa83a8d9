#include "tine/node/node_flags.hpp"

#include <fmt/core.h>

#include "tine/detail/local_path.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/s3.hpp"
#include "tine/error.hpp"

namespace tine::node {
namespace {

/// A node's status must fit a ZooKeeper value.
constexpr std::uint32_t kMaxProcesses = 256;

/// Jobs are given these paths, and run in other directories.
auto path_into(std::filesystem::path& path) {
  return [&path](const std::string& text) {
    if (text.empty()) throw Error("its value is missing");
    path = std::filesystem::absolute(detail::local_path(text));
  };
}

}  // namespace

std::vector<Flag> node_flags(NodeOptions& node) {
  using Text = const std::string&;
  return {
      {"--data", "DIR", "This node's own directory, for its jobs' state and logs.",
       path_into(node.data)},
      {"--listen", "[HOST:]PORT", "Where it takes commands. With no host, on loopback only.",
       [&](Text text) { node.listen = detail::parse_endpoint(text); }},
      {"--dev", "", "Start ZooKeeper and a broker, write DIR/token, and stop it all at the end.",
       [&](Text) { node.dev = true; }},
      {"--http", "[HOST:]PORT", "Serve the console for all jobs here.",
       [&](Text text) { node.http = detail::parse_endpoint(text); }},
      {"--max-processes", "N", "How many job processes it runs at most. Default: 16.",
       [&](Text text) { node.max_processes = detail::parse_count(text, 0, kMaxProcesses); }},
      {"--cluster", "zk://HOST:PORT/PATH", "Join the nodes that this ZooKeeper path names.",
       [&](Text text) { node.cluster = text.substr(0, text.find_last_not_of('/') + 1); }},
      {"--delta-log", "kafka://HOST:PORT", "The brokers that keep the jobs' changes of state.",
       [&](Text text) { node.log = text; }},
      {"--snapshots", "file:DIR",
       "For snapshots and bundles: a shared directory, or s3://BUCKET/PREFIX.",
       [&](Text text) {
         node.shared = text;
         if (detail::is_s3(text)) return;
         if (!text.starts_with("file:") || text.starts_with("file:~")) {
           throw Error("expected file:DIR, with no ~, or s3://BUCKET/PREFIX");
         }
         std::filesystem::path folder;
         path_into(folder)(text);
         node.shared = folder;
       }},
      {"--advertise", "HOST[:PORT]", "What other machines dial, if not the --listen address.",
       [&](Text text) { node.advertise = detail::parse_host_and_optional_port(text); }},
      {"--session-timeout", "DURATION",
       "How soon a silent node or process is missed. Default: 10s.",
       [&](Text text) { node.session_timeout = detail::parse_duration(text); }},
      {"--move-after", "DURATION", "How long a missing node keeps its processes. Default: 10s.",
       [&](Text text) { node.move_after = detail::parse_duration(text); }},
      {"--token-file", "FILE", "Holds the token of control, the same on every node.",
       path_into(node.token_file)},
      {"--read-token-file", "FILE", "Holds a token that can query but not control.",
       path_into(node.read_token_file)},
      {"--tls-cert", "FILE", "The PEM certificate of this node and its jobs, for mutual TLS.",
       path_into(node.tls.certificate)},
      {"--tls-key", "FILE", "The certificate's key.", path_into(node.tls.key)},
      {"--tls-ca", "FILE", "The CA that signs the certificates of clients and nodes.",
       path_into(node.tls.authority)},
      {"--insecure", "", "Allow listening beyond loopback without TLS. A token is still needed.",
       [&](Text) { node.insecure = true; }},
      {"--cluster-credentials", "FILE", "Holds USER:PASSWORD, which guards the ZooKeeper path.",
       path_into(node.cluster_credentials)},
      {"--kafka-properties", "FILE", "librdkafka properties, for the log and for each job.",
       path_into(node.kafka_properties)},
  };
}

void check_node_options(const NodeOptions& node) {
  const auto require = [](bool holds, const char* remedy) {
    if (!holds) throw Error(remedy);
  };
  const bool has_tls = !node.tls.certificate.empty();
  require(!node.data.empty(), "say where the node keeps its files, with --data DIR");
  require(node.listen.has_value(), "say where the node takes commands, with --listen HOST:PORT");
  if (node.dev) {
    require(node.cluster.empty() && node.log.empty() && node.shared.empty(),
            "--dev starts its own servers; leave out --cluster, --delta-log and --snapshots");
  } else {
    require(
        !node.cluster.empty() && !node.log.empty() && !node.shared.empty(),
        "a node needs --cluster zk://HOST:PORT/PATH, --delta-log kafka://HOST:PORT and --snapshots "
        "file:DIR; or give --dev for a local cluster");
    require(!node.token_file.empty() || has_tls,
            "a node runs what is submitted, so it needs --token-file FILE, or --tls-cert, "
            "--tls-key and --tls-ca");
    require(node.read_token_file.empty() || !node.token_file.empty(),
            "--read-token-file needs --token-file, or nobody would have control");
  }
  const bool is_local = is_loopback(*node.listen) && (!node.http || is_loopback(*node.http));
  require(is_local || has_tls || node.insecure,
          "beyond loopback, tokens and the jobs' data would cross the network in the clear; give "
          "--tls-cert, --tls-key and --tls-ca, or --insecure on a network that you trust");
  if (const detail::Endpoint dialled = node.advertise.value_or(*node.listen);
      is_wildcard(dialled)) {
    throw Error(fmt::format(
        "others cannot dial {}; give --advertise the name or address by which they reach this "
        "machine",
        dialled.host));
  }
}

}  // namespace tine::node
