#pragma once

#include <memory>
#include <optional>

#include "tine/detail/cluster_services.hpp"
#include "tine/detail/endpoint.hpp"
#include "tine/detail/tls.hpp"
#include "tine/time.hpp"

namespace tine::detail {

struct NetworkOptions {
  /// By default, a free port on loopback.
  Endpoint listen;
  /// What peers dial, if not `listen`. Port 0 means the one that was bound.
  std::optional<Endpoint> advertise;
  Tls tls;
  /// For a whole call, connecting included.
  Duration patience = std::chrono::seconds(3);
  /// At the limit, a new connection replaces the one that has been idle longest.
  std::size_t max_connections = 1024;
};

/// Speaks thrift/peer.thrift. It binds now, or throws Error, and keeps the port while it lasts.
///
/// A call is sent at most once. Every failure of the other process is a Retry, even a wrong job,
/// version or certificate: one stray process must not end the rest. A request above kMaxPeerBytes
/// is an Error.
std::unique_ptr<Network> thrift_network(NetworkOptions options = {});

}  // namespace tine::detail
