#pragma once

#include <chrono>

#include "frames.hpp"
#include "tine/error.hpp"

namespace tine::detail {

using Deadline = std::chrono::steady_clock::time_point;

/// The two ends disagree about TLS, and will again.
class TlsMismatch : public Error {
 public:
  using Error::Error;
};

/// A client's connection, plain or with TLS, for one thread at a time. A failure throws
/// TTransportException or TlsMismatch, and leaves the channel of no further use.
///
/// Thrift's TSSLSocket does not fit: it raises SIGPIPE, has no deadline for a whole call, and tears
/// down OpenSSL's global state, which the connectors share.
class Channel {
 public:
  Channel(const Endpoint& server, const Tls& tls, Deadline deadline);
  ~Channel();

  /// For all that follows.
  void set_deadline(Deadline deadline);

  /// `request` is from `new_frame`.
  std::shared_ptr<Frame> exchange(Frame& request, std::uint32_t max_reply_bytes);

  /// Between calls: whether the other end has closed the connection.
  bool abandoned() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tine::detail
