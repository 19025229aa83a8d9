#pragma once

#include <openssl/ssl.h>

#include "tine/detail/reloading.hpp"
#include "tine/detail/tls.hpp"

namespace tine::detail {

struct TlsContext : Reloading<std::shared_ptr<SSL_CTX>> {
  using Reloading::Reloading;
};

}  // namespace tine::detail
