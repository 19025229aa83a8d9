#include "proxy.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

namespace tine::chaos {
namespace {

constexpr int kOn = 1;

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int new_socket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

}  // namespace

Port::Port() : socket_(new_socket()) {
  sockaddr_in own = loopback(0);
  socklen_t size = sizeof own;
  auto* const name = reinterpret_cast<sockaddr*>(&own);
  if (bind(socket_, name, size) != 0 || getsockname(socket_, name, &size) != 0) {
    throw std::runtime_error("there is no free port on loopback");
  }
  setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  address_ = "127.0.0.1:" + std::to_string(ntohs(own.sin_port));
}

Port::~Port() { close(socket_); }

Proxy::Proxy(const std::string& server)
    : server_port_(std::stoi(server.substr(server.rfind(':') + 1))) {
  if (listen(port_.descriptor(), SOMAXCONN) != 0) throw std::runtime_error("a proxy cannot listen");
  acceptor_ = std::jthread([this] { accept_all(); });
}

Proxy::~Proxy() {
  shutdown(port_.descriptor(), SHUT_RDWR);
  acceptor_.join();
  set(Mode::reset);
}

void Proxy::set(Mode mode) {
  const std::lock_guard lock(mutex_);
  mode_ = mode;
  changed_.notify_all();
  if (mode != Mode::reset) return;
  // This wakes each connection's thread.
  for (const Connection& connection : connections_) shutdown(connection.ends[0], SHUT_RD);
}

bool Proxy::passes() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return mode_ != Mode::black_hole; });
  return mode_ == Mode::open;
}

void Proxy::accept_all() {
  while (true) {
    const int client = accept4(port_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0 && errno == EINVAL) return;
    if (client < 0) continue;
    const std::lock_guard lock(mutex_);
    connections_.remove_if([](const Connection& old) { return old.ends[0] < 0; });
    Connection& connection = connections_.emplace_back(Connection{{client, new_socket()}});
    connection.thread = std::jthread([this, &ends = connection.ends] {
      relay(ends);
      const std::lock_guard closing(mutex_);
      const linger abort{.l_onoff = mode_ == Mode::reset ? 1 : 0};
      for (int& end : ends) {
        setsockopt(end, SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
        close(std::exchange(end, -1));
      }
    });
  }
}

void Proxy::relay(const std::array<int, 2>& ends) {
  const sockaddr_in server = loopback(server_port_);
  if (!passes() ||
      connect(ends[1], reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) {
    return;
  }
  for (const int end : ends) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  std::array<pollfd, 2> polled{{{ends[0], POLLIN}, {ends[1], POLLIN}}};
  std::array<char, 65536> bytes{};
  while (poll(polled.data(), polled.size(), -1) > 0 && passes()) {
    const std::size_t from = polled[0].revents != 0 ? 0 : 1;
    const ssize_t size = read(ends[from], bytes.data(), bytes.size());
    if (size <= 0 || send(ends[1 - from], bytes.data(), size, MSG_NOSIGNAL) != size) return;
  }
}

}  // namespace tine::chaos
