#pragma once

#include <span>

#include "tine/detail/cluster_messages.hpp"

// When a job passes from one build to another. Each build has a leader of its own, and they meet
// only in the ledger and the list of members. `members` are those of all builds, the oldest first.
namespace tine::detail {

/// Whether the build in force has too few members to fill the slots.
bool is_understaffed(const ClusterRecord& record, std::span<const Candidate> members);

/// False for a member of the build in force, and for one whose build has had its turn since it
/// started.
bool may_succeed(const ClusterRecord& record, const Candidate& member);

/// The build that should have the job now, if that is not the one in force.
std::optional<BuildId> successor(const ClusterRecord& record, std::span<const Candidate> members);

/// With that build in force, on trial, and no slot filled.
ClusterRecord handed_over(ClusterRecord record, BuildId to, std::span<const Candidate> members);

}  // namespace tine::detail
