#include "files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <memory>

#include "tine/error.hpp"

namespace tine::cli {
namespace {

constexpr std::uint64_t kBlockBytes = std::uint64_t{1} << 20;

class OpenFile {
 public:
  OpenFile(fs::path path, int flags, mode_t mode = 0666)
      : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
    if (descriptor_ < 0) fail("open");
  }
  OpenFile(const OpenFile&) = delete;
  ~OpenFile() { ::close(descriptor_); }

  /// Empty at the end.
  std::string read(std::uint64_t offset, std::uint64_t most) const {
    std::string block(std::min(most, kBlockBytes), '\0');
    const ssize_t got = ::pread(descriptor_, block.data(), block.size(), off_t(offset));
    if (got < 0) fail("read");
    block.resize(static_cast<std::size_t>(got));
    return block;
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0) fail("write");
      bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void sync() const {
    if (::fsync(descriptor_) != 0) fail("sync");
  }

 private:
  [[noreturn]] void fail(std::string_view action) const {
    throw Error(fmt::format("cannot {} {}: {}", action, path_.string(),
                            std::generic_category().message(errno)));
  }

  fs::path path_;
  int descriptor_;
};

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

std::uint64_t size_of(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  if (error == std::errc::no_such_file_or_directory) return 0;
  if (error) throw Error(fmt::format("cannot read {}: {}", file.string(), error.message()));
  return size;
}

std::string read_file(const fs::path& file, std::uint64_t offset, std::uint64_t most) {
  const std::uint64_t size = size_of(file);
  if (size <= offset) return {};
  most = std::min(most, size - offset);
  const OpenFile in(file, O_RDONLY);
  std::string bytes;
  for (std::string block; !(block = in.read(offset + bytes.size(), most - bytes.size())).empty();) {
    bytes += block;
  }
  return bytes;
}

std::string read_end(const fs::path& file, std::uint64_t most) {
  const std::uint64_t size = size_of(file);
  return read_file(file, size - std::min(size, most), most);
}

void append_file(const fs::path& file, std::string_view bytes) {
  OpenFile(file, O_WRONLY | O_CREAT | O_APPEND).write(bytes);
}

void replace_file(const fs::path& file, std::string_view bytes, bool secret) {
  const fs::path draft = file.string() + "." + random_hex(4);
  const OpenFile out(draft, O_WRONLY | O_CREAT | O_EXCL, secret ? 0600 : 0666);
  try {
    out.write(bytes);
    out.sync();
    fs::rename(draft, file);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  sync_path(file.parent_path());
}

void sync_path(const fs::path& path) { OpenFile(path, O_RDONLY).sync(); }

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.hex();
}

std::string sha256_of_file(const fs::path& file) {
  const OpenFile in(file, O_RDONLY);
  Digest digest;
  std::uint64_t offset = 0;
  for (std::string block; !(block = in.read(offset, kBlockBytes)).empty(); offset += block.size()) {
    digest.add(block);
  }
  return digest.hex();
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), static_cast<int>(bytes)) != 1) {
    throw Error("OpenSSL has no random bytes; check its configuration file");
  }
  return boost::algorithm::hex_lower(random);
}

std::string_view last_lines(std::string_view text, std::size_t count) {
  std::size_t start = text.size();
  for (; count > 0 && start > 0; --count) {
    // npos wraps to 0.
    start = text.substr(0, start - 1).rfind('\n') + 1;
  }
  return text.substr(start);
}

}  // namespace tine::cli
