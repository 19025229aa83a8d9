#include "tine/detail/key_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "tine/detail/shard.hpp"
#include "tine/detail/short_key.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kInlineBytes = 12;
constexpr std::uint64_t kLongKey = 0xff;
constexpr int kNumberShift = 40;
/// The part of Slot::high that is key and length.
constexpr std::uint64_t kKeyBits = (std::uint64_t{1} << kNumberShift) - 1;

}  // namespace

[[gnu::always_inline]] inline KeyIndex::Slot KeyIndex::packed(std::string_view key) {
  if (key.size() > kInlineBytes) return {stable_hash(key), kLongKey << 32};
  const Uint128 bytes = load_short(key);
  const auto high = static_cast<std::uint64_t>(bytes >> 64);
  return {static_cast<std::uint64_t>(bytes), high | key.size() << 32};
}

[[gnu::always_inline]] inline std::size_t KeyIndex::home(const Slot& slot, int shift) {
  return hash_of_words(slot.low, slot.high) >> shift;
}

void KeyIndex::grow(std::size_t more) {
  if (keys_.size() + more > kMaxKeys) throw Error("one thread has over 16 million keys in a batch");
  std::size_t size = std::max<std::size_t>(slots_.size(), 64);
  while (2 * (keys_.size() + more) > size) size *= 2;
  if (size == slots_.size()) return;
  const Slots<Slot> old = std::exchange(slots_, Slots<Slot>(size));
  for (Key& key : keys_) {
    const Slot& slot = old[key.slot];
    for (key.slot = home({slot.low, slot.high & kKeyBits}, std::countl_zero(size) + 1);
         slots_[key.slot].high != 0;)
      key.slot = (key.slot + 1) & (size - 1);
    slots_[key.slot] = slot;
  }
}

std::uint32_t KeyIndex::find_or_add(std::string_view given, Slot wanted, std::size_t at) {
  for (;; at = (at + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[at];
    if (slot.high == 0) {
      bytes_.end_at(write_key(bytes_.room(given.size()), given));
      keys_.push_back({bytes_.size(), at});
      slot = {wanted.low, wanted.high | keys_.size() << kNumberShift};
    } else if (slot.low != wanted.low || (slot.high & kKeyBits) != wanted.high ||
               (given.size() > kInlineBytes && key((slot.high >> kNumberShift) - 1) != given)) {
      continue;
    }
    return static_cast<std::uint32_t>(slot.high >> kNumberShift) - 1;
  }
}

void KeyIndex::number(std::span<const std::string_view> keys, std::uint32_t* numbers) {
  grow(keys.size());
  const int shift = std::countl_zero(slots_.size()) + 1;
  const Slot* const slots = slots_.data();
  // Each group's slots are on their way from memory before the first is looked at. Keys that are in
  // their first slot are then numbered with no branch, which leaves only the others to mispredict.
  constexpr std::size_t kGroup = 64;
  std::array<Slot, kGroup> wanted;
  std::array<std::size_t, kGroup> homes;
  std::array<std::size_t, kGroup> unsettled;
  while (!keys.empty()) {
    const std::size_t count = std::min(kGroup, keys.size());
    for (std::size_t index = 0; index < count; ++index) {
      const Slot slot = packed(keys[index]);
      wanted[index] = slot;
      homes[index] = home(slot, shift);
      __builtin_prefetch(&slots[homes[index]]);
    }
    std::size_t left = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const Slot slot = slots[homes[index]];
      numbers[index] = static_cast<std::uint32_t>(slot.high >> kNumberShift) - 1;
      unsettled[left] = index;
      // An empty key looks like an empty slot, and a long one must be compared in full.
      left += static_cast<std::size_t>(
          ((slot.low ^ wanted[index].low) | ((slot.high & kKeyBits) ^ wanted[index].high) |
           static_cast<std::uint64_t>(keys[index].size() - 1 >= kInlineBytes)) != 0);
    }
    for (const std::size_t index : std::span(unsettled.data(), left)) {
      numbers[index] = find_or_add(keys[index], wanted[index], homes[index]);
    }
    keys = keys.subspan(count);
    numbers += count;
  }
}

void KeyIndex::clear() {
  for (const Key& key : keys_) slots_[key.slot] = {};
  keys_.clear();
  bytes_.release();
}

}  // namespace tine::detail
