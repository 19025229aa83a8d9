#pragma once

#include <set>
#include <span>
#include <vector>

#include "partition_status.hpp"
#include "tine/detail/plan.hpp"

namespace tine::detail {

/// Has a stream's records wait until the tables that they look up have every row that is older.
///
/// It goes in rounds. The stream's partitions mark where they end. Once that is known, so do those
/// of the tables. When the tables have been read to their marks, the stream is read to its own.
/// Marks stand still, so however busy a table is, the stream gets its turn. Each worker takes the
/// same steps, since they follow from what all of them know after a batch.
class TablesFirst {
 public:
  explicit TablesFirst(const Plan& plan);

  /// Before a batch: says which partitions wait, and which set or stop at a mark.
  void begin(std::span<PartitionStatus> partitions, Time now);
  /// For when partitions are added, or their readers are gone.
  void reset();
  bool has_rounds() const { return !rounds_.empty(); }

 private:
  /// Of sources that look-ups connect.
  struct Round {
    std::set<std::size_t> sources;
    bool is_on = false;
    Time began;
    /// A stream with a long backlog then has its tables brought up to date again.
    std::optional<Time> ends;
  };

  void take_turn(Round& round, std::span<PartitionStatus> partitions, Time now) const;

  /// By source, those of the tables that it looks up.
  std::vector<std::set<std::size_t>> tables_;
  std::vector<Round> rounds_;
};

}  // namespace tine::detail
