#include "tine/detail/succession.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

bool fills_slots(const ClusterRecord& record, std::span<const Candidate> members, BuildId build,
                 const std::function<bool(const Candidate&)>& counts) {
  const auto count = std::ranges::count_if(
      members, [&](const Candidate& member) { return member.build == build && counts(member); });
  return count >= record.layout.workers();
}

bool is_way_back(const ClusterRecord& record, BuildId build) {
  return record.builds.stage == Builds::Stage::on_trial && record.builds.former == build;
}

/// So a build that has been overtaken by a later one stays out.
bool is_later(const ClusterRecord& record, std::span<const Candidate> members,
              const Candidate& member) {
  return std::ranges::any_of(members, [&](const Candidate& other) {
    return other.build == record.builds.current && other.start_order() < member.start_order();
  });
}

}  // namespace

bool is_understaffed(const ClusterRecord& record, std::span<const Candidate> members) {
  return !fills_slots(record, members, record.builds.current, [](auto&) { return true; });
}

bool may_succeed(const ClusterRecord& record, const Candidate& member) {
  const Builds& builds = record.builds;
  if (member.build == builds.current) return false;
  return !member.has_served ||
         (builds.stage == Builds::Stage::undone && builds.former == member.build);
}

std::optional<BuildId> successor(const ClusterRecord& record, std::span<const Candidate> members) {
  for (auto newest = members.rbegin(); newest != members.rend(); ++newest) {
    if (newest->build == record.builds.current) continue;
    const bool is_needed = is_understaffed(record, members);
    const auto is_ready = [&](const Candidate& member) {
      if (is_needed) return may_succeed(record, member) || is_way_back(record, member.build);
      return may_succeed(record, member) && is_later(record, members, member) &&
             member.copied_layout == record.layout.number;
    };
    if (fills_slots(record, members, newest->build, is_ready)) return newest->build;
  }
  return std::nullopt;
}

ClusterRecord handed_over(ClusterRecord record, BuildId to, std::span<const Candidate> members) {
  const bool is_undone = is_way_back(record, to) && is_understaffed(record, members);
  record.builds = {to, record.builds.current,
                   is_undone ? Builds::Stage::undone : Builds::Stage::on_trial};
  record.seats.clear();
  record.layout.threads = 0;
  record.layout.next.reset();
  record.draining = record.handing_over = false;
  record.ending.reset();
  record.paused_for.clear();
  return record;
}

}  // namespace tine::detail
