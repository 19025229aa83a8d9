#pragma once

#include <libpq-fe.h>

#include <string>
#include <string_view>
#include <vector>

namespace tine::detail {

/// One of the places that libpq tries, as its options `host`, `hostaddr` and `port` name it.
struct Server {
  std::string host;
  /// Empty for a Unix socket, or a name that does not resolve.
  std::string address;
  std::string port;

  bool operator==(const Server&) const = default;
};

/// The value in effect, be it from the URI, a service file or the environment. Empty if unset.
std::string option_of(PGconn* connection, std::string_view keyword);

/// The one that libpq is trying now.
Server current_server(const PGconn* connection);

/// Each address of each host, in order.
std::vector<Server> all_servers(PGconn* connection);

std::string comma_list(const std::vector<Server>& servers, std::string Server::*part);

}  // namespace tine::detail
