#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "scratch.hpp"

namespace tine::bench {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

inline double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

std::string read_file(const std::filesystem::path& path);

/// From launch to exit.
struct Usage {
  double seconds = 0;
  double cpu_seconds = 0;
  double peak_mib = 0;
};

/// One of the project's programs, whose use of the machine is measured. It gets SIGKILL when this
/// object goes.
class Child {
 public:
  explicit Child(Words command);
  ~Child();

  /// Throws its stderr unless it exits with 0.
  Usage wait();
  /// The address of a job that was given --listen, once it listens.
  std::string await_address() { return await_line("listening for queries on "); }
  /// Waits for `label` on stderr, and returns the rest of its line.
  std::string await_line(const std::string& label);

  std::filesystem::path stdout_path() const { return files_ / "out"; }

  // So far, while it runs.
  pid_t pid() const { return pid_; }
  /// Throws, with its log, if it has ended.
  void check_running() const;
  double cpu_seconds() const;
  double bytes_written_to_disk() const;

 private:
  [[noreturn]] void fail() const;

  test::Scratch files_;
  std::string name_;
  Clock::time_point launched_;
  pid_t pid_ = 0;
};

}  // namespace tine::bench
