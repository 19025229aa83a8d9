#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>
#include <utility>

#include "tls_context.hpp"

// What the two ends of a connection share.
namespace tine::detail {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using TlsStream = asio::ssl::stream<Tcp::socket&>;

/// No request or reply within a limit starts with either byte.
inline constexpr std::uint8_t kTlsAlert = 0x15;
inline constexpr std::uint8_t kTlsHandshake = 0x16;

inline std::unique_ptr<TlsStream> tls_over(Tcp::socket& socket, const TlsContext& tls) {
  const std::shared_ptr<SSL_CTX> current = tls.get();
  SSL_CTX_up_ref(current.get());
  asio::ssl::context context(current.get());
  return std::make_unique<TlsStream>(socket, context);
}

}  // namespace tine::detail
