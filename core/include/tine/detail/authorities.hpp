#pragma once

#include <optional>
#include <string>

namespace tine::detail {

/// The file of certificates that SSL_CERT_FILE names, if it exists. OpenSSL heeds that variable,
/// but libcurl knows only the path that it was built with.
std::optional<std::string> default_authorities();

}  // namespace tine::detail
