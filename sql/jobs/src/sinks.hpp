#pragma once

#include "tine/sql/declarations.hpp"
#include "tine/sql/job.hpp"

// Both throw Mistake.
namespace tine::sql {

/// `statement` is the CREATE SINK whose query gives `result`.
void add_sql_sink(Plan& plan, Declarations& declared, const Node& statement, const Result& result);

void add_watcher(Plan& plan, Declarations& declared, const Result& result,
                 const JobFile::Watcher& watcher);

}  // namespace tine::sql
