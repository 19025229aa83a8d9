#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/tls.hpp"

namespace tine::detail {

class FrameServer;

/// One client's connection, past any TLS handshake. A failure throws.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  /// For all that follows. There is none at first.
  virtual void set_deadline(std::chrono::steady_clock::time_point deadline) = 0;
  /// At least one byte.
  virtual std::size_t read_some(void* bytes, std::size_t count) = 0;
  virtual void write(std::string_view bytes) = 0;
  /// Runs `work`, during which no new connection can take this one's place.
  virtual void while_busy(const std::function<void()>& work) = 0;
};

/// The Thrift servers' handling of connections and TLS, for another protocol.
class StreamServer {
 public:
  /// Takes the address that `flag` gave, or throws. Clients wait until `start`.
  StreamServer(const Endpoint& address, const char* flag, Tls tls, std::size_t max_connections);
  ~StreamServer();

  /// With the real port, if 0 was asked for.
  const Endpoint& address() const;

  /// Calls `converse` on each connection's own thread, and then closes the connection.
  void start(std::function<void(ByteStream&)> converse);
  /// For good. Waits for the work that is running, but not for clients.
  void stop();

 private:
  std::unique_ptr<FrameServer> server_;
};

}  // namespace tine::detail
