#pragma once

#include "tine/detail/plan.hpp"
#include "tine/sql/declarations.hpp"

namespace tine::sql {

/// `statement` is the CREATE SINK whose query gives `result`. Throws Mistake.
void add_sql_sink(Plan& plan, Declarations& declared, const Node& statement, const Result& result);

}  // namespace tine::sql
