#pragma once

#include "tokens.hpp"

namespace tine::sql {

/// Rewrites one statement's clauses that PostgreSQL lacks as some that it has.
Tokens lift_clauses(const Script& script, const Tokens& written, Statement::Creates& creates);

}  // namespace tine::sql
