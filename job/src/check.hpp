#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/inspection.hpp"

// `JOB check`, which writes nothing.
namespace tine::detail {

/// What the job's first run would begin with.
StoredJob first_run(const Plan& plan, const EngineOptions& options);

/// Sets the job's catalog, and returns a line for each change to the stored one. The message of a
/// misfit starts with `refusal`.
std::vector<std::string> check_fit(BoundJob& job, const StoredJob& stored,
                                   const std::string& refusal);

/// After `check_fit`. Throws unless each source and sink answers, and can go on from where the job
/// is. `latest_txid` reads the ledger anew.
void check_connections(BoundJob& job, const StoredJob& stored, std::uint32_t workers,
                       const std::function<TxId()>& latest_txid);

}  // namespace tine::detail
