#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "tine/detail/catalog.hpp"
#include "tine/detail/memory_budget.hpp"
#include "tine/detail/outbox.hpp"
#include "tine/detail/placement.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

class WorkerMeter;

/// No user's sink can have this name.
inline const std::string kDeadLetterSink = "(dead letters)";

/// Lets executors wait for any source to have records.
class InputSignal {
 public:
  void raise() {
    {
      const std::lock_guard lock(mutex_);
      ++count_;
    }
    raised_.notify_all();
  }

  std::uint64_t count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }

  /// Returns at once if it has been raised since `count` gave `seen`.
  void wait(std::uint64_t seen, std::chrono::steady_clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    raised_.wait_until(lock, deadline, [&] { return count_ != seen; });
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable raised_;
  std::uint64_t count_ = 0;
};

/// A plan bound to the outside world. The executors share it, and it does not change once they run.
struct BoundJob {
  BoundJob(std::shared_ptr<const Plan> built, EngineOptions given)
      : plan(std::move(built)), options(std::move(given)), budget(options) {
    options.batch_timeout += plan->holds_batches;
  }

  // Operators number the threads of all workers together, worker by worker.
  std::size_t all_threads() const { return placement.workers * options.threads; }
  std::size_t first_thread() const { return placement.slot * options.threads; }

  /// The thread that reads a partition of this source.
  std::size_t reader_of(std::uint32_t partition, const PlanSource& source) const {
    const std::size_t readers = plan->nodes[source.node].threads_of(all_threads());
    if (readers < all_threads()) return partition % readers;
    // Each worker gets a partition before any gets two.
    return partition % placement.workers * options.threads +
           partition / placement.workers % options.threads;
  }

  std::shared_ptr<const Plan> plan;
  EngineOptions options;
  Placement placement;
  MemoryBudget budget;
  Catalog catalog;
  mutable InputSignal input;
  // For LastingTasks.
  std::atomic<TxId> committed = 0;
  std::atomic<bool> paused = false;
  /// In the plan's order.
  std::vector<std::unique_ptr<Source>> sources;
  /// Empty writers to copy: the plan's sinks in order, then that of dead letters if there is one.
  std::vector<OutboxWriter> outboxes;
  /// Its sinks are in the same order.
  std::shared_ptr<WorkerMeter> meter;
};

/// How often sources are polled, and deadlines and wall-clock timers are checked.
inline constexpr Duration kTick{100};

/// How long after one process's sources another's may take to find a partition.
inline constexpr std::chrono::seconds kListingPatience{10};

/// Whether this process's sources have all of these that are not retired.
bool sources_list(const BoundJob& job, std::span<const PartitionProgress> partitions);

}  // namespace tine::detail
