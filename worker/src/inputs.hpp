#pragma once

#include <optional>
#include <vector>

#include "partition_status.hpp"
#include "tables_first.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// Decides from all partitions together which may be read, and where each source's watermark is.
class Inputs {
 public:
  explicit Inputs(const Plan& plan);

  /// Before a batch. One that is `whole` reads all that there is, so only a preload holds any back.
  void begin(const Progress& progress, Time now, bool whole);

  /// After the batch has been read: each source's watermark, which never goes back.
  std::vector<Time> watermarks(const Progress& progress) const;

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
  TablesFirst tables_first_;
};

}  // namespace tine::detail
