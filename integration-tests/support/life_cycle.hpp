#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "job_test.hpp"

// For tests of savepoints and of `JOB check`.
namespace tine::test {

inline const detail::ReadOptions kPatiently{.timeout = std::chrono::minutes(2)};

/// Returns the job's reply.
inline std::string take_savepoint(LiveJob& job, const std::string& directory) {
  return job.client().savepoint(directory, kPatiently).rows.at(0);
}

inline Words restoring(const std::string& savepoint, const std::string& republish) {
  return {"--from-savepoint", savepoint, "--republish", republish};
}

/// `JOB run FLAGS` as `JOB check FLAGS`.
inline Words as_check(Words command) {
  command.at(1) = "check";
  return command;
}

/// Every file and folder under `directory`, with its bytes.
inline std::map<std::string, std::string> contents_of(const std::filesystem::path& directory) {
  std::map<std::string, std::string> all;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    all[entry.path()] = entry.is_directory() ? "" : read_file(entry.path());
  }
  return all;
}

/// While it lives, the sink that has opened this file can write nothing.
class FileOutage {
 public:
  explicit FileOutage(const std::filesystem::path& file)
      : descriptor_(
            open((file.parent_path() / ("." + file.filename().string() + ".tine-cursor")).c_str(),
                 O_RDONLY | O_CLOEXEC)) {
    EXPECT_EQ(flock(descriptor_, LOCK_EX), 0) << file;
  }
  FileOutage(const FileOutage&) = delete;
  ~FileOutage() { close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace tine::test
