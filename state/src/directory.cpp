#include "directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "savepoint_files.hpp"

namespace tine::detail {
namespace {

void refuse_savepoint(const std::filesystem::path& directory) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(directory / kSavepointIndexFile, ignored)) return;
  refuse_directory(directory,
                   "it is a savepoint; give it to the job as --from-savepoint, with a new --data");
}

}  // namespace

void refuse_directory(const std::filesystem::path& directory, std::string_view why) {
  throw StorageFailure(
      fmt::format("cannot use the data directory {}: {}", directory.string(), why));
}

bool is_worker_directory(const std::filesystem::path& directory) {
  std::error_code ignored;
  return std::filesystem::exists(directory / kWorkerFile, ignored);
}

void check_fit_for_embedded(const std::filesystem::path& directory, bool from_savepoint) {
  refuse_savepoint(directory);
  if (is_worker_directory(directory)) {
    refuse_directory(directory,
                     "it belongs to a worker of a cluster, and holds only a part of the job; run "
                     "with --cluster, or give another --data");
  }
  if (!from_savepoint && std::filesystem::exists(directory / kRestoringFile) &&
      !std::filesystem::exists(directory / kFormatFile)) {
    refuse_directory(directory,
                     "it was being made from a savepoint, and that has not finished; run again "
                     "with the same --from-savepoint or --rewind");
  }
}

void check_fit_for_worker(const std::filesystem::path& directory) {
  if (is_worker_directory(directory)) return;
  refuse_savepoint(directory);
  if (std::filesystem::exists(directory / kFormatFile)) {
    refuse_directory(directory,
                     "it holds a job that ran without --cluster; run that as before, or give this "
                     "worker another --data");
  }
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().filename() == "lost+found") continue;
    refuse_directory(directory, fmt::format("it holds other files, such as {}; give this worker "
                                            "a new or empty --data directory",
                                            entry.path().filename().string()));
  }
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
