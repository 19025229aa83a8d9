#pragma once

#include <thrift/TProcessor.h>

#include <functional>
#include <memory>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/tls.hpp"

namespace tine::detail {

class Channel;

struct FrameServerOptions {
  Endpoint address;
  /// The flag that gave the address.
  const char* flag = "";
  Tls tls;
  /// A larger request closes its connection.
  std::uint32_t max_request_bytes = 0;
  std::size_t max_connections = 0;
  /// Of all Thrift replies that their clients have yet to read.
  std::size_t max_unsent_bytes = ~std::size_t{0};
  /// How far its threads' priority is below the process's.
  int nicer_by = 0;
};

/// Serves a Thrift service, with a thread for each connection. At the limit, a new connection
/// replaces the one that has waited longest on its client. It is closed only if all the others are
/// inside calls.
class FrameServer {
 public:
  /// Called once for each connection, on its thread.
  using ProcessorFactory = std::function<std::unique_ptr<apache::thrift::TProcessor>()>;
  /// Says whether a connection is inside a call. False if another has taken its place.
  using SetBusy = std::function<bool(bool busy)>;
  using Conversation = std::function<void(Channel&, const SetBusy&)>;

  /// Takes the address, or throws. Clients wait until `start`.
  explicit FrameServer(FrameServerOptions options);
  ~FrameServer();

  /// With the real port, if 0 was asked for.
  const Endpoint& address() const;

  void start(ProcessorFactory make_processor);
  /// In place of `start`, for another protocol. It is called as a ProcessorFactory is.
  void start_conversing(Conversation conversation);
  /// For good. Waits for the calls that are running, but not for clients.
  void stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
