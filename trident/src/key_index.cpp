#include "tine/detail/key_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "tine/detail/shard.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kInlineBytes = 12;
constexpr std::uint64_t kLongKey = 0xff;
constexpr int kNumberShift = 40;
/// The part of Slot::high that is key and length.
constexpr std::uint64_t kKeyBits = (std::uint64_t{1} << kNumberShift) - 1;
[[maybe_unused]] constexpr std::size_t kPageBytes = 4096;

/// 16 bytes from `at`, of which only `size` are the key's. Reading on within a page cannot fault,
/// and saves a branch on the length that would be mispredicted for most words.
inline std::array<std::uint64_t, 2> load_bytes(const char* at, std::size_t size) {
  std::array<std::uint64_t, 2> words{};
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  if (size > 0 && reinterpret_cast<std::uintptr_t>(at) % kPageBytes <= kPageBytes - sizeof words)
      [[likely]] {
    std::memcpy(words.data(), at, sizeof words);
    return words;
  }
#endif
  std::copy_n(at, size, reinterpret_cast<char*>(words.data()));
  return words;
}

constexpr auto kMasks = [] {
  std::array<std::array<std::uint64_t, 2>, kInlineBytes + 1> masks{};
  for (std::size_t size = 0; size <= kInlineBytes; ++size) {
    for (std::size_t at = 0; at < size; ++at)
      masks[size][at / 8] |= std::uint64_t{0xff} << (at % 8 * 8);
  }
  return masks;
}();

}  // namespace

inline KeyIndex::Slot KeyIndex::packed(std::string_view key) {
  if (key.size() > kInlineBytes) return {stable_hash(key), kLongKey << 32};
  const auto words = load_bytes(key.data(), key.size());
  return {words[0] & kMasks[key.size()][0], (words[1] & kMasks[key.size()][1]) | key.size() << 32};
}

inline std::size_t KeyIndex::home(const Slot& slot) const {
  __extension__ using Wide = unsigned __int128;
  const Wide mixed =
      Wide{slot.low ^ 0x2d358dccaa6c78a5} * ((slot.high & kKeyBits) ^ 0x8bb84b93962eacc9);
  const auto folded = static_cast<std::uint64_t>(mixed >> 64) ^ static_cast<std::uint64_t>(mixed);
  return (folded * 0x9e3779b97f4a7c15) >> (std::countl_zero(slots_.size()) + 1);
}

void KeyIndex::grow(std::size_t more) {
  if (keys_.size() + more > kMaxKeys) throw Error("one thread has over 16 million keys in a batch");
  std::size_t size = std::max<std::size_t>(slots_.size(), 64);
  while (2 * (keys_.size() + more) > size) size *= 2;
  if (size == slots_.size()) return;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(size));
  for (Key& key : keys_) {
    const Slot& slot = old[key.slot];
    for (key.slot = home(slot); slots_[key.slot].high != 0;) key.slot = (key.slot + 1) & (size - 1);
    slots_[key.slot] = slot;
  }
}

void KeyIndex::number(std::span<const std::string_view> keys, std::uint32_t* numbers) {
  grow(keys.size());
  const std::size_t mask = slots_.size() - 1;
  Slot* const slots = slots_.data();
  // Each group's slots are on their way from memory before the first is looked at.
  constexpr std::size_t kGroup = 32;
  struct Probe {
    std::uint64_t low;
    std::uint64_t high;
    std::size_t at;
  };
  std::array<Probe, kGroup> probes;
  for (std::size_t first = 0; first < keys.size(); first += kGroup) {
    const std::size_t count = std::min(kGroup, keys.size() - first);
    for (std::size_t index = 0; index < count; ++index) {
      const Slot wanted = packed(keys[first + index]);
      probes[index] = {wanted.low, wanted.high, home(wanted)};
      __builtin_prefetch(&slots[probes[index].at]);
    }
    for (std::size_t index = 0; index < count; ++index) {
      const std::string_view given = keys[first + index];
      auto [low, high, at] = probes[index];
      for (;; at = (at + 1) & mask) {
        Slot& slot = slots[at];
        if (slot.high == 0) {
          bytes_.append(given);
          keys_.push_back({bytes_.size(), at});
          slot = {low, high | keys_.size() << kNumberShift};
          break;
        }
        if (slot.low == low && (slot.high & kKeyBits) == high &&
            (given.size() <= kInlineBytes || key((slot.high >> kNumberShift) - 1) == given)) {
          break;
        }
      }
      *numbers++ = static_cast<std::uint32_t>(slots[at].high >> kNumberShift) - 1;
    }
  }
}

void KeyIndex::clear() {
  for (const Key& key : keys_) slots_[key.slot] = {};
  keys_.clear();
  bytes_.clear();
}

}  // namespace tine::detail
