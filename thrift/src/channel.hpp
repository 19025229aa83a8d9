#pragma once

#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TSocket.h>

#include <chrono>
#include <exception>
#include <memory>

#include "tine/detail/endpoint.hpp"
#include "tine/error.hpp"
#include "tls_context.hpp"

namespace tine::detail {

using Deadline = std::chrono::steady_clock::time_point;
using Frame = apache::thrift::transport::TMemoryBuffer;

/// The two ends disagree about TLS, and will again.
class TlsMismatch : public Error {
 public:
  using Error::Error;
};

/// Only the frame's size has been read.
class FrameTooLarge : public apache::thrift::transport::TTransportException {
 public:
  FrameTooLarge() : TTransportException("what came is not a frame within the limit") {}
};

/// An empty frame to write a message into, with room for its size in front.
std::shared_ptr<Frame> new_frame();

/// Thrift's frames over one connection, plain or with TLS, for one thread at a time. A failure
/// throws TTransportException or TlsMismatch, and leaves the channel of no further use.
///
/// Thrift's TSSLSocket does not fit: it raises SIGPIPE, has no deadline for a whole call, and tears
/// down OpenSSL's global state, which the connectors share.
class Channel {
 public:
  explicit Channel(std::shared_ptr<apache::thrift::transport::TSocket> socket);
  Channel(const Channel&) = delete;

  /// One of these comes first. A client that the server turns away is told why.
  void start_as_client(const Tls& tls, const std::string& host);
  void start_as_server(const Tls& tls);

  /// For all that follows. There is none at first.
  void set_deadline(Deadline deadline) { deadline_ = deadline; }

  std::shared_ptr<Frame> read(std::uint32_t max_bytes);
  /// `frame` is from `new_frame`.
  void write(Frame& frame);

  // For a protocol with no frames.
  /// At least one byte.
  std::size_t read_some(void* bytes, std::size_t count);
  void write_all(const void* bytes, std::size_t count);
  /// Ends the sending, and gives the other end a moment to close.
  void linger();

  /// Between calls: whether the other end has closed the connection.
  bool abandoned() const;
  /// The same at any time, whatever it has sent before that.
  bool hung_up() const;
  /// As shutdown(2), from any thread.
  void shut(int how) const;

 private:
  void attach(const TlsContext& tls);
  void read_exactly(std::uint8_t* bytes, std::size_t count);
  [[noreturn]] void throw_tls_failure();

  /// Each moves at least one byte.
  std::size_t receive(void* bytes, std::size_t count, int flags = 0);
  std::size_t send(const void* bytes, std::size_t count);
  void await(short events) const;

  std::shared_ptr<apache::thrift::transport::TSocket> socket_;
  const int descriptor_;
  Deadline deadline_ = Deadline::max();
  bool is_client_ = false;
  std::unique_ptr<SSL, void (*)(SSL*)> session_{nullptr, SSL_free};
  /// What the socket threw underneath OpenSSL.
  std::exception_ptr socket_failure_;
};

}  // namespace tine::detail
