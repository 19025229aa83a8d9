#pragma once

#include "tine/detail/bound_job.hpp"

namespace tine::detail {

/// Before an upgrade's first commit: sets Progress::whole_from for each state of windows that the
/// upgrade adds, empties or migrates.
void note_partial_windows(const BoundJob& job, const std::optional<Fill>& fill, Progress& progress);

}  // namespace tine::detail
