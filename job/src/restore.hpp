#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/savepoint.hpp"

// --from-savepoint
namespace tine::detail {

/// The savepoint, once it is known to be sound, to fit the job, and to agree with --republish.
/// Nothing is written.
Savepoint checked_savepoint(const Plan& plan, const EngineOptions& options);

/// What the restored job's ledger begins with.
LedgerEntry first_entry(const Savepoint& savepoint, const EngineOptions& options);

/// Gives the sinks the output that the savepoint holds. It comes before the restored job's first
/// batch, so that a key's order holds when the key moves to another slot. Safe to repeat.
void deliver_saved_output(const Savepoint& savepoint, const Catalog& restored, const Plan& plan,
                          const EngineOptions& options, const std::function<bool()>& cancelled);

/// For a job that has state of its own: throws unless that began as the savepoint, if one is named.
void check_origin(const Catalog& stored, const EngineOptions& options);

/// For a first run from nothing: throws if a job of this name has taken savepoints on a schedule.
void check_no_savepoints(const Plan& plan, const EngineOptions& options);

/// Makes the data directory from the savepoint, if one is named and the job has never run, or
/// for a --rewind.
void restore_embedded(const std::shared_ptr<const Plan>& plan, const EngineOptions& options);

}  // namespace tine::detail
