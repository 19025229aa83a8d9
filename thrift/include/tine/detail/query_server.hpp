#pragma once

#include <memory>

#include "tine/detail/credentials.hpp"
#include "tine/detail/endpoint.hpp"
#include "tine/detail/query.hpp"
#include "tine/detail/stream_server.hpp"

namespace tine::detail {

class NodeService;

/// A larger request closes its connection.
inline constexpr std::uint32_t kMaxRequestBytes = std::uint32_t{2} << 20;
inline constexpr Duration kMaxQueryTimeout = std::chrono::hours(1);
inline constexpr std::size_t kMaxConnections = 2048;

/// Serves thrift/tine.thrift, on threads of low priority.
class QueryServer {
 public:
  /// Takes the address, or throws. Clients wait until `start`. With no token configured, whoever
  /// can connect may make any call.
  explicit QueryServer(const Endpoint& address, Tls tls = nullptr, Credentials credentials = {},
                       std::size_t max_connections = kMaxConnections);
  ~QueryServer();

  /// With the real port, if 0 was asked for.
  const Endpoint& address() const;

  /// `service` must last until `stop`.
  void start(QueryService& service);
  void start(NodeService& service);

  /// Waits for the queries that are running, but not for clients.
  void stop();

 private:
  const Credentials credentials_;
  StreamServer server_;
};

}  // namespace tine::detail
