#pragma once

#include <chrono>

#include "job.hpp"
#include "silence_watch.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/coordinator.hpp"

namespace tine::detail {

/// How often sources are polled, and deadlines and wall-clock timers are checked.
inline constexpr Duration kTick{100};

/// How long after one process's sources another's may take to find a partition.
inline constexpr std::chrono::seconds kListingPatience{10};

/// Whether this process's sources have all of these that are not retired.
bool sources_list(const Job& job, std::span<const PartitionProgress> partitions);

/// What the process with the coordinator does for the sources.
class SourceWatch {
 public:
  explicit SourceWatch(const Job& job) : job_(job) {}

  /// Finds new partitions, and now and then reports.
  void tick(Coordinator& coordinator, const Committed& committed);
  /// Tells each source what has committed, and the operator of a silence that holds a source back.
  void report(const Committed& committed);

 private:
  const Job& job_;
  std::chrono::steady_clock::time_point next_report_;
  TxId reported_ = 0;
  SilenceWatch silence_;
};

}  // namespace tine::detail
