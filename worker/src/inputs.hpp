#pragma once

#include <optional>
#include <vector>

#include "partition_status.hpp"
#include "tables_first.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

namespace tine::detail {

/// Decides from all partitions together which may be read, and where each source's watermark is.
/// It keeps summaries of blocks of partitions, so a batch pays for the blocks that it changes.
class Inputs {
 public:
  explicit Inputs(const Plan& plan);

  /// Before a batch. One that is `whole` reads all that there is, so only a preload holds any back.
  void begin(const Progress& from, Time now, bool whole);
  /// Whether this batch leaves a partition unread, since it is ahead of others or they must be
  /// loaded first.
  bool holds(std::uint32_t id) const;
  /// Look-ups mark every partition, so each batch must ask every reader.
  bool needs_all_readers() const { return tables_first_.has_rounds(); }

  /// The partition's entries below have changed. Not while the batch is read.
  void note(std::uint32_t id) { blocks_[id / kBlockSize].clear(); }

  // After the batch has been read.
  /// Each source's, which never goes back.
  std::vector<Time> watermarks(const Progress& before);
  bool caught_up();
  std::int64_t lag();

  /// Forgets what readers reported, for they are gone.
  void reset();

  // By partition id. While a batch is read, each entry belongs to the thread that reads it.
  std::vector<PartitionStatus> partitions;
  /// The cut's, moved on by what has been read.
  std::vector<PartitionProgress> progress;

 private:
  /// Of some partitions of one source.
  struct Summary {
    bool caught_up = true;
    std::int64_t lag = 0;
    // The rest is for a source with event time.
    /// The least watermark of those that have records to read now.
    Time slowest = Time::max();
    std::optional<Time> least_active;
    Time most = Time::min();
    Time least_unconfirmed = Time::max();
    Time active_at = Time::min();
    Time quiet_until = Time::max();

    void add(const Summary& other);
  };
  static constexpr std::size_t kBlockSize = 32;

  Summary summary_of(std::size_t id) const;
  /// By source.
  std::vector<Summary> summaries();

  const Plan& plan_;
  /// As of the last cut. Undecided partitions may change with the epoch, so a reset empties it.
  SharedList<PartitionProgress> known_;
  /// Each has a summary by source, or is empty if it has changed.
  std::vector<std::vector<Summary>> blocks_;
  /// By source. Sources that meet in some operator are in one group.
  std::vector<std::size_t> groups_;
  TablesFirst tables_first_;

  // As this batch began.
  bool whole_ = false;
  bool loading_ = false;
  /// By group.
  std::vector<Time> slowest_;
};

}  // namespace tine::detail
