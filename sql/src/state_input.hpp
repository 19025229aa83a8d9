#pragma once

#include "tine/detail/state_reader.hpp"
#include "tine/sql/input.hpp"

namespace tine::sql {

/// A job's state as a table. Its columns are the fields of its key and of its value. A key or value
/// that is no struct is the one column `key` or `value`.
std::shared_ptr<Input> state_input(Plan& plan, Columns& columns, const StateReader& states,
                                   const StateSpec& spec);

}  // namespace tine::sql
