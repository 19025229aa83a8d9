#pragma once

#include "node.hpp"

namespace tine::detail {

/// With --from-savepoint, returns once the cluster has a ledger that began as that savepoint. The
/// oldest member restores it while the others wait; `enrol` makes this process one.
void restore_cluster(const Node& node, const std::optional<WorkerDisk>& disk, Registry& registry,
                     const std::function<MemberId()>& enrol);

/// For a cluster with no ledger: throws if the disk or the shared directory shows that it had one.
/// `uuid` is its catalog's, or empty.
void check_never_ran(const Plan& plan, const EngineOptions& options, const ClusterOptions& cluster,
                     const std::optional<WorkerDisk>& disk, const std::string& uuid);

/// Creates the log of a job that has no ledger yet. Throws Error if an earlier job has used it.
void provide_first_log(LogService& log, const Node& node, Registry& registry);

}  // namespace tine::detail
