#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "postgres_testing.hpp"
#include "tine/detail/child_process.hpp"
#include "tine/error.hpp"

// Hosts on loopback that fail as real ones do.
namespace tine::test {

inline int shared_postgres_port() {
  const std::string url = postgres_url();
  return std::stoi(url.substr(url.rfind(':') + 1));
}

inline std::string url_at(int port) {
  return "postgresql://tine@127.0.0.1:" + std::to_string(port) + "/postgres";
}

inline sockaddr_in on_loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

inline detail::Descriptor tcp_socket() {
  return detail::Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

/// From now on the kernel neither acknowledges nor refuses what is sent to the socket.
inline void drop_packets(const detail::Descriptor& socket) {
  // More hops to live than any packet starts with. Unlike a filter, this needs no privilege.
  const int hops = 255;
  if (setsockopt(socket.number(), IPPROTO_IP, IP_MINTTL, &hops, sizeof hops) != 0) {
    throw Error("cannot make a socket drop packets");
  }
}

/// The kernel completes its connections, and nothing more happens to them.
class Listener {
 public:
  Listener() {
    socklen_t size = sizeof address_;
    auto* const name = reinterpret_cast<sockaddr*>(&address_);
    if (bind(socket.number(), name, size) != 0 || listen(socket.number(), 16) != 0 ||
        getsockname(socket.number(), name, &size) != 0) {
      throw Error("cannot listen on loopback");
    }
  }
  int port() const { return ntohs(address_.sin_port); }

  const detail::Descriptor socket = tcp_socket();

 private:
  sockaddr_in address_ = on_loopback(0);
};

/// Passes one connection on to a port. Once the client has sent `lifetime_bytes`, the host is dead:
/// it answers no packet, and neither end is told.
class DyingHost {
 public:
  DyingHost(int server_port, std::size_t lifetime_bytes)
      : thread_(
            [=, this](const std::stop_token& stop) { run(stop, server_port, lifetime_bytes); }) {}

  int port() const { return listener_.port(); }
  bool dead() const { return dead_; }

 private:
  void run(const std::stop_token& stop, int server_port, std::size_t lifetime_bytes) {
    for (pollfd caller{listener_.socket.number(), POLLIN}; poll(&caller, 1, 10) <= 0;) {
      if (stop.stop_requested()) return;
    }
    client_ = detail::Descriptor(accept4(listener_.socket.number(), {}, {}, SOCK_CLOEXEC));
    const sockaddr_in to = on_loopback(server_port);
    if (connect(server_.number(), reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0) return;

    std::array<pollfd, 2> ends{{{client_.number(), POLLIN}, {server_.number(), POLLIN}}};
    std::array<char, 4096> bytes{};
    for (std::size_t sent = 0; sent < lifetime_bytes;) {
      if (stop.stop_requested()) return;
      poll(ends.data(), ends.size(), 10);
      for (const int from : {0, 1}) {
        if (ends[from].revents == 0) continue;
        const ssize_t size = read(ends[from].fd, bytes.data(), bytes.size());
        if (size <= 0) return;
        send(ends[1 - from].fd, bytes.data(), size, MSG_NOSIGNAL);
        if (from == 0) sent += size;
      }
    }
    drop_packets(client_);
    drop_packets(listener_.socket);
    dead_ = true;
  }

  Listener listener_;
  detail::Descriptor client_;
  detail::Descriptor server_ = tcp_socket();
  std::atomic<bool> dead_ = false;
  std::jthread thread_;
};

}  // namespace tine::test
