#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "tine/detail/committed.hpp"

namespace tine::detail {

/// Where the engine reveals each commit to queries. Safe on any thread.
class LatestCommit {
 public:
  void set(Committed committed) {
    Committed settled = committed;
    {
      const std::lock_guard lock(mutex_);
      if (!committed.progress || committed.progress->unfinished.empty())
        std::swap(settled_, settled);
      std::swap(latest_, committed);
    }
    changed_.notify_all();
  }

  Committed get() const {
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  /// The latest that has all the effects of the input that it has read. Its view is null if this
  /// process has seen none.
  Committed settled() const {
    const std::lock_guard lock(mutex_);
    return settled_;
  }

  /// Ends all waiting: nothing more will commit.
  void close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
  }

  /// The latest commit once it is `enough`; nothing if the deadline or the job's end comes first.
  template <class Enough>
  std::optional<Committed> wait(Enough enough,
                                std::chrono::steady_clock::time_point deadline) const {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, deadline, [&] { return closed_ || enough(latest_); });
    return enough(latest_) ? std::optional(latest_) : std::nullopt;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  Committed latest_;
  Committed settled_;
  bool closed_ = false;
};

}  // namespace tine::detail
