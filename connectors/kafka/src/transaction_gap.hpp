#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace tine::detail::kafka {

/// How long to wait between two transactions. The broker refuses a new one until it has written the
/// last one's markers, and librdkafka then waits 20 ms whatever its settings. So the gap grows
/// quickly when that seems to have happened, and otherwise shrinks, ever more slowly.
class TransactionGap {
 public:
  using Micros = std::chrono::microseconds;

  /// A larger transaction may be slow by itself.
  static constexpr std::size_t kSmallBytes = 256 << 10;

  Micros length() const { return length_; }

  /// A transaction of so many bytes took this long from its start until all were acknowledged.
  void learn(std::size_t bytes, std::chrono::nanoseconds took) {
    const bool was_refused = bytes <= kSmallBytes && took >= kClientBackOff;
    const Micros shorter = length_ - std::max((length_ - kStep) / 256, Micros(2));
    length_ = std::clamp(was_refused ? length_ + kStep : shorter, kLeast, kMost);
  }

 private:
  static constexpr Micros kClientBackOff{20'000};
  static constexpr Micros kStep{1'000};
  static constexpr Micros kLeast{500};
  static constexpr Micros kMost{8'000};

  Micros length_ = kLeast;
};

}  // namespace tine::detail::kafka
