#include "connections.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

namespace tine::detail::kafka {

int Connections::open(int socket, const sockaddr* address, int address_size, std::string broker) {
  if (connect(socket, address, static_cast<socklen_t>(address_size)) != 0 && errno != EINPROGRESS)
    return errno;
  const std::lock_guard lock(mutex_);
  brokers_[socket] = std::move(broker);
  return 0;
}

int Connections::close(int socket) {
  const std::lock_guard lock(mutex_);
  brokers_.erase(socket);
  return ::close(socket);
}

void Connections::hang_up(const std::function<bool(const std::string&)>& on) {
  const std::lock_guard lock(mutex_);
  for (const auto& [socket, broker] : brokers_) {
    if (on(broker)) shutdown(socket, SHUT_RDWR);
  }
}

}  // namespace tine::detail::kafka
