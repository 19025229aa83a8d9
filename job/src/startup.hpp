#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/coordinator.hpp"
#include "tine/detail/messages.hpp"

// Fits the job's flags and sources to what the ledger holds, before anything is read.
namespace tine::detail {

/// What the data directory must hold for this job. It refers to `plan`.
Catalog wanted_catalog(const Plan& plan, const EngineOptions& options);

/// Makes the job's sources. `wake` is called when one may have records.
void connect_sources(BoundJob& job, const std::function<void()>& wake);

/// The partitions of the source with that index which `progress` lacks, at their first positions.
std::vector<PartitionProgress> new_partitions(const BoundJob& job, std::size_t source,
                                              const Progress& progress);

/// Adds new sources and partitions, and applies --start and --accept-loss. Throws if a partition is
/// gone.
void reconcile_sources(const BoundJob& job, LedgerEntry& entry);

/// The records of --skip.
std::vector<Diversion> ordered_skips(const EngineOptions& options, const Progress& progress);

/// All but the diversions.
CoordinatorOptions coordinator_options(const EngineOptions& options);

}  // namespace tine::detail
