#include <fmt/core.h>

#include "flags.hpp"
#include "tine/detail/s3.hpp"

// Which flags a job needs, and which fit together.
namespace tine::detail {
namespace {

void complete_cluster(ClusterFlags& cluster, const std::optional<Endpoint>& listen) {
  if (cluster.address.empty()) {
    throw Error(
        "--delta-log, --snapshots, --workers, --session-timeout, --cluster-credentials, "
        "--peer-listen "
        "and --advertise need --cluster zk://HOST:PORT/PATH");
  }
  if (cluster.log.empty()) throw Error("--cluster needs --delta-log kafka://HOST:PORT");
  if (!cluster.snapshots.starts_with("file:") && !is_s3(cluster.snapshots)) {
    if (!cluster.snapshots.empty())
      throw Error("--snapshots must start with file:, as in file:DIR, or be s3://BUCKET/PREFIX");
    throw Error(
        "--cluster needs --snapshots file:DIR, a directory that all its processes share, or "
        "s3://BUCKET/PREFIX");
  }
  if (!cluster.peer_listen) cluster.peer_listen = {listen.value_or(Endpoint()).host, 0};
  if (const Endpoint dialled = cluster.advertise.value_or(*cluster.peer_listen);
      is_wildcard(dialled)) {
    throw Error(
        fmt::format("peers cannot dial {}; give --advertise the name or address by which they "
                    "reach this machine",
                    dialled.host));
  }
}

/// TLS is the other way to guard it.
bool is_exposed(const Flags& flags, const std::optional<Endpoint>& address) {
  return address && !is_loopback(*address) && flags.tls.certificate.empty();
}

[[noreturn]] void refuse_exposure(const char* flag, const Endpoint& address, const char* ways) {
  throw Error(
      fmt::format("{} {} would let anyone who can reach it read or disturb the job; give {}", flag,
                  to_string(address), ways));
}

void check_client_port(const Flags& flags, const char* flag, const std::optional<Endpoint>& address,
                       bool may_be_open) {
  if (!is_exposed(flags, address)) return;
  const bool has_token = !flags.token_file.empty() || !flags.read_token_file.empty();
  if (flags.insecure && (has_token || may_be_open)) return;
  if (has_token) {
    throw Error(fmt::format(
        "{} {} would have tokens and the job's data cross the network in the clear; give "
        "--tls-cert, --tls-key and --tls-ca, or --insecure on a network that you trust",
        flag, to_string(*address)));
  }
  refuse_exposure(flag, *address,
                  may_be_open ? "--tls-cert, --tls-key and --tls-ca, or --insecure on a network "
                                "that you trust"
                              : "--tls-cert, --tls-key and --tls-ca, or --token-file and "
                                "--insecure on a network that you trust");
}

/// Peers show no token.
void check_peer_port(const Flags& flags) {
  if (!is_exposed(flags, flags.cluster->peer_listen) || flags.insecure) return;
  refuse_exposure("--peer-listen", *flags.cluster->peer_listen,
                  "--tls-cert, --tls-key and --tls-ca, or --insecure on a network that you trust");
}

}  // namespace

Flags parse_flags(const std::vector<std::string>& arguments) {
  Flags flags = read_flags(arguments);
  if (flags.engine.data.empty()) throw Error("say where the job keeps its state, with --data DIR");
  if (flags.engine.close_windows && !flags.engine.until_caught_up) {
    throw Error("--close-windows acts at the end of the input, so it needs --until-caught-up");
  }
  if (const EngineOptions usual; flags.engine.savepoints.empty() &&
                                 (flags.engine.savepoint_every != usual.savepoint_every ||
                                  flags.engine.savepoint_retention != usual.savepoint_retention)) {
    throw Error("--savepoint-every and --savepoint-retention need --savepoints DIR");
  }
  if (flags.engine.rewind && flags.engine.savepoints.empty())
    throw Error("--rewind needs the --savepoints DIR that the job has been running with");
  if (flags.engine.rewind && !flags.engine.savepoint.empty())
    throw Error("--rewind chooses a savepoint itself; leave out --from-savepoint");
  if (flags.engine.inactive && !flags.listen) {
    throw Error("--inactive needs --listen, on which `tine activate` reaches the job");
  }
  check_client_port(flags, "--listen", flags.listen, true);
  check_client_port(flags, "--http", flags.http, false);
  if (flags.cluster) {
    complete_cluster(*flags.cluster, flags.listen);
    check_peer_port(flags);
  }
  return flags;
}

}  // namespace tine::detail
