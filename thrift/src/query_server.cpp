#include "tine/detail/query_server.hpp"

#include "frames.hpp"
#include "query_handler.hpp"

namespace tine::detail {

QueryServer::QueryServer(const Endpoint& address, Tls tls, Credentials credentials,
                         std::size_t max_connections)
    : credentials_(std::move(credentials)),
      server_({.address = address,
               .flag = "--listen",
               .tls = std::move(tls),
               .max_connections = max_connections,
               .max_running = 64,
               .max_waiting = 256,
               .max_held_bytes = std::size_t{128} << 20,
               .nicer_by = 10}) {}

QueryServer::~QueryServer() = default;

const Endpoint& QueryServer::address() const { return server_.address(); }

void QueryServer::start(QueryService& service) {
  server_.start([this, &service] {
    return thrift_conversation(make_processor(service, credentials_), kMaxRequestBytes);
  });
}

void QueryServer::start(NodeService& service) {
  server_.start([this, &service] {
    return thrift_conversation(make_processor(service, credentials_), kMaxRequestBytes);
  });
}

void QueryServer::stop() { server_.stop(); }

}  // namespace tine::detail
