#include "rescaling.hpp"

#include <algorithm>

namespace tine::detail {
namespace {

void choose_owners(const ClusterRecord& record, NextLayout& next,
                   std::span<const Candidate> members) {
  std::vector<std::optional<MemberId>> owners(next.workers);
  const auto fill = [&](auto suits) {
    for (WorkerId slot = 0; slot < owners.size(); ++slot) {
      for (const Candidate& one : members) {
        if (!owners[slot] && suits(slot, one.id) && std::ranges::count(owners, one.id) == 0)
          owners[slot] = one.id;
      }
    }
  };
  fill([&](WorkerId slot, MemberId id) { return next.slot_of(id) == slot; });
  fill([&](WorkerId slot, MemberId id) { return record.slot_of(id) == slot; });
  fill([](WorkerId /*slot*/, MemberId /*id*/) { return true; });
  next.owners.clear();
  for (const std::optional<MemberId>& owner : owners) next.owners.push_back(owner.value());
}

}  // namespace

void prepare_rescale(ClusterRecord& record, std::span<const Candidate> members) {
  Layout& layout = record.layout;
  if (layout.next && layout.next->workers > members.size()) layout.next.reset();
  if (!layout.next) return;
  choose_owners(record, *layout.next, members);
  if (!layout.next->origin.empty()) return;

  const TxId least = layout.renew_from.value_or(0);
  std::vector<Snapshot> origin;
  for (const std::vector<Snapshot>& own : layout.snapshots) {
    if (!own.empty() && own.back().txid >= least) origin.push_back(own.back());
  }
  if (origin.size() == layout.workers()) {
    layout.next->origin = std::move(origin);
  } else if (!layout.renew_from) {
    layout.renew_from = record.entry.txid;
  }
}

bool is_rescale_ready(const ClusterRecord& record, std::span<const Candidate> members) {
  const std::optional<NextLayout>& next = record.layout.next;
  if (!next || next->origin.empty()) return false;
  const Layout layout = rescaled(record);
  const auto has_copy = [&](const Candidate& member) {
    const std::optional<WorkerId> slot = next->slot_of(member.id);
    return slot && member.next_copy && layout.goes_on_from(*slot, *member.next_copy);
  };
  return std::ranges::count_if(members, has_copy) == next->workers;
}

}  // namespace tine::detail
