#include "tine/detail/sha256.hpp"

#include <openssl/evp.h>

#include <boost/algorithm/hex.hpp>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

void require_success(int result) {
  if (result != 1) throw Error("OpenSSL cannot compute SHA-256; check its configuration file");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require_success(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0);
}

Sha256& Sha256::add(std::string_view bytes) {
  require_success(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return *this;
}

std::string Sha256::digest() {
  std::string bytes(kBytes, '\0');
  require_success(
      EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(bytes.data()), nullptr));
  return bytes;
}

std::string Sha256::hex() { return boost::algorithm::hex_lower(digest()); }

}  // namespace tine::detail
