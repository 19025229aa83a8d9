#pragma once

#include <cstdint>

namespace tine::detail {

/// For a table in memory whose keys fit in two words. Its high bits are the good ones.
[[gnu::always_inline]] inline std::uint64_t hash_of_words(std::uint64_t first,
                                                          std::uint64_t second) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = Wide{first ^ 0x2d358dccaa6c78a5} * (second ^ 0x8bb84b93962eacc9);
  // For two values of `first`, the folded product is the same whatever `second` is.
  return (static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product) ^
          second) *
         0x9e3779b97f4a7c15;
}

}  // namespace tine::detail
