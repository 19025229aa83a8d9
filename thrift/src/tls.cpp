#include <fmt/core.h>
#include <openssl/err.h>

#include <cstring>
#include <fstream>

#include "tine/error.hpp"
#include "tls_context.hpp"

namespace tine::detail {
namespace {

/// `load` returns 1 if it could use the file.
template <class Load>
void use_file(const char* flag, const std::filesystem::path& path, const char* wanted, Load load) {
  if (path.empty()) {
    throw Error(fmt::format("{} is missing; TLS needs --tls-cert, --tls-key and --tls-ca", flag));
  }
  std::ifstream file(path);
  file.peek();
  if (!file.is_open() || file.bad()) {
    throw Error(fmt::format("{}: cannot read {}: {}", flag, path.string(), std::strerror(errno)));
  }
  ERR_clear_error();
  if (load(path.c_str()) == 1) return;
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  throw Error(fmt::format("{}: {} is not {} ({})", flag, path.string(), wanted,
                          reason != nullptr ? reason : "no reason given"));
}

std::shared_ptr<SSL_CTX> new_context(const TlsFiles& files) {
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = tls.get();
  if (context == nullptr) throw Error("cannot set up OpenSSL; check its configuration file");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Every connection proves itself afresh, and nothing arrives on an idle one.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_read_ahead(context, 1);
  // OpenSSL would ask for a passphrase at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  use_file("--tls-cert", files.certificate, "a usable PEM certificate",
           [&](const char* path) { return SSL_CTX_use_certificate_chain_file(context, path); });
  use_file("--tls-key", files.key, "the unencrypted PEM key of --tls-cert", [&](const char* path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1
               ? SSL_CTX_check_private_key(context)
               : 0;
  });
  use_file("--tls-ca", files.authority, "a file of PEM certificates",
           [&](const char* path) { return SSL_CTX_load_verify_file(context, path); });
  return tls;
}

}  // namespace

void refuse_bare_token(const Endpoint& server, const Tls& tls, std::string_view consent) {
  if (tls || is_loopback(server)) return;
  throw Error(fmt::format(
      "the token would cross the network to {} in the clear; use TLS, or {} on a network that you "
      "trust",
      to_string(server), consent));
}

Tls load_tls(const TlsFiles& files) {
  if (files.certificate.empty() && files.key.empty() && files.authority.empty()) return nullptr;
  return std::make_shared<TlsContext>(std::vector{files.certificate, files.key, files.authority},
                                      [files] { return new_context(files); });
}

}  // namespace tine::detail
