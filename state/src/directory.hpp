#pragma once

#include <filesystem>
#include <string_view>

#include "tine/detail/storage_failure.hpp"

namespace tine::detail {

/// Written last, once a data directory is complete.
inline constexpr std::string_view kFormatFile = "FORMAT";
/// Written first, in the data directory of a cluster's worker.
inline constexpr std::string_view kWorkerFile = "WORKER";
/// Written first, in a data directory that is being made from a savepoint.
inline constexpr std::string_view kRestoringFile = "RESTORING";
/// Empty. A worker leaves it on finding damage, which opening the directory again might not show.
inline constexpr std::string_view kDamagedFile = "DAMAGED";

/// What is stored is not what was written.
class Damaged : public StorageFailure {
 public:
  using StorageFailure::StorageFailure;
};

[[noreturn]] void refuse_directory(const std::filesystem::path& directory, std::string_view why);

bool is_worker_directory(const std::filesystem::path& directory);

// Each throws if the directory is of another kind.
void check_fit_for_embedded(const std::filesystem::path& directory, bool from_savepoint);
void check_fit_for_worker(const std::filesystem::path& directory);

/// Readers share a data directory, and a job has it alone. The lock dies with its process.
class DirectoryLock {
 public:
  /// For a job, it creates the directory.
  DirectoryLock(const std::filesystem::path& directory, bool shared);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int descriptor_;
};

}  // namespace tine::detail
