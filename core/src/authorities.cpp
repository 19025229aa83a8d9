#include "tine/detail/authorities.hpp"

#include <cstdlib>
#include <filesystem>

namespace tine::detail {

std::optional<std::string> default_authorities() {
  const char* const file = std::getenv("SSL_CERT_FILE");
  std::error_code ignored;
  if (file == nullptr || !std::filesystem::is_regular_file(file, ignored)) return std::nullopt;
  return file;
}

}  // namespace tine::detail
