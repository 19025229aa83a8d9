// What an executor tells its operators of event time.
#include <fmt/core.h>

#include "executor.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/watermarks.hpp"
#include "tine/detail/wording.hpp"

namespace tine::detail {
namespace {

std::string roughly(Duration length) {
  using namespace std::chrono_literals;
  for (const Duration unit : {Duration(24h), Duration(1h), Duration(1min), Duration(1s)}) {
    if (length < 3 * unit) continue;
    return (length % unit == 0ms ? "" : "over ") + duration_text(length - length % unit);
  }
  return duration_text(length);
}

Time partition_watermark(const Progress& progress, const Meta& origin) {
  const auto& known = progress.partitions;
  return origin.partition < known.size() ? known[origin.partition].watermark : Time::min();
}

}  // namespace

Time Executor::watermark(std::size_t node) {
  const auto of_source = [&](std::size_t source) { return batch_.watermarks[source]; };
  Time least = closing ? Time::max() : input_watermark(plan_, node, of_source);
  for (const auto& [holder, trails] : plan_.nodes[node].held_by) {
    least = std::min(least, shifted(batch_.unfinished.of(holder), -trails));
  }
  return std::min(least, result_.unfinished.of(node));
}

Time Executor::watermark_before(std::size_t node) {
  Time least = input_watermark(plan_, node, [&](std::size_t source) {
    return batch_.cut.from.watermarks.at(plan_.sources[source].name);
  });
  for (const auto& [holder, trails] : plan_.nodes[node].held_by) {
    least = std::min(least, shifted(held_before(holder), -trails));
  }
  return least;
}

Time Executor::held_before(std::size_t node) const {
  const auto& unfinished = batch_.cut.from.unfinished.operators;
  if (unfinished.empty()) return Time::max();
  const auto found = unfinished.find(plan_.states[*plan_.nodes[node].state].spec.name);
  return found == unfinished.end() ? Time::max() : found->second;
}

void Executor::leave_unfinished(std::size_t node, Time fired_through) {
  // A timer can be set in the past, but no watermark goes back.
  const Time before = std::min(watermark_before(node), held_before(node));
  result_.unfinished.add(node, std::max(fired_through, before));
}

void Executor::leave_backlog(std::size_t node, std::size_t state) {
  result_.backlogs.insert(state);
  leave_unfinished(node, Time::min());
}

Time Executor::latest_time(std::size_t node) {
  const Time believed = detail::latest_time(plan_, node, batch_.inputs.progress, false);
  return believed != Time::min() ? believed
                                 : detail::latest_time(plan_, node, batch_.inputs.progress, true);
}

void Executor::closed(std::size_t node, Time start, Time end) {
  const auto [believed, is_new] = believed_.try_emplace(node);
  if (is_new) believed->second = detail::latest_time(plan_, node, batch_.inputs.progress, false);
  for (const auto& [source, trails] : plan_.nodes[node].sources) {
    if (start > believed->second) {
      add_span(result_.closed_ahead[source], start, shifted(end, trails));
    } else {
      Time& through = result_.closed_through.try_emplace(source, Time::min()).first->second;
      through = std::max(through, shifted(end, trails));
    }
  }
}

Time Executor::whole_from(std::size_t node) {
  const auto& by_state = batch_.cut.from.whole_from;
  if (by_state.empty()) return Time::min();
  const auto found =
      by_state.find(job_.catalog.state(plan_.states[*plan_.nodes[node].state].spec.name));
  return found == by_state.end() ? Time::min() : found->second;
}

PartitionClock Executor::clock(std::uint32_t id) {
  const PlanSource& source = plan_.sources[*batch_.inputs.partitions[id].source];
  const Progress& before = batch_.cut.from;
  const auto spans = before.closed_ahead.find(source.name);
  const bool has_spans = spans != before.closed_ahead.end() && !spans->second.empty();
  return {id,
          batch_.inputs.progress[id],
          {*source.event_time, before.watermarks.at(source.name),
           has_spans ? &spans->second : nullptr, now, moves_}};
}

void Executor::reject_late(std::size_t node, const Meta& origin, Time closed_at) {
  const Time before = watermark_before(node);
  const Time watermark = std::max(origin.watermark, before);
  const bool has_committed =
      std::max(before, partition_watermark(batch_.cut.from, origin)) >= closed_at;
  blame({.partition = origin.partition,
         .offset = origin.offset,
         .thrower = plan_.nodes[node].name,
         .cause = fmt::format(
             "it is late. Its event time, {}, is {} behind the watermark, {}. {}. {}{}; or {}, or "
             "choose a policy with --on-error",
             time_text(origin.time), roughly(watermark - origin.time), time_text(watermark),
             watermark_story(node, origin),
             worded("Give event_time more .lag, or migrate the operator to more .grace",
                    "Give the source's WATERMARK a longer interval"),
             has_committed ? ", which helps only later records, since that watermark has committed"
                           : "",
             worded("take its late() stream, set .drop_late = true on it",
                    "give the source late = 'drop'")),
         .late_for = plan_.states[*plan_.nodes[node].state].spec.name});
}

std::string Executor::watermark_story(std::size_t node, const Meta& origin) {
  if (origin.partition == kNoPartition || !batch_.inputs.partitions[origin.partition].source ||
      origin.watermark < watermark_before(node)) {
    return "That was moved by --close-windows, or by other partitions or the clock while this "
           "partition was idle or not yet known";
  }
  const PlanSource& source = plan_.sources[*batch_.inputs.partitions[origin.partition].source];
  if (origin.watermark > partition(origin.partition).watermark) {
    return "--close-windows has closed the windows around that time";
  }
  std::int64_t offset = moves_.offset_of(origin.partition, origin.watermark);
  if (origin.watermark == partition(origin.partition).watermark && batch_.reads(origin.partition)) {
    offset = partition(origin.partition).moved_by;
  }
  std::string mover =
      offset < 0 ? "an earlier record of its partition" : name_record(origin.partition, offset);
  // An earlier run may have had another lag, so that record's time is not known.
  if (partition_watermark(batch_.cut.from, origin) == origin.watermark)
    return "That was moved by " + mover;
  return fmt::format("That was moved by {}, whose time is {}", mover,
                     time_text(shifted(origin.watermark, source.event_time->lag)));
}

}  // namespace tine::detail
