#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "tine/detail/overread.hpp"
#include "tine/detail/uint128.hpp"

// Short keys are loaded whole, since a branch on their lengths would often be mispredicted.
namespace tine::detail {

inline constexpr std::size_t kShortBytes = sizeof(Uint128);

/// Whether the key is short but not empty, and kShortBytes can be read from its start.
[[gnu::always_inline]] inline bool loads_whole(std::string_view key) {
  return key.size() - 1 < kShortBytes && may_overread(key.data(), kShortBytes);
}

/// By length, the bits that are a key's own.
inline constexpr auto kShortMasks = [] {
  std::array<Uint128, kShortBytes + 1> masks{};
  for (std::size_t size = 1; size <= kShortBytes; ++size) masks[size] = masks[size - 1] << 8 | 0xff;
  return masks;
}();

/// A key of up to kShortBytes, with its first byte lowest and zeros above its last.
[[gnu::always_inline]] inline Uint128 load_short(std::string_view key) {
  if (loads_whole(key)) [[likely]] {
    Uint128 whole = 0;
    std::memcpy(&whole, key.data(), sizeof whole);
    return whole & kShortMasks[key.size()];
  }
  Uint128 bytes = 0;
  for (std::size_t at = key.size(); at > 0; --at)
    bytes = bytes << 8 | static_cast<std::uint8_t>(key[at - 1]);
  return bytes;
}

/// For a table in memory whose keys fit in two words. Its high bits are the good ones.
[[gnu::always_inline]] inline std::uint64_t hash_of_words(std::uint64_t first,
                                                          std::uint64_t second) {
  const Uint128 product = Uint128{first ^ 0x2d358dccaa6c78a5} * (second ^ 0x8bb84b93962eacc9);
  // For two values of `first`, the folded product is the same whatever `second` is.
  return (static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product) ^
          second) *
         0x9e3779b97f4a7c15;
}

}  // namespace tine::detail
