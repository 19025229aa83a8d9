#pragma once

#include <array>
#include <condition_variable>
#include <list>
#include <string>
#include <thread>

namespace tine::chaos {

/// A port on loopback that nothing else is given, though a server that names it may listen there.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  ~Port();

  const std::string& address() const { return address_; }
  int descriptor() const { return socket_; }

 private:
  int socket_;
  std::string address_;
};

/// Passes TCP connections on to a port on loopback, as a network that can fail does.
class Proxy {
 public:
  enum class Mode {
    open,
    /// Nothing passes, and neither end is told. What was sent arrives once it opens again.
    black_hole,
    /// Every connection is reset.
    reset
  };

  /// `server` is 127.0.0.1:PORT.
  explicit Proxy(const std::string& server);
  ~Proxy();

  const std::string& address() const { return port_.address(); }
  void set(Mode mode);

 private:
  struct Connection {
    /// The client's and the server's, or -1 once closed.
    std::array<int, 2> ends;
    std::jthread thread;
  };

  void accept_all();
  void relay(const std::array<int, 2>& ends);
  /// Waits out a black hole. False if connections are being reset.
  bool passes();

  const int server_port_;
  Port port_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Mode mode_ = Mode::open;
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace tine::chaos
