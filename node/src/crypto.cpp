#include "tine/node/crypto.hpp"

#include <openssl/rand.h>

#include <boost/algorithm/hex.hpp>

#include "tine/detail/sha256.hpp"
#include "tine/error.hpp"
#include "tine/node/files.hpp"

namespace tine::node {

std::string sha256(std::string_view bytes) { return detail::Sha256().add(bytes).hex(); }

std::string sha256_of_file(const fs::path& file) {
  detail::Sha256 digest;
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
