#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

struct sockaddr;

namespace tine::detail::kafka {

/// The sockets of one client. librdkafka waits a minute for a broker that has frozen, but turns to
/// the others at once when a connection closes. Thread-safe.
class Connections {
 public:
  /// Begins to connect to `broker`, which is HOST:PORT. Returns 0 or an errno.
  int open(int socket, const sockaddr* address, int address_size, std::string broker);
  int close(int socket);

  void hang_up(const std::function<bool(const std::string& broker)>& on);

 private:
  std::mutex mutex_;
  std::map<int, std::string> brokers_;
};

}  // namespace tine::detail::kafka
