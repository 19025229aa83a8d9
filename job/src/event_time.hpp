#pragma once

#include <set>

#include "tine/detail/plan.hpp"
#include "tine/detail/status.hpp"

// What holds event time back.
namespace tine::detail {

/// A partition that has nothing to read, and holds time back for this long, is worth a warning.
inline constexpr Duration kLongSilence = std::chrono::minutes(1);

/// The ids of the partitions that have the least watermark, if some record is further ahead.
std::vector<std::size_t> holding_back(const Plan& plan, const std::set<std::size_t>& sources,
                                      const Progress& progress, Duration least_lead);
/// For a message about such a partition.
std::string holder_name(const PartitionProgress& known);

std::set<std::size_t> source_set(const PlanNode& node);

/// By node.
std::vector<std::optional<OperatorTime>> operator_times(const Plan& plan, const Progress& progress);

}  // namespace tine::detail
