#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

namespace tine::test {

/// The bytes that a process has sent on its open IPv4 connections, as the kernel counts them.
class TcpTraffic {
 public:
  explicit TcpTraffic(pid_t process);

  /// `server` is HOST:PORT.
  std::uint64_t sent_to(const std::string& server) const;
  std::uint64_t sent() const;

 private:
  /// By the port at the other end.
  std::map<int, std::uint64_t> by_port_;
};

}  // namespace tine::test
