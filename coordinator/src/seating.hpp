#pragma once

#include <span>

#include "tine/detail/cluster_messages.hpp"

namespace tine::detail {

/// The seats for the record's epoch and layout, from at least as many members as it has slots.
/// Whoever had a slot keeps it; a free one goes to the member whose disk is best for it.
std::vector<Seat> seats_for(const ClusterRecord& record, std::span<const Candidate> members);

}  // namespace tine::detail
