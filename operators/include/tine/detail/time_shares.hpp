#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <vector>

namespace tine::detail {

/// A total that one thread adds to and any may read.
class MeterCount {
 public:
  void add(std::uint64_t amount) {
    total_.store(total_.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }
  std::uint64_t read() const { return total_.load(std::memory_order_acquire); }

 private:
  std::atomic<std::uint64_t> total_ = 0;
};

/// Divides one thread's time among numbered activities. Any thread may read it.
///
/// It uses the clock that moves only with the kernel's tick, every 1 to 10 ms, which costs a
/// fraction of the precise one. Each tick goes whole to the activity that it finds, so short
/// activities are sampled, without bias, and long ones are timed.
class TimeShares {
 public:
  static constexpr std::size_t kNothing = ~std::size_t{0};

  explicit TimeShares(std::size_t activities) : nanoseconds_(activities) {}

  void enter(std::size_t activity) {
    const std::uint64_t now = coarse_now();
    if (const std::uint64_t since = since_.load(std::memory_order_relaxed); now != since) {
      since_.store(now, std::memory_order_relaxed);
      const std::size_t left = current_.load(std::memory_order_relaxed);
      if (left != kNothing) nanoseconds_[left].add(now - since);
    }
    current_.store(activity, std::memory_order_release);
  }
  void leave() { enter(kNothing); }

  /// By activity, the one under way included. That one may be missed, but never counts twice.
  std::vector<double> seconds() const {
    std::vector<double> all;
    for (const MeterCount& tally : nanoseconds_)
      all.push_back(static_cast<double>(tally.read()) / 1e9);
    const std::size_t current = current_.load(std::memory_order_acquire);
    const std::uint64_t since = since_.load(std::memory_order_acquire);
    if (current != kNothing) all[current] += static_cast<double>(coarse_now() - since) / 1e9;
    return all;
  }

 private:
  static std::uint64_t coarse_now() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return static_cast<std::uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
  }

  std::vector<MeterCount> nanoseconds_;
  std::atomic<std::uint64_t> since_ = 0;
  std::atomic<std::size_t> current_ = kNothing;
};

}  // namespace tine::detail
