#include "login.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim_all.hpp>
#include <optional>

#include "servers.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/out_of_memory.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::chrono::seconds kDefaultConnectTimeout{10};

/// Tries only `servers`, if there are any.
LibpqConnection start_connecting(const std::string& uri, const std::vector<Server>& servers) {
  const std::string hosts = comma_list(servers, &Server::host);
  const std::string addresses = comma_list(servers, &Server::address);
  const std::string ports = comma_list(servers, &Server::port);
  // The URI overrides the defaults before it, but not what comes after it. Keepalives find a dead
  // host only while nothing is being sent, and the user timeout does so otherwise.
  const std::vector<std::pair<const char*, const char*>> options{
      {"fallback_application_name", "tine"},
      {"keepalives_idle", "15"},
      {"keepalives_interval", "5"},
      {"keepalives_count", "3"},
      {"tcp_user_timeout", "30000"},
      {"dbname", uri.c_str()},
      {"client_encoding", "UTF8"},
      {"host", hosts.c_str()},
      {"hostaddr", addresses.c_str()},
      {"port", ports.c_str()},
      {nullptr, nullptr}};
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : options) {
    keywords.push_back(keyword);
    values.push_back(value);
  }
  LibpqConnection connection(PQconnectStartParams(keywords.data(), values.data(), 1), PQfinish);
  if (!connection) out_of_memory();
  PQsetNoticeProcessor(
      connection.get(),
      [](void*, const char* notice) { log_warning("PostgreSQL: " + one_line(notice)); }, nullptr);
  return connection;
}

std::chrono::seconds connect_timeout(PGconn* connection) {
  const int seconds = std::atoi(option_of(connection, "connect_timeout").c_str());
  return seconds > 0 ? std::chrono::seconds(seconds) : kDefaultConnectTimeout;
}

/// Returns once libpq has succeeded or failed, or else the server that has kept it waiting.
std::optional<Server> drive_login(PGconn* connection, const std::function<bool()>& cancelled) {
  const auto patience = connect_timeout(connection);
  std::optional<Server> tried;
  std::chrono::steady_clock::time_point deadline;
  for (auto step = PGRES_POLLING_WRITING;
       step != PGRES_POLLING_OK && PQstatus(connection) != CONNECTION_BAD;
       step = PQconnectPoll(connection)) {
    if (const Server server = current_server(connection); server != tried) {
      tried = server;
      deadline = std::chrono::steady_clock::now() + patience;
    }
    const short events = step == PGRES_POLLING_READING ? POLLIN : POLLOUT;
    if (!await_socket(connection, events, cancelled, deadline)) return tried;
  }
  return std::nullopt;
}

[[noreturn]] void throw_failed_login(const PGconn* connection) {
  std::string message = PQerrorMessage(connection);
  // A refused login, an unknown database, no right to connect, or a bad setting. PgBouncer has one
  // code for all that it refuses.
  constexpr std::array kLasting{" 28000: ",
                                " 28P01: ",
                                " 3D000: ",
                                " 42501: ",
                                " 22023: ",
                                " 42704: ",
                                " authentication failed",
                                " 08P01: no such ",
                                " 08P01: unsupported startup parameter"};
  const bool for_good = PQconnectionNeedsPassword(connection) != 0 ||
                        std::ranges::any_of(kLasting, [&](const char* sign) {
                          return message.find(sign) != std::string::npos;
                        });
  message = one_line(message.substr(0, message.find("\nLOCATION:")));
  if (!for_good) throw Retry("cannot reach PostgreSQL: " + message);
  throw Error(fmt::format(
      "PostgreSQL refused the login: {}; check the address, and the password in PGPASSFILE or "
      "PGPASSWORD",
      message));
}

}  // namespace

// libpq gives up on a silent server only in its blocking call, which cannot be cancelled. So each
// such server is struck from the list here, and libpq starts anew.
LibpqConnection log_in(const std::string& uri, const std::function<bool()>& cancelled) {
  for (std::vector<Server> servers;;) {
    LibpqConnection connection = start_connecting(uri, servers);
    // libpq shows why a login failed only in the text of a verbose message.
    PQsetErrorVerbosity(connection.get(), PQERRORS_VERBOSE);
    const std::optional<Server> silent = drive_login(connection.get(), cancelled);
    if (!silent) {
      if (PQstatus(connection.get()) != CONNECTION_OK) throw_failed_login(connection.get());
      PQsetErrorVerbosity(connection.get(), PQERRORS_TERSE);
      return connection;
    }
    const std::string cause =
        fmt::format("PostgreSQL at {}, port {}, has not answered in {} s", silent->host,
                    silent->port, connect_timeout(connection.get()).count());
    if (servers.empty()) servers = all_servers(connection.get());
    if (std::erase(servers, *silent) == 0 || servers.empty()) throw Retry(cause);
    log_warning(cause + "; trying the next host");
  }
}

bool await_socket(const PGconn* connection, short events, const std::function<bool()>& cancelled,
                  std::chrono::steady_clock::time_point deadline) {
  constexpr int kStepMillis = 100;
  pollfd socket{.fd = PQsocket(connection), .events = events};
  if (socket.fd < 0) throw Retry("lost the connection to PostgreSQL");
  while (::poll(&socket, 1, kStepMillis) <= 0) {
    if (cancelled()) throw Retry("PostgreSQL has not answered");
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

std::string one_line(const std::string& text) { return boost::trim_fill_copy(text, " "); }

}  // namespace tine::detail
