#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>

namespace tine::detail::kafka {

/// Waits for the marker that follows a transaction's last record, which is at offset `record`.
/// `ask` gives that partition's last stable offset. The wait only spares the next transaction a
/// refusal, so it also ends at the deadline, or if there is no answer.
inline void await_marker_after(std::int64_t record, std::chrono::steady_clock::time_point deadline,
                               const std::function<std::optional<std::int64_t>()>& ask) {
  constexpr std::chrono::microseconds kFirstPause{100};
  for (auto pause = kFirstPause; std::chrono::steady_clock::now() < deadline;
       pause += kFirstPause) {
    const std::optional<std::int64_t> stable = ask();
    if (!stable || *stable > record + 1) return;
    std::this_thread::sleep_for(pause);
  }
}

/// How much longer to wait for the next transaction, once the last one's marker has been awaited.
/// The broker refuses a new transaction until it has noted that all the markers are written, which
/// no client can see. So the gap grows quickly when one seems to have been refused, and otherwise
/// shrinks, ever more slowly.
class TransactionGap {
 public:
  using Micros = std::chrono::microseconds;

  /// A larger transaction may be slow by itself.
  static constexpr std::size_t kSmallBytes = 256 << 10;
  /// How long librdkafka waits after a refusal, whatever its settings.
  static constexpr Micros kClientBackOff{20'000};

  Micros length() const { return length_; }

  /// A transaction of so many bytes took this long from its start until all were acknowledged.
  void learn(std::size_t bytes, std::chrono::nanoseconds took) {
    const bool was_refused = bytes <= kSmallBytes && took >= kClientBackOff;
    const Micros shorter = length_ - std::max((length_ - kShort) / 256, Micros(2));
    length_ = std::clamp(was_refused ? length_ + kStep : shorter, kLeast, kMost);
  }

 private:
  static constexpr Micros kStep{1'000};
  /// It shrinks in proportion to its excess over this, and by a little at least.
  static constexpr Micros kShort{1'000};
  static constexpr Micros kLeast{500};
  static constexpr Micros kMost{8'000};

  Micros length_ = kLeast;
};

}  // namespace tine::detail::kafka
