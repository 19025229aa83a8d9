#pragma once

#include "tine/detail/bound_job.hpp"

// When a job begins, goes on with or gives up a Fill. Both calls throw Error if it cannot.
namespace tine::detail {

/// Before the sources are reconciled: gives up a fill that was for another version of the job.
void review_fill(const BoundJob& job, Progress& progress);

/// What this version's new states need, or nothing.
std::optional<Fill> wanted_fill(const BoundJob& job, const Progress& progress);

/// After the sources are reconciled: takes them back to their beginnings.
void begin_fill(const BoundJob& job, Fill fill, Progress& progress);

}  // namespace tine::detail
