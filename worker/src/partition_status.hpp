#pragma once

#include <optional>

#include "tine/source.hpp"

namespace tine::detail {

using Mark = PartitionReader::Mark;

/// What a partition's reader said when a batch last asked it. Every worker learns it.
struct ReaderStatus {
  std::int64_t lag = 1;
  bool knows_lag = true;
  bool caught_up = false;
  /// By the wall clock, when it last had records.
  Time active_at;
  /// By the same clock, PartitionReader::quiet. Only a source that may be idle is asked.
  Time quiet_since;
  Time quiet_until;
  Mark mark = Mark::unset;

  bool operator==(const ReaderStatus&) const = default;
  BOOST_DESCRIBE_CLASS(ReaderStatus, (),
                       (lag, knows_lag, caught_up, active_at, quiet_since, quiet_until, mark), (),
                       ())
};

/// What is known of a partition beyond what the ledger keeps.
struct PartitionStatus : ReaderStatus {
  /// Its source's index in the plan. Empty if the job no longer reads it.
  std::optional<std::size_t> source;

  // What this batch does with it.
  /// It is not read, since it waits for a table.
  bool waits = false;
  bool stops_at_mark = false;
  bool sets_mark = false;
};

}  // namespace tine::detail
