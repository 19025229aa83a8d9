#include "open_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>

#include "tine/error.hpp"

namespace tine::detail {

std::uint64_t fingerprint(std::string_view head, std::string_view tail) {
  return XXH3_64bits_withSeed(tail.data(), tail.size(), XXH3_64bits(head.data(), head.size()));
}

void throw_file_error(std::string_view action, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot {} {}: {}; fix that and run the job again", action, path.string(),
                          cause));
}

std::optional<OpenFile> OpenFile::for_reading(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) return OpenFile(path, descriptor);
  if (errno == ENOENT) return std::nullopt;
  throw_file_error("open", path);
}

OpenFile OpenFile::for_writing(const std::filesystem::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) throw_file_error("write", path);
  return {path, descriptor};
}

OpenFile OpenFile::temporary(const std::filesystem::path& directory) {
  std::string path = directory / "spill-XXXXXX.new";
  const int descriptor = ::mkostemps(path.data(), 4, O_CLOEXEC);
  if (descriptor < 0) throw_file_error("write", path);
  ::unlink(path.c_str());
  return {path, descriptor};
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::uint64_t OpenFile::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw_file_error("examine", path_);
  return static_cast<std::uint64_t>(status.st_size);
}

bool OpenFile::in_place() const {
  struct stat mine {};
  struct stat named {};
  return ::fstat(descriptor_, &mine) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         mine.st_dev == named.st_dev && mine.st_ino == named.st_ino;
}

void OpenFile::read(std::uint64_t offset, std::size_t count, std::string& bytes) const {
  bytes.resize(count);
  std::size_t done = 0;
  while (done < count) {
    const auto got =
        ::pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_file_error("read", path_);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
}

std::string OpenFile::read(std::uint64_t offset, std::size_t count) const {
  std::string bytes;
  read(offset, count, bytes);
  return bytes;
}

std::uint64_t OpenFile::fingerprint_up_to(std::uint64_t end) const {
  const auto count = std::min<std::uint64_t>(end, kFingerprintBytes);
  return fingerprint(read(0, count), read(end - count, count));
}

void OpenFile::write(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto put = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno != EINTR) throw_file_error("write", path_);
    if (put < 0) continue;
    offset += static_cast<std::uint64_t>(put);
    bytes.remove_prefix(static_cast<std::size_t>(put));
  }
}

void OpenFile::sync() const {
  if (::fdatasync(descriptor_) != 0) throw_file_error("sync", path_);
}

bool OpenFile::try_lock(Lock kind) const {
  if (::flock(descriptor_, (kind == Lock::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw_file_error("lock", path_);
}

void OpenFile::unlock() const { ::flock(descriptor_, LOCK_UN); }

}  // namespace tine::detail
