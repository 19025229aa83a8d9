#pragma once

#include <span>

#include "tine/detail/cluster_messages.hpp"

// How a leader prepares Layout::next. `members` are those of its own build.
namespace tine::detail {

/// Gives each slot of the next layout an owner among the members, and fixes its origin once every
/// slot has a snapshot that will do. With too few members it gives the rescale up.
void prepare_rescale(ClusterRecord& record, std::span<const Candidate> members);

/// Whether every owner has a copy of its slot.
bool is_rescale_ready(const ClusterRecord& record, std::span<const Candidate> members);

}  // namespace tine::detail
