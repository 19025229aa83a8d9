#include "directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

namespace tine::detail {

void refuse_directory(const std::filesystem::path& directory, std::string_view why) {
  throw StorageFailure(
      fmt::format("cannot use the data directory {}: {}", directory.string(), why));
}

bool is_worker_directory(const std::filesystem::path& directory) {
  std::error_code ignored;
  return std::filesystem::exists(directory / kWorkerFile, ignored);
}

DirectoryLock::DirectoryLock(const std::filesystem::path& directory, bool shared) {
  std::error_code error;
  if (!shared) std::filesystem::create_directories(directory, error);
  if (error) refuse_directory(directory, error.message() + "; check --data");
  descriptor_ = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) {
    refuse_directory(directory, std::generic_category().message(errno) + "; check --data");
  }
  if (flock(descriptor_, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    ::close(descriptor_);
    refuse_directory(directory,
                     shared ? "it is locked by a running job; stop the job, or ask it with "
                              "`tine query`"
                            : "it is locked by another process, a running job or `tine dump`; "
                              "stop that one, or give another --data");
  }
}

DirectoryLock::~DirectoryLock() { ::close(descriptor_); }

}  // namespace tine::detail
