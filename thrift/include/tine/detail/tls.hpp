#pragma once

#include <filesystem>
#include <memory>

#include "tine/detail/endpoint.hpp"

namespace tine::detail {

/// PEM files, as --tls-cert, --tls-key and --tls-ca name them.
struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
  std::filesystem::path authority;
};

/// One side's identity for mutual TLS. A server accepts any certificate that the authority signed.
/// A client also requires that it names the host that was dialled.
struct TlsContext;

/// Null means plain TCP.
using Tls = std::shared_ptr<const TlsContext>;

/// Null if no file is named. Throws Error if only some are, or if one cannot be used. Each
/// new connection has what the files hold then.
Tls load_tls(const TlsFiles& files);

/// Throws Error if a token would cross the network in the clear. `consent` says how to allow that.
void refuse_bare_token(const Endpoint& server, const Tls& tls, std::string_view consent);

}  // namespace tine::detail
