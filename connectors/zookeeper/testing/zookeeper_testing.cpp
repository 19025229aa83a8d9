#include "zookeeper_testing.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <random>
#include <utility>
#include <vector>

#include "tine/error.hpp"

namespace tine::test {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<std::uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int new_socket() { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); }

}  // namespace

std::string shared_zookeeper() {
  const char* const address = std::getenv("TINE_TEST_ZOOKEEPER");
  if (address == nullptr) {
    throw Error("this test needs ZooKeeper: export TINE_TEST_ZOOKEEPER=$(scripts/zookeeper start)");
  }
  return address;
}

std::string unique_zookeeper_path() {
  std::random_device random;
  return fmt::format("/tine-tests/{:08x}{:08x}", random(), random());
}

Relay::Relay(const std::string& server) : listener_(new_socket()) {
  sockaddr_in own = loopback(0);
  socklen_t size = sizeof own;
  auto* const name = reinterpret_cast<sockaddr*>(&own);
  if (bind(listener_, name, size) != 0 || listen(listener_, 16) != 0 ||
      getsockname(listener_, name, &size) != 0) {
    throw Error("a relay cannot listen");
  }
  address_ = fmt::format("127.0.0.1:{}", ntohs(own.sin_port));
  const int port = std::stoi(server.substr(server.rfind(':') + 1));
  thread_ = std::jthread([this, port](const std::stop_token& stop) { run(stop, port); });
}

Relay::~Relay() {
  thread_ = {};
  close(listener_);
}

void Relay::run(const std::stop_token& stop, int server_port) {
  // A client at each even index and its server after it, then the listener.
  std::vector<pollfd> ends{{listener_, POLLIN}};
  std::array<char, 65536> bytes{};
  while (!stop.stop_requested()) {
    poll(ends.data(), ends.size(), 10);
    for (std::size_t at = 0; at + 1 < ends.size(); ++at) {
      if (ends[at].fd < 0 || ends[at].revents == 0) continue;
      const ssize_t size = read(ends[at].fd, bytes.data(), bytes.size());
      Fault lose = Fault::lose_reply;
      if (size <= 0 || (at % 2 == 1 && fault.compare_exchange_strong(lose, Fault::none))) {
        for (const std::size_t end : {at, at ^ 1}) close(std::exchange(ends[end].fd, -1));
      } else if (fault != Fault::silence) {
        send(ends[at ^ 1].fd, bytes.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL);
      }
    }
    if (ends.back().revents == 0) continue;
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    const int server = new_socket();
    const sockaddr_in to = loopback(server_port);
    // If it fails, so does the first read.
    std::ignore = connect(server, reinterpret_cast<const sockaddr*>(&to), sizeof to);
    ends.insert(ends.end() - 1, {{client, POLLIN}, {server, POLLIN}});
  }
  ends.pop_back();
  for (const pollfd& end : ends) close(end.fd);
}

}  // namespace tine::test
