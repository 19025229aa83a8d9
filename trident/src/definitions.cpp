// Checks operators' options while a job is built, and puts them into words for the catalog.
#include <fmt/core.h>

#include "tine/detail/agenda.hpp"
#include "tine/detail/interval_join.hpp"
#include "tine/detail/table_operators.hpp"
#include "tine/detail/window_operators.hpp"

namespace tine::detail {
namespace {

/// Keeps the arithmetic on event times from overflowing.
constexpr Duration kLongest = std::chrono::years(1000);

bool is_span(Duration span) { return span >= Duration(0) && span <= kLongest; }

std::string define_options(const PlanPoint& input, const std::string& name,
                           const WindowOptions& options) {
  require(is_span(options.grace), name, "grace must be from zero to 1,000 years");
  if (options.processing_time) return ", by processing time";
  input.require_event_time(name);
  return fmt::format(", grace {} ms", options.grace.count());
}

}  // namespace

std::string define_windows(const PlanPoint& input, const std::string& name,
                           const TimeWindows& windows) {
  require(windows.slide > Duration(0) && windows.slide <= windows.size && is_span(windows.size),
          name, "the slide must be above zero and at most the size, which is at most 1,000 years");
  return fmt::format("windows of {} ms every {} ms{}", windows.size.count(), windows.slide.count(),
                     define_options(input, name, windows.options));
}

std::string define_windows(const PlanPoint& input, const std::string& name,
                           const SessionWindows& windows) {
  require(windows.gap > Duration(0) && is_span(windows.gap), name,
          "the gap must be above zero and at most 1,000 years");
  return fmt::format("sessions with a gap of {} ms{}", windows.gap.count(),
                     define_options(input, name, windows.options));
}

std::string define_windows(const PlanPoint& /*input*/, const std::string& name,
                           const CountWindows& windows) {
  require(windows.slide > 0 && windows.slide <= windows.size && windows.size <= kLongest.count(),
          name, "the slide must be above zero and at most the size");
  return fmt::format("windows of {} records every {}", windows.size, windows.slide);
}

WindowShape shape_of(const TimeWindows& windows) {
  return {WindowShape::Kind::sliding, windows.size, windows.slide, windows.options.grace,
          windows.options.processing_time};
}

WindowShape shape_of(const SessionWindows& windows) {
  return {WindowShape::Kind::session, windows.gap, Duration(0), windows.options.grace,
          windows.options.processing_time};
}

WindowShape shape_of(const CountWindows& windows) {
  return {WindowShape::Kind::counted, Duration(windows.size), Duration(windows.slide)};
}

std::size_t add_interval_state(const PlanPoint& left, const PlanPoint& right,
                               const std::string& name, StateSpec spec, Join join,
                               const IntervalOptions& options) {
  left.require_event_time(name);
  right.require_event_time(name);
  require(options.from <= options.to, name, "`from` must not be after `to`");
  require(options.from >= -kLongest && options.to <= kLongest && is_span(options.grace), name,
          "grace cannot be negative, and no bound may be over 1,000 years");
  constexpr std::array kJoins{"inner", "left", "right", "full"};
  spec.kind = "interval join";
  spec.definition = fmt::format("{} join from {} ms to {} ms, grace {} ms",
                                kJoins.at(static_cast<std::size_t>(join)), options.from.count(),
                                options.to.count(), options.grace.count());
  spec.internal = spec.tagged = true;
  const auto side = [&](const char* field, std::size_t index) {
    return Schema{Schema::Kind::tuple, field, {schema_of<bool>(), spec.hidden.children.at(index)}};
  };
  spec.hidden = {.kind = Schema::Kind::structure, .children = {side("left", 0), side("right", 1)}};
  return left.add_state({.spec = std::move(spec),
                         .ordered = true,
                         .kept_for = {std::max(options.to, Duration(0)) + options.grace,
                                      std::max(-options.from, Duration(0)) + options.grace}});
}

std::string define_processor(const PlanPoint& input, const std::string& name,
                             const ProcessOptions& options) {
  if (options.event_time_order) input.require_event_time(name);
  require(is_span(options.grace) && options.expire_after.value_or(Duration(1)) > Duration(0), name,
          "grace must be from zero to 1,000 years, and expire_after above zero");
  return fmt::format("{}{}",
                     !input.node().timed        ? "without event time"
                     : options.event_time_order ? "in event-time order"
                                                : "in order of arrival",
                     options.expire_after ? ", with expiry" : "");
}

std::size_t add_table_state(const PlanPoint& input, const std::string& operator_name,
                            PlanState state, const TableOptions& options) {
  StateSpec& spec = state.spec;
  const bool has_fields =
      spec.key.kind == Schema::Kind::tuple || spec.key.kind == Schema::Kind::structure;
  require(
      options.shard_fields == 0 || (has_fields && options.shard_fields < spec.key.children.size()),
      operator_name, "shard_fields needs a tuple or struct key with more fields than that");
  require(options.ttl.value_or(Duration(1)) > Duration(0), operator_name,
          "the ttl must be above zero");
  spec.shard_fields = options.shard_fields;
  if (options.ttl) spec.definition += " with a ttl";
  state.ttl = options.ttl;
  return input.add_state(std::move(state));
}

void prepare_prefix_scan(PlanState& table, const std::string& operator_name, const Schema& prefix) {
  const StateSpec& spec = table.spec;
  require(spec.shard_fields > 0, operator_name,
          fmt::format("table \"{}\" needs shard_fields to be scanned by a prefix", spec.name));
  Schema fields{Schema::Kind::tuple};
  fields.children.assign(spec.key.children.begin(), spec.key.children.begin() + spec.shard_fields);
  for (Schema& field : fields.children) field.field.clear();
  const std::string wanted = to_string(spec.shard_fields == 1 ? fields.children.front() : fields);
  require(to_string(prefix) == wanted, operator_name,
          fmt::format("table \"{}\" is sharded by {}, but the function gives {}", spec.name, wanted,
                      to_string(prefix)));
  table.ordered = true;
}

}  // namespace tine::detail
