#pragma once

#include "node.hpp"
#include "tine/detail/cluster_record.hpp"
#include "tine/detail/inspection.hpp"

namespace tine::detail {

/// With --from-savepoint or --rewind, returns once the cluster has a ledger that began as that
/// savepoint. The oldest of the waiting processes restores it. They are listed with `enrolment`
/// meanwhile, in sessions of their own.
void restore_cluster(const Node& node, const std::optional<WorkerDisk>& disk, BuildId build,
                     const std::string& enrolment);

/// The job that a --rewind would replace. One that has begun counts as still to come.
std::optional<StoredJob> present_job(Registry& registry, const EngineOptions& options);

/// For a cluster with no ledger: throws if the disk or the shared directory shows that it had one.
/// `uuid` is its catalog's, or empty.
void check_never_ran(const Plan& plan, const EngineOptions& options, const ClusterOptions& cluster,
                     const std::optional<WorkerDisk>& disk, const std::string& uuid);

/// Creates the log of a job that has no ledger yet. Throws Error if an earlier job has used it.
void provide_first_log(LogService& log, const Node& node, Registry& registry,
                       std::uint32_t workers);

}  // namespace tine::detail
