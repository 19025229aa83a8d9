#include "servers.hpp"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/split.hpp>
#include <memory>

#include "tine/detail/out_of_memory.hpp"

namespace tine::detail {
namespace {

std::string port_or_default(const std::string& port) { return port.empty() ? "5432" : port; }

std::vector<std::string> listed(PGconn* connection, std::string_view keyword) {
  std::vector<std::string> items;
  return boost::split(items, option_of(connection, keyword), [](char c) { return c == ','; });
}

/// One empty address if there is none, so that libpq reports it.
std::vector<std::string> addresses_of(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const bool is_unix_socket = host.empty() || host.starts_with('/') || host.starts_with('@');
  if (is_unix_socket || getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return {""};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<std::string> addresses;
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    addresses.emplace_back(text.data());
  }
  return addresses;
}

}  // namespace

std::string option_of(PGconn* connection, std::string_view keyword) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfo(connection), PQconninfoFree);
  if (!options) out_of_memory();
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->keyword == keyword && option->val != nullptr) return option->val;
  }
  return "";
}

Server current_server(const PGconn* connection) {
  const char* const port = PQport(connection);
  return {PQhost(connection), PQhostaddr(connection), port_or_default(port == nullptr ? "" : port)};
}

std::vector<Server> all_servers(PGconn* connection) {
  auto hosts = listed(connection, "host");
  auto addresses = listed(connection, "hostaddr");
  auto ports = listed(connection, "port");
  // libpq has checked that each list is whole or absent, or that one port serves all.
  const std::size_t count = std::max(hosts.size(), addresses.size());
  hosts.resize(count);
  addresses.resize(count);
  ports.resize(count, std::string(ports.front()));

  std::vector<Server> servers;
  for (std::size_t at = 0; at < count; ++at) {
    for (const auto& address : addresses_of(addresses[at].empty() ? hosts[at] : addresses[at])) {
      servers.push_back(
          {hosts[at].empty() ? addresses[at] : hosts[at], address, port_or_default(ports[at])});
    }
  }
  return servers;
}

std::string comma_list(const std::vector<Server>& servers, std::string Server::*part) {
  std::string list;
  for (const Server& server : servers) list += server.*part + ",";
  if (!list.empty()) list.pop_back();
  return list;
}

}  // namespace tine::detail
