#pragma once

#include <openssl/ssl.h>

#include "tine/detail/tls.hpp"

namespace tine::detail {

struct TlsContext {
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> handle{SSL_CTX_new(TLS_method()), SSL_CTX_free};
};

}  // namespace tine::detail
