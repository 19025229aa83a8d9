#pragma once

#include "tine/detail/query.hpp"
#include "tine/detail/state_reader.hpp"
#include "tine/sql/syntax.hpp"

namespace tine::sql {

/// Answers one SELECT over a job's states, with a JSON object for each row. It is planned as a job
/// would be, and runs as one batch in memory. Throws Error.
QueryReply answer_select(const std::string& text, const StateReader& states);

}  // namespace tine::sql
