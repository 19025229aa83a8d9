#include "tine/detail/lone_sinks.hpp"

#include "tine/detail/exceptions.hpp"

namespace tine::detail {
namespace {

template <class Answer>
Answer ask_sink(const PlanSink& sink, const Catalog& catalog, std::uint32_t slot,
                Answer (Sink::*question)()) {
  using Clock = std::chrono::steady_clock;
  SinkOptions options = sink_identity(catalog, sink.name, slot);
  options.cancelled = [deadline = Clock::now() + std::chrono::seconds(30)] {
    return Clock::now() >= deadline;
  };
  try {
    return std::invoke(question, sink.factory(options));
  } catch (...) {
    blame_sink(sink.name);
  }
}

}  // namespace

std::vector<PlanSink> bound_sinks(const Plan& plan, const EngineOptions& options) {
  std::vector<PlanSink> sinks = plan.sinks;
  for (PlanSink& sink : sinks) {
    if (sink.factory) continue;
    sink.factory = [make = options.sinks.at(sink.name), fields = sink.fields](SinkOptions own) {
      own.fields = fields;
      return make(own);
    };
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
  return ask_sink(sink, catalog, slot, &Sink::peek_cursor);
}

std::optional<std::string> find_earlier_job(const PlanSink& sink, const Catalog& catalog) {
  return ask_sink(sink, catalog, 0, &Sink::find_earlier_job);
}

bool guards_first_run(const Catalog& catalog, const EngineOptions& options) {
  return catalog.ancestors.empty() && !options.republish.value_or(false);
}

}  // namespace tine::detail
