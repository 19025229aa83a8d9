#pragma once

#include "tine/sql/flow.hpp"

namespace tine::sql {

/// Does a flow's steps, and gives rows of the layout `wanted`.
Own<Transforming> calculation(const Columns& columns, const Flow& flow, const ColumnList& wanted);

/// Whether the condition holds of a left and a right row, each encoded with those columns.
Own<Matching> matching(const Columns& columns, const Expr& condition, const ColumnList& left,
                       const ColumnList& right, const Place& place);

}  // namespace tine::sql
