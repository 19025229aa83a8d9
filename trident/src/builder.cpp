#include "tine/detail/builder.hpp"

#include <fmt/core.h>

#include <filesystem>

namespace tine::detail {

std::string Here::operator()(std::string_view what, std::string_view name) const {
  return fmt::format("{}{} ({}:{})", what, name.empty() ? "" : fmt::format(" \"{}\"", name),
                     std::filesystem::path(where_.file_name()).filename().string(), where_.line());
}

void require(bool holds, const std::string& name, std::string_view rule) {
  if (!holds) throw Error(fmt::format("{}: {}", name, rule));
}

PlanPoint PlanPoint::then(PlanNode next) const {
  next.inputs.insert(next.inputs.begin(), outlet);
  return {plan, {plan->add(std::move(next))}};
}

std::size_t PlanPoint::add_state(PlanState state) const {
  plan->refuse_in_function(outlet, fmt::format("the {} \"{}\"", state.spec.kind, state.spec.name));
  return plan->add_state(std::move(state));
}

void PlanPoint::require_event_time(const std::string& reader) const {
  plan->refuse_in_function(outlet, reader);
  require(node().timed, reader,
          fmt::format("its input, from {}, has no event time. Call event_time on each source that "
                      "feeds it; tables and per-batch results do not keep it",
                      node().name));
}

void PlanPoint::set_event_time(const std::string& name, const EventTimeSpec& spec) const {
  plan->refuse_in_function(outlet, "event_time");
  require(node().stage == 0 && !node().summarises && node().sources.size() == 1, name,
          "watermarks go by source partition, so call it before any shuffle or aggregate, and "
          "before merging "
          "sources");
  PlanSource& source = plan->sources[node().sources.begin()->first];
  require(!source.event_time, name,
          fmt::format("source \"{}\" already has its event time", source.name));
  require(spec.lag >= Duration(0) && spec.max_drift >= Duration(0) &&
              spec.max_jump >= Duration(0) && spec.idle.value_or(Duration(1)) > Duration(0),
          name, "lag, max_drift and max_jump cannot be negative, and idle must be above zero");
  source.event_time = spec;
}

void PlanPoint::limit_parallelism(std::size_t threads) const {
  require(threads > 0, "parallelism_hint", "it must be at least 1");
  PlanNode& from = node();
  if (from.routes || from.inputs.empty()) {
    from.parallelism = std::max(from.parallelism, threads);
  } else if (!from.shuffles) {
    for (const Outlet& input : from.inputs) PlanPoint{plan, input}.limit_parallelism(threads);
  }
}

}  // namespace tine::detail
