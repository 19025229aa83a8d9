#include "tine/node/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "tine/error.hpp"
#include "tine/node/crypto.hpp"

namespace tine::node {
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

void read_blocks(const fs::path& file, const std::function<void(std::string_view)>& take) {
  const OpenFile in(file, O_RDONLY);
  std::uint64_t offset = 0;
  for (std::string block; !(block = in.read(offset, kBlockBytes)).empty(); offset += block.size()) {
    take(block);
  }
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
  OpenFile(file.parent_path(), O_RDONLY).sync();
}

std::string_view last_lines(std::string_view text, std::size_t count) {
  std::size_t start = text.size();
  for (; count > 0 && start > 0; --count) {
    // npos wraps to 0.
    start = text.substr(0, start - 1).rfind('\n') + 1;
  }
  return text.substr(start);
}

}  // namespace tine::node
