#pragma once

#include <functional>
#include <span>

#include "tine/detail/plan.hpp"
#include "tine/detail/progress.hpp"

// How far event time has come at a node, by its sources.
namespace tine::detail {

/// The watermark of a node's input, given those of the plan's sources.
Time input_watermark(const Plan& plan, std::size_t node,
                     const std::function<Time(std::size_t source)>& of_source);

/// The latest event time that a partition has given. With `jumps`, those count too.
Time latest_time(const PartitionProgress& partition, const EventTimeSpec& spec, bool jumps);
/// The same over the sources of a node.
Time latest_time(const Plan& plan, std::size_t node, std::span<const PartitionProgress> partitions,
                 bool jumps);

}  // namespace tine::detail
