#pragma once

#include "tine/detail/bound_job.hpp"

// A job's sinks, used while no publisher has them.
namespace tine::detail {

/// The plan's sinks and that of dead letters, each with its factory.
std::vector<PlanSink> bound_sinks(const Plan& plan, const EngineOptions& options);

/// Who a sink is, for the job with this catalog.
SinkOptions sink_identity(const Catalog& catalog, const std::string& sink, std::uint32_t slot);

/// Sink::peek_cursor. Throws Error, naming the sink, also if it does not answer.
std::optional<TxId> peek_cursor(const PlanSink& sink, const Catalog& catalog, std::uint32_t slot);
/// Sink::find_earlier_job, in the same way.
std::optional<std::string> find_earlier_job(const PlanSink& sink, const Catalog& catalog);

/// Whether the job may not begin where an earlier job of its name has written. A restored job has
/// checked that against its savepoint.
bool guards_first_run(const Catalog& catalog, const EngineOptions& options);

}  // namespace tine::detail
