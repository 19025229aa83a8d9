#include "lone_sinks.hpp"

#include <fmt/core.h>

#include "exceptions.hpp"

namespace tine::detail {

std::vector<PlanSink> bound_sinks(const Plan& plan, const EngineOptions& options) {
  std::vector<PlanSink> sinks = plan.sinks;
  for (PlanSink& sink : sinks) {
    if (!sink.factory) sink.factory = options.sinks.at(sink.name);
  }
  if (options.dead_letters) sinks.push_back({kDeadLetterSink, options.dead_letters});
  return sinks;
}

SinkOptions sink_identity(const Catalog& catalog, const std::string& sink, std::uint32_t slot) {
  return {.job = catalog.job,
          .name = sink,
          .job_uuid = catalog.uuid,
          .slot = slot,
          .former_jobs = catalog.ancestors};
}

std::optional<TxId> peek_cursor(const PlanSink& sink, const Catalog& catalog, std::uint32_t slot) {
  using Clock = std::chrono::steady_clock;
  SinkOptions options = sink_identity(catalog, sink.name, slot);
  options.cancelled = [deadline = Clock::now() + std::chrono::seconds(30)] {
    return Clock::now() >= deadline;
  };
  try {
    return sink.factory(options)->peek_cursor();
  } catch (...) {
    throw Error(fmt::format("sink \"{}\": {}", sink.name, current_cause()));
  }
}

}  // namespace tine::detail
