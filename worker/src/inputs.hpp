#pragma once

#include <optional>
#include <vector>

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// What is known of a partition beyond what the ledger keeps.
struct PartitionStatus {
  /// Its source's index in the plan. Empty if the job no longer reads it.
  std::optional<std::size_t> source;
  std::int64_t lag = 1;
  bool caught_up = false;
  /// By the wall clock, when it last had records.
  Time active_at;
  /// It must not be read in this batch.
  bool held = false;
};

/// Decides from all partitions together which may be read, and where each source's watermark is.
class Inputs {
 public:
  explicit Inputs(const Plan& plan);

  /// Before a batch. With `drift` false, no partition is held back for being ahead.
  void begin(const Progress& progress, Time now, bool drift);

  /// After the batch has been read: each source's watermark, which never goes back.
  std::vector<Time> watermarks(const Progress& progress, Time now) const;

  /// Forgets what readers reported, for they are gone.
  void reset();

  /// By partition id. While a batch is read, each entry belongs to the thread that reads it.
  std::vector<PartitionStatus> partitions;

 private:
  const Plan& plan_;
  /// How many partitions have their source worked out. Undecided ones may change with the epoch.
  std::size_t known_ = 0;
  /// By source. Sources that meet in some operator are in one group.
  std::vector<std::size_t> groups_;
};

}  // namespace tine::detail
