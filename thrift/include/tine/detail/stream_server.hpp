#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/tls.hpp"
#include "tine/time.hpp"

namespace tine::detail {

/// A protocol's side of one connection. It has no socket, and an exception ends the connection.
class Conversation {
 public:
  struct Reply {
    std::string bytes;
    bool is_last = false;
  };

  virtual ~Conversation() = default;
  /// May remove bytes from the front of `unread`. Returns whether there is something to answer.
  virtual bool take(std::string& unread) = 0;
  /// It may block.
  virtual Reply answer() = 0;
};

struct ServerOptions {
  Endpoint address;
  /// The flag that gave the address.
  const char* flag = "";
  Tls tls;
  std::size_t max_connections = 0;
  /// Each call that runs or waits for the job has a thread. Further calls queue, and a further wait
  /// is refused.
  std::size_t max_running = max_connections;
  std::size_t max_waiting = max_connections * 3 / 4;
  /// Of all requests that have partly arrived, and replies that their clients have yet to read.
  std::size_t max_held_bytes = ~std::size_t{0};
  /// For a request to arrive, and again for its reply to leave.
  std::optional<Duration> patience;
  /// How far its threads' priority is below the process's.
  int nicer_by = 0;
};

/// Serves requests and replies over TCP or TLS. An idle connection takes no thread. At the limit, a
/// new connection replaces the one that has waited longest on its client. It is closed only if all
/// the others are inside calls.
class StreamServer {
 public:
  /// Takes the address, or throws. Clients wait until `start`.
  explicit StreamServer(ServerOptions options);
  ~StreamServer();

  /// With the real port, if 0 was asked for.
  const Endpoint& address() const;

  /// `converse` is called once for each connection.
  void start(std::function<std::unique_ptr<Conversation>()> converse);
  /// For good. Waits for the calls that are running, but not for clients.
  void stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// A free port that the system gives to nobody else, but that a server which is told of it can
/// take.
class ReservedPort {
 public:
  explicit ReservedPort(const std::string& host);
  ~ReservedPort();

  std::uint16_t number() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
