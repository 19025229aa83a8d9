#pragma once

#include <thrift/protocol/TProtocol.h>

#include <optional>

#include "channel.hpp"

namespace tine::detail {

struct FrameLimits {
  std::uint32_t request = 0;
  std::uint32_t reply = 0;
};

/// The calling end of a connection, for one thread at a time. Failures are as a Channel's, and
/// `close` must follow them.
class FrameClient {
 public:
  FrameClient(Endpoint address, Tls tls, FrameLimits limits);

  const Endpoint& address() const { return address_; }

  /// Connects, unless the last connection is still good. Returns whether it made a new one.
  bool open(Deadline deadline);
  void close() { channel_.reset(); }

  /// For a generated client to make one call through, after `open`. A request that is too large
  /// throws Error, and is not sent.
  std::shared_ptr<apache::thrift::protocol::TProtocol> call();

 private:
  Endpoint address_;
  Tls tls_;
  FrameLimits limits_;
  std::optional<Channel> channel_;
};

}  // namespace tine::detail
