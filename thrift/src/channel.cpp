#include "channel.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "tine/detail/client_watch.hpp"

namespace tine::detail {
namespace {

using apache::thrift::transport::TTransportException;
using Clock = std::chrono::steady_clock;
using FrameSize = std::uint32_t;

/// No frame within a limit starts with either byte.
constexpr std::uint8_t kTlsAlert = 0x15;
constexpr std::uint8_t kTlsHandshake = 0x16;
/// What each kind of server says to the other kind of client: a fatal TLS alert, or no TLS record.
constexpr std::array<std::uint8_t, 7> kTlsOnly{kTlsAlert, 3, 3, 0, 2, 2, 40};
constexpr std::array<std::uint8_t, 7> kPlainOnly{};

constexpr auto kHandshakePatience = std::chrono::seconds(30);
constexpr auto kLinger = std::chrono::seconds(1);
/// How soon a call that is made for a client notices that it has left.
constexpr auto kRelayedWait = std::chrono::milliseconds(200);

[[noreturn]] void fail(const std::string& cause) { throw TTransportException(cause); }

}  // namespace

std::shared_ptr<Frame> new_frame() {
  auto frame = std::make_shared<Frame>();
  frame->wroteBytes(sizeof(FrameSize));
  return frame;
}

Channel::Channel(std::shared_ptr<apache::thrift::transport::TSocket> socket)
    : socket_(std::move(socket)), descriptor_(socket_->getSocketFD()) {
  socket_->setNoDelay(true);
}

void Channel::start_as_client(const Tls& tls, const std::string& host) {
  is_client_ = true;
  if (!tls) return;
  attach(*tls);
  SSL* const session = session_.get();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) != 1) {
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (SSL_set1_host(session, host.c_str()) != 1) throw TlsMismatch(host + " is not a host name");
  }
  ERR_clear_error();
  if (SSL_connect(session) == 1) return;
  const long verdict = SSL_get_verify_result(session);
  if (verdict == X509_V_OK) throw_tls_failure();
  ERR_clear_error();
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    throw TlsMismatch(fmt::format(
        "its certificate does not name {}; dial a name or address that it lists, or reissue it",
        host));
  }
  throw TlsMismatch(fmt::format(
      "its certificate is not trusted ({}); it must be valid, and signed by the CA in --tls-ca",
      X509_verify_cert_error_string(verdict)));
}

void Channel::start_as_server(const Tls& tls) {
  std::uint8_t first = 0;
  receive(&first, 1, MSG_PEEK);
  if ((first == kTlsHandshake) != (tls != nullptr)) {
    send((tls ? kTlsOnly : kPlainOnly).data(), kTlsOnly.size());
    linger();
    throw TlsMismatch("only one end uses TLS");
  }
  if (!tls) return;
  attach(*tls);
  deadline_ = Clock::now() + kHandshakePatience;
  ERR_clear_error();
  if (SSL_accept(session_.get()) != 1) {
    linger();
    throw_tls_failure();
  }
  deadline_ = Deadline::max();
}

std::shared_ptr<Frame> Channel::read(std::uint32_t max_bytes) {
  FrameSize size = 0;
  read_exactly(reinterpret_cast<std::uint8_t*>(&size), sizeof size);
  size = ntohl(size);
  if (!session_ && size >> 16 == (kTlsAlert << 8 | 3)) {
    throw TlsMismatch("it requires TLS; give --tls-cert, --tls-key and --tls-ca");
  }
  if (size == 0) fail("an empty frame came");
  if (size > max_bytes) throw FrameTooLarge();
  auto frame = std::make_shared<Frame>(size);
  read_exactly(frame->getWritePtr(size), size);
  frame->wroteBytes(size);
  return frame;
}

void Channel::write(Frame& frame) {
  std::uint8_t* bytes = nullptr;
  FrameSize size = 0;
  frame.getBuffer(&bytes, &size);
  const FrameSize stated = htonl(size - FrameSize{sizeof size});
  std::memcpy(bytes, &stated, sizeof stated);
  write_all(bytes, size);
}

std::size_t Channel::read_some(void* bytes, std::size_t count) {
  if (!session_) return receive(bytes, count);
  ERR_clear_error();
  std::size_t got = 0;
  if (SSL_read_ex(session_.get(), bytes, count, &got) != 1) throw_tls_failure();
  return got;
}

