#include "change_index.hpp"

#include <boost/container/static_vector.hpp>

namespace tine::detail {
namespace {

std::uint8_t tag_of(std::uint64_t hash) { return static_cast<std::uint8_t>(hash >> 32); }

}  // namespace

std::size_t ChangeIndex::slot_of(std::string_view key, std::uint64_t hash) const {
  for (std::size_t at = hash & (slots_.size() - 1);; at = (at + 1) & (slots_.size() - 1)) {
    const Slot slot = slots_[at];
    if (slot.change == nullptr || (slot.tag == tag_of(hash) && key_at(slot.change) == key))
      return at;
  }
}

void ChangeIndex::grow(std::size_t more) {
  slots_.assign(std::bit_ceil(3 * keys_ + 3 * more / 2 + 1), {});
  keys_ = 0;
}

void ChangeIndex::add(std::string_view rows) {
  // A group's slots are on their way from memory before the first is looked at.
  boost::container::static_vector<std::pair<ChangeRef, std::uint64_t>, 32> group;
  const auto add_group = [&] {
    for (const auto& [change, hash] : group) {
      Slot& slot = slots_[slot_of(key_at(change), hash)];
      if (slot.change == nullptr) ++keys_;
      slot = {change, tag_of(hash)};
    }
    group.clear();
  };
  for_each_change(rows, [&](ChangeRef change, std::string_view key) {
    group.emplace_back(change, stable_hash(key));
    __builtin_prefetch(&slots_[group.back().second & (slots_.size() - 1)]);
    if (group.size() == group.capacity()) add_group();
  });
  add_group();
}

ChangeRef ChangeIndex::find(std::string_view key) const {
  return slots_.empty() ? nullptr : slots_[slot_of(key, stable_hash(key))].change;
}

}  // namespace tine::detail
