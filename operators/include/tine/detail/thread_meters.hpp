#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "tine/detail/guarded.hpp"
#include "tine/detail/row_cache.hpp"
#include "tine/detail/time_shares.hpp"

// What a worker's threads count as they go. Each has one writer, and any thread may read it.
namespace tine::detail {

/// Of one thread's row cache.
struct StateMeter {
  void add(const CacheUse& use) {
    loads.add(use.loads);
    reads.add(use.reads);
    bytes.store(use.bytes, std::memory_order_relaxed);
    due_rows.store(use.due_rows, std::memory_order_relaxed);
  }

  MeterCount loads;
  MeterCount reads;
  std::atomic<std::uint64_t> bytes = 0;
  std::atomic<std::uint64_t> due_rows = 0;
};

/// An executor's.
class alignas(64) ThreadMeter {
 public:
  /// By partition id.
  using Lags = std::map<std::uint32_t, std::int64_t>;

  /// A cache line's worth of unused counts keeps other threads' counts off these.
  ThreadMeter(std::size_t nodes, std::size_t plan_states)
      : time(nodes), in(nodes + 8), out(nodes + 8), late(nodes + 8), states(plan_states) {}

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
  /// Its stream of late records, which `out` leaves out.
  std::vector<MeterCount> late;
  std::vector<StateMeter> states;

 private:
  mutable std::mutex mutex_;
  Lags lags_;
};

/// A publisher's.
struct SinkMeter {
  using Clock = std::chrono::steady_clock;

  TimeShares time{1};
  MeterCount failures;
  std::atomic<bool> failing = false;
  Guarded<std::string> last_failure;
  std::atomic<std::size_t> pending_bytes = 0;
  /// When the oldest of those bytes came, or the end of time.
  std::atomic<Clock::time_point> waits_since = Clock::time_point::max();
};

}  // namespace tine::detail
