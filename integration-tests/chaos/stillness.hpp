#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

namespace tine::chaos {

using Clock = std::chrono::steady_clock;

/// Times how long a number that should keep rising stands still.
class Stillness {
 public:
  void see(std::int64_t number) {
    if (number <= highest_) return;
    highest_ = number;
    const auto now = Clock::now();
    longest_ = std::max(longest_, now - std::exchange(rose_at_, now));
  }

  std::int64_t highest() const { return highest_; }
  /// Since the last call.
  Clock::duration take_longest() { return std::exchange(longest_, {}); }

 private:
  std::int64_t highest_ = 0;
  Clock::time_point rose_at_ = Clock::now();
  Clock::duration longest_{};
};

}  // namespace tine::chaos
