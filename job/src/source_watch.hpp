#pragma once

#include <chrono>

#include "silence_watch.hpp"
#include "tine/detail/bound_job.hpp"
#include "tine/detail/committed.hpp"
#include "tine/detail/coordinator.hpp"

namespace tine::detail {

/// What the process with the coordinator does for the sources.
class SourceWatch {
 public:
  explicit SourceWatch(const BoundJob& job) : job_(job) {}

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

  const BoundJob& job_;
  std::chrono::steady_clock::time_point next_report_;
  TxId reported_ = 0;
  std::uint64_t cuts_ = 0;
  SilenceWatch silence_;
  /// What had been skipped before this run, once that is known.
  std::optional<decltype(Progress::skipped)> skipped_before_;
  std::set<std::size_t> warned_skips_;
  bool is_filling_ = false;
};

}  // namespace tine::detail
