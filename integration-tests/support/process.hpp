#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scratch.hpp"

namespace tine::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& more);

std::string read_file(const std::filesystem::path& path);
void append_file(const std::filesystem::path& path, const std::string& text);
std::vector<std::string> lines_of(const std::string& text);

struct Outcome {
  /// 128 plus the signal, if one ended it.
  int code = 0;
  std::string out;
  std::string err;
};

/// A running program, killed with this object. A name with no '/' is one of the project's.
class Process {
 public:
  /// `prepare` runs in the child, just before the program does.
  explicit Process(Words command, const std::function<void()>& prepare = {});
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);
  /// Throws if it does not end in good time.
  Outcome wait();
  /// Sends the signal, then waits.
  Outcome end(int signal_number);

  std::string err() const;
  /// Waits for `text` on stderr, and returns the rest of its line. Throws if it never comes.
  std::string await(const std::string& text);

  /// Whether it has a file open under `directory`.
  bool has_open(const std::filesystem::path& directory) const;
  std::uint64_t peak_resident_bytes() const;

 private:
  Scratch files_;
  pid_t pid_ = 0;
  std::optional<int> code_;
};

Outcome run(const Words& command);

/// Its stdout. Throws its stderr unless it exits with 0.
std::string output_of(const Words& command);

}  // namespace tine::test
