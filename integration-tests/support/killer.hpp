#pragma once

#include <chrono>
#include <random>

#include "job_test.hpp"

namespace tine::test {

/// Runs a job again and again, and ends each run with SIGKILL at a seeded moment.
class Killer {
 public:
  Killer(Words command, std::string data) : command_(std::move(command)), data_(std::move(data)) {}

  /// Kills it just after launch, or while it recovers. Returns whether it had yet to start work.
  bool kill_starting();

  /// Kills it at most `spread` after its first commit.
  void kill_working(std::chrono::milliseconds spread);

 private:
  void pause_up_to(std::chrono::microseconds most);
  Words next_command();

  Words command_;
  std::string data_;
  std::mt19937 random_{9};
  int starts_ = 0;
};

}  // namespace tine::test
