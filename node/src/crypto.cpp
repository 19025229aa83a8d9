#include "tine/node/crypto.hpp"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <boost/algorithm/hex.hpp>
#include <memory>

#include "tine/error.hpp"
#include "tine/node/files.hpp"

namespace tine::node {
namespace {

class Digest {
 public:
  Digest() { check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }

  void add(std::string_view bytes) {
    check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  std::string hex() {
    std::array<unsigned char, 32> sum{};
    check(EVP_DigestFinal_ex(context_.get(), sum.data(), nullptr));
    return boost::algorithm::hex_lower(std::string(sum.begin(), sum.end()));
  }

 private:
  static void check(int result) {
    if (result != 1) throw Error("OpenSSL cannot compute SHA-256; check its configuration file");
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.hex();
}

std::string sha256_of_file(const fs::path& file) {
  Digest digest;
  read_blocks(file, [&](std::string_view block) { digest.add(block); });
  return digest.hex();
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(bytes)) != 1) {
    throw Error("OpenSSL has no random bytes; check its configuration file");
  }
  return boost::algorithm::hex_lower(random);
}

}  // namespace tine::node
