#include "channel.hpp"

#include <fmt/core.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/read.hpp>

#include "asio.hpp"
#include "tine/detail/client_watch.hpp"

namespace tine::detail {
namespace {

using apache::thrift::transport::TTransportException;

/// How soon a call that is made for a client notices that it has left.
constexpr auto kRelayedWait = std::chrono::milliseconds(200);
/// The first bytes of a web server's reply, read as a frame's size.
constexpr std::uint32_t kHttpReply = 'H' << 24 | 'T' << 16 | 'T' << 8 | 'P';

void explain_certificate(long verdict, const std::string& host) {
  if (verdict == X509_V_OK) return;
  if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
    throw TlsMismatch(fmt::format(
        "its certificate does not name {}; dial a name or address that it lists, or reissue it",
        host));
  }
  throw TlsMismatch(fmt::format(
      "its certificate is not trusted ({}); it must be valid, and signed by the CA in --tls-ca",
      X509_verify_cert_error_string(verdict)));
}

void check_transport(const boost::system::error_code& failure) {
  if (!failure) return;
  if (failure == asio::error::eof || failure == asio::ssl::error::stream_truncated)
    throw TTransportException("the connection was closed");
  if (failure == asio::error::connection_refused)
    throw TTransportException(TTransportException::NOT_OPEN, failure.message());
  if (failure.category() != asio::error::get_ssl_category())
    throw TTransportException(failure.message());
  switch (ERR_GET_REASON(static_cast<unsigned long>(failure.value()))) {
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
          failure.message()));
    default:
      throw TTransportException("TLS: " + failure.message());
  }
}

}  // namespace

class Channel::Impl {
 public:
  void connect(const Endpoint& server, const Tls& wanted) {
    boost::system::error_code failure;
    const auto found = Tcp::resolver(context_).resolve(server.host, std::to_string(server.port),
                                                       Tcp::resolver::numeric_service, failure);
    check_transport(failure);
    check_transport(await([&](auto done) { asio::async_connect(socket, found, done); }));
    socket.set_option(Tcp::no_delay(true), failure);
    if (!wanted) return;
    tls = tls_over(socket, *wanted);
    SSL* const session = tls->native_handle();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), server.host.c_str()) != 1) {
      SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
      if (SSL_set1_host(session, server.host.c_str()) != 1)
        throw TlsMismatch(server.host + " is not a host name");
    }
    failure = await([&](auto done) { tls->async_handshake(TlsStream::client, done); });
    if (failure) explain_certificate(SSL_get_verify_result(session), server.host);
    check_transport(failure);
  }

  void write(asio::const_buffer bytes) {
    check_transport(await([&](auto done) {
      tls ? asio::async_write(*tls, bytes, done) : asio::async_write(socket, bytes, done);
    }));
  }

  void read(asio::mutable_buffer bytes) {
    check_transport(await([&](auto done) {
      tls ? asio::async_read(*tls, bytes, done) : asio::async_read(socket, bytes, done);
    }));
  }

 private:
  /// If it throws, the operation is never resumed.
  template <class Start>
  boost::system::error_code await(Start start) {
    outcome_.reset();
    context_.restart();
    start([this](boost::system::error_code failure, auto&&... /*more*/) { outcome_ = failure; });
    while (true) {
      context_.run_until(std::min(deadline, std::chrono::steady_clock::now() + kRelayedWait));
      if (outcome_) return *outcome_;
      if (std::chrono::steady_clock::now() >= deadline)
        throw TTransportException(TTransportException::TIMED_OUT, "timed out");
      check_client_waits();
    }
  }

  asio::io_context context_{1};
  std::optional<boost::system::error_code> outcome_;

 public:
  Deadline deadline;
  Tcp::socket socket{context_};
  std::unique_ptr<TlsStream> tls;
};

Channel::Channel(const Endpoint& server, const Tls& tls, Deadline deadline) try
    : impl_(std::make_unique<Impl>()) {
  impl_->deadline = deadline;
  impl_->connect(server, tls);
} catch (const boost::system::system_error& error) {
  throw TTransportException(error.code().message());
}

Channel::~Channel() = default;

void Channel::set_deadline(Deadline deadline) { impl_->deadline = deadline; }

std::shared_ptr<Frame> Channel::exchange(Frame& request, std::uint32_t max_reply_bytes) {
  impl_->write(asio::buffer(sealed(request)));
  FrameSize size = 0;
  impl_->read(asio::buffer(&size, sizeof size));
  size = __builtin_bswap32(size);
  if (!impl_->tls && size >> 16 == (kTlsAlert << 8 | 3)) {
    throw TlsMismatch("it requires TLS; give --tls-cert, --tls-key and --tls-ca");
  }
  if (size == kHttpReply)
    throw TTransportException("it speaks HTTP; give the address of --listen, not of --http");
  if (size == 0 || size > max_reply_bytes)
    throw TTransportException("what came is not a frame within the limit");
  auto reply = std::make_shared<Frame>(size);
  impl_->read(asio::buffer(reply->getWritePtr(size), size));
  reply->wroteBytes(size);
  return reply;
}

bool Channel::abandoned() const {
  pollfd socket{.fd = impl_->socket.native_handle(), .events = POLLIN};
  return ::poll(&socket, 1, 0) > 0;
}

}  // namespace tine::detail
