#pragma once

#include "tine/detail/plan.hpp"
#include "tine/sql/declarations.hpp"
#include "tine/sql/job.hpp"

namespace tine::sql {

/// Has a query that is tried out give its rows to the watcher. Throws Mistake.
void add_watcher(Plan& plan, Declarations& declared, const Result& result,
                 const JobFile::Watcher& watcher);

}  // namespace tine::sql