void Channel::write_all(const void* bytes, std::size_t count) {
  for (std::size_t done = 0, sent = 0; done < count; done += sent) {
    if (!session_) {
      sent = send(static_cast<const char*>(bytes) + done, count - done);
    } else if (ERR_clear_error(); SSL_write_ex(session_.get(), bytes, count, &sent) != 1) {
      throw_tls_failure();
    }
  }
}

bool Channel::abandoned() const {
  pollfd socket{.fd = descriptor_, .events = POLLIN};
  return ::poll(&socket, 1, 0) > 0;
}

bool Channel::hung_up() const {
  pollfd socket{.fd = descriptor_, .events = POLLRDHUP};
  return ::poll(&socket, 1, 0) > 0;
}

void Channel::shut(int how) const { ::shutdown(descriptor_, how); }

/// Has OpenSSL use `send` and `receive`, which keep the deadline and raise no SIGPIPE.
void Channel::attach(const TlsContext& tls) {
  static constexpr auto kMove = [](BIO* bio, std::size_t* moved, auto move) {
    Channel& channel = *static_cast<Channel*>(BIO_get_data(bio));
    try {
      *moved = move(channel);
      return 1;
    } catch (...) {
      channel.socket_failure_ = std::current_exception();
      return 0;
    }
  };
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tine");
    if (method == nullptr) throw std::bad_alloc();
    BIO_meth_set_read_ex(method, [](BIO* bio, char* bytes, std::size_t count, std::size_t* moved) {
      return kMove(bio, moved, [&](Channel& self) { return self.receive(bytes, count); });
    });
    BIO_meth_set_write_ex(
        method, [](BIO* bio, const char* bytes, std::size_t count, std::size_t* moved) {
          return kMove(bio, moved, [&](Channel& self) { return self.send(bytes, count); });
        });
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return method;
  }();
  session_.reset(SSL_new(tls.handle.get()));
  BIO* const bio = session_ ? BIO_new(kMethod) : nullptr;
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  SSL_set_bio(session_.get(), bio, bio);
}

void Channel::read_exactly(std::uint8_t* bytes, std::size_t count) {
  for (std::size_t done = 0; done < count;) done += read_some(bytes + done, count - done);
}

void Channel::throw_tls_failure() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (socket_failure_) std::rethrow_exception(socket_failure_);
  const char* const text = ERR_reason_error_string(error);
  const std::string reason = text != nullptr ? text : "the connection was closed";
  switch (ERR_GET_REASON(error)) {
    case SSL_R_WRONG_VERSION_NUMBER:
      throw TlsMismatch("it does not use TLS; give the --tls flags to both ends, or to neither");
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
      throw TlsMismatch(fmt::format(
          "it refused the certificate in --tls-cert ({}), which must be valid, fit for a client, "
          "and signed by the CA in its own --tls-ca",
          reason));
    default:
      fail("TLS: " + reason);
  }
}

/// Closing with bytes unread would reset the connection before the client has read why.
void Channel::linger() {
  shut(SHUT_WR);
  deadline_ = Clock::now() + kLinger;
  std::array<char, 4096> unread;
  try {
    while (Clock::now() < deadline_) receive(unread.data(), unread.size());
  } catch (const TTransportException&) {
    // The client has left, or has had its time.
  }
}

std::size_t Channel::receive(void* bytes, std::size_t count, int flags) {
  if (deadline_ != Deadline::max()) flags |= MSG_DONTWAIT;
  while (true) {
    const ssize_t got = ::recv(descriptor_, bytes, count, flags);
    if (got > 0) return static_cast<std::size_t>(got);
    if (got == 0) fail("the connection was closed");
    await(POLLIN);
  }
}

std::size_t Channel::send(const void* bytes, std::size_t count) {
  while (true) {
    const ssize_t sent = ::send(descriptor_, bytes, count, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) return static_cast<std::size_t>(sent);
    await(POLLOUT);
  }
}

/// Follows a system call that failed, and returns once that is worth repeating.
void Channel::await(short events) const {
  if (errno != EAGAIN && errno != EINTR) fail(std::generic_category().message(errno));
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::min<Clock::duration>(
      deadline_ - Clock::now(), is_client_ ? kRelayedWait : std::chrono::hours(1)));
  if (left.count() <= 0) throw TTransportException(TTransportException::TIMED_OUT, "timed out");
  pollfd socket{.fd = descriptor_, .events = events};
  if (::poll(&socket, 1, static_cast<int>(left.count())) == 0 && is_client_) check_client_waits();
}

}  // namespace tine::detail
