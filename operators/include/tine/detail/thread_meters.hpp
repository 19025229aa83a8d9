#pragma once

#include <map>
#include <mutex>

#include "tine/detail/time_shares.hpp"

// What a worker's threads count as they go. Each has one writer, and any thread may read it.
namespace tine::detail {

/// An executor's.
class alignas(64) ThreadMeter {
 public:
  /// By partition id.
  using Lags = std::map<std::uint32_t, std::int64_t>;

  /// A cache line's worth of unused counts keeps other threads' counts off these.
  explicit ThreadMeter(std::size_t nodes) : time(nodes), in(nodes + 8), out(nodes + 8) {}

  void set_lag(std::uint32_t partition, std::int64_t lag) {
    const std::lock_guard lock(mutex_);
    lags_[partition] = lag;
  }
  Lags lags() const {
    const std::lock_guard lock(mutex_);
    return lags_;
  }

  // By plan node.
  TimeShares time;
  std::vector<MeterCount> in;
  std::vector<MeterCount> out;

 private:
  mutable std::mutex mutex_;
  Lags lags_;
};

/// A publisher's.
struct SinkMeter {
  TimeShares time{1};
  MeterCount failures;
  std::atomic<bool> failing = false;
  std::atomic<std::size_t> pending_bytes = 0;
};

}  // namespace tine::detail
