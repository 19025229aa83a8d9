#pragma once

#include "tine/sql/flow.hpp"

namespace tine::sql {

/// What a join's conditions say of how far apart the times of its two sides are.
struct TimeBounds {
  /// By side, the column that must be made its event time, unless that is the one.
  std::array<std::optional<ColumnId>, 2> columns;
  /// Of the right time less the left. They are never too narrow.
  Duration from;
  Duration to;
};

/// Nothing unless the conditions give a bound on each side.
std::optional<TimeBounds> time_bounds(std::span<const Expr> conditions, const Flow& left,
                                      const Flow& right);

}  // namespace tine::sql
