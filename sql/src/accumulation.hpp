#pragma once

#include "tine/sql/flow.hpp"

namespace tine::sql {

/// The aggregates of one GROUP BY.
struct Accumulation {
  std::vector<AggregateCall> calls;
  /// Of their fields in the stored result. If it is empty, they are named by their lineage.
  std::vector<std::string> names;
  /// Rows may go, and a group goes with its last.
  bool retracts = false;
  /// Its one group is there even with no rows.
  bool is_total = false;
  /// The stored result is that of its one call, which is a record and is never NULL.
  bool is_record = false;
  /// The stored result is how many copies of a row there are.
  bool counts_copies = false;

  /// Encoded in this order, they are a value for the kernels that take such.
  ColumnList arguments() const;
  ColumnList results() const;
};

/// For rows of a settled flow.
Own<Accumulators> accumulators(const Columns& columns, const Flow& input, const Accumulation& what);

/// Schema::codec of the value of a table that `counts_copies`.
inline constexpr std::string_view kCopiesNote = "copies";

}  // namespace tine::sql
