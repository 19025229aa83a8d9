#include "seating.hpp"

#include <algorithm>
#include <functional>

namespace tine::detail {

std::vector<Seat> seats_for(const ClusterRecord& record, std::span<const Candidate> members) {
  std::vector<Candidate> free(members.begin(), members.end());
  // A disk that is further on comes first.
  std::ranges::stable_sort(free, std::greater(),
                           [](const Candidate& one) { return one.disk ? one.disk->txid : 0; });
  std::vector<Seat> seats(record.layout.workers());
  const auto fill = [&](auto suits) {
    for (WorkerId slot = 0; slot < seats.size(); ++slot) {
      if (seats[slot].since != 0) continue;
      const auto found =
          std::ranges::find_if(free, [&](const Candidate& one) { return suits(slot, one); });
      if (found == free.end()) continue;
      // A layout that has no threads yet is new, and so is every seat in it.
      const bool keeps = record.slot_of(found->id) == slot && record.layout.threads != 0;
      seats[slot] = {found->id, found->address,
                     keeps ? record.seats[slot].since : record.entry.epoch};
      free.erase(found);
    }
  };
  fill([&](WorkerId slot, const Candidate& one) {
    return record.layout.threads == 0 && one.next_copy &&
           one.next_copy->placement == record.layout.placement(slot);
  });
  fill([&](WorkerId slot, const Candidate& one) { return record.slot_of(one.id) == slot; });
  const auto has_copies = [&](const Candidate& one) {
    return one.copied_layout == record.layout.number;
  };
  const auto has_disk = [&](WorkerId slot, const Candidate& one) {
    return one.disk && one.disk->placement == record.layout.placement(slot);
  };
  // Copies suit every slot, so they go first to those that would otherwise need a restore.
  fill([&](WorkerId slot, const Candidate& one) {
    return has_copies(one) && std::ranges::none_of(free, [&](const Candidate& other) {
             return !has_copies(other) && has_disk(slot, other);
           });
  });
  fill([&](WorkerId /*slot*/, const Candidate& one) { return has_copies(one); });
  fill(has_disk);
  fill([](WorkerId /*slot*/, const Candidate& /*one*/) { return true; });
  return seats;
}

}  // namespace tine::detail
