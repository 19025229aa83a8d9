#include <fmt/core.h>

#include <filesystem>

#include "tine/detail/kernels.hpp"
#include "tine/detail/plan.hpp"

namespace tine::detail {

std::string Label::id() const {
  return name.empty() ? std::string(what) : fmt::format("{} \"{}\"", what, name);
}

std::string Label::text() const {
  if (here.where.line() == 0) return id();
  return fmt::format("{} ({}:{})", id(),
                     std::filesystem::path(here.where.file_name()).filename().string(),
                     here.where.line());
}

void require(bool holds, const Label& label, std::string_view rule) {
  if (!holds) throw Error(fmt::format("{}: {}", label.text(), rule));
}

void refuse_in_function(const PlanPoint& point, std::string_view what) {
  point.plan->refuse_in_function(point.outlet, what);
}

PlanNode& PlanPoint::node() const { return plan->nodes[outlet.node]; }

PlanPoint PlanPoint::then(const Label& label, PlanNode next) const {
  next.name = label.text();
  next.id = label.id();
  next.inputs.insert(next.inputs.begin(), outlet);
  return {plan, {plan->add(std::move(next))}};
}

std::size_t PlanPoint::add_state(PlanState state) const {
  plan->refuse_in_function(outlet, fmt::format("the {} \"{}\"", state.spec.kind, state.spec.name));
  return plan->add_state(std::move(state));
}

void PlanPoint::require_event_time(const Label& reader) const {
  plan->refuse_in_function(outlet, reader.text());
  require(node().timed, reader,
          fmt::format("its input, from {}, has no event time. Call event_time on each source that "
                      "feeds it; tables and per-batch results do not keep it",
                      node().name));
}

void PlanPoint::limit_parallelism(std::size_t threads) const {
  require(threads > 0, {"parallelism_hint"}, "it must be at least 1");
  PlanNode& from = node();
  if (from.routes || from.inputs.empty()) {
    from.parallelism = std::max(from.parallelism, threads);
  } else if (!from.shuffles) {
    for (const Outlet& input : from.inputs) PlanPoint{plan, input}.limit_parallelism(threads);
  }
}

}  // namespace tine::detail
