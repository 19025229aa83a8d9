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
  /// Reports for the last time, at the end of a run that has not failed.
  void finish(const Committed& committed);

 private:
  /// Tells each source what has committed.
  void report(const Committed& committed);
  /// Warns once of each --skip that has left nothing out, and that the job is past, or of all
  /// those.
  void warn_of_unused_skips(const Progress& progress, bool all);

  const Job& job_;
  std::chrono::steady_clock::time_point next_report_;
  TxId reported_ = 0;
  std::uint64_t cuts_ = 0;
  SilenceWatch silence_;
  /// What had been skipped before this run, once that is known.
  std::optional<decltype(Progress::skipped)> skipped_before_;
  std::set<std::size_t> warned_skips_;
};

}  // namespace tine::detail
