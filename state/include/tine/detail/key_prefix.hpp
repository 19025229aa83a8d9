#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "tine/detail/overread.hpp"
#include "tine/detail/word_hash.hpp"

namespace tine::detail {

/// A key's first 15 bytes and then its size, up to 16. Where two differ, they are in the order of
/// their keys. That settles most comparisons without a cache miss.
class KeyPrefix {
 public:
  KeyPrefix() = default;
  explicit KeyPrefix(std::string_view key) {
    std::array<std::uint64_t, 2> words{};
    const std::size_t size = std::min(key.size(), kLong - 1);
    if (size > 0 && may_overread(key.data(), sizeof words)) {
      std::memcpy(words.data(), key.data(), sizeof words);
    } else {
      std::memcpy(words.data(), key.data(), size);
    }
    const Wide bytes = Wide{__builtin_bswap64(words[0])} << 64 | __builtin_bswap64(words[1]);
    bits_ = (bytes & ~(~Wide{0} >> (8 * size))) | std::min(key.size(), kLong);
  }

  /// Whether the key goes on, so that an equal prefix may be another key's.
  bool is_long() const { return static_cast<std::uint8_t>(bits_) == kLong; }

  /// Quicker than hashing the key, for one that is not long.
  std::uint32_t hash() const {
    return hash_of_words(static_cast<std::uint64_t>(bits_ >> 64),
                         static_cast<std::uint64_t>(bits_)) >>
           32;
  }

  bool operator==(const KeyPrefix&) const = default;
  bool operator<(const KeyPrefix& other) const { return bits_ < other.bits_; }

 private:
  __extension__ using Wide = unsigned __int128;
  static constexpr std::size_t kLong = 16;

  Wide bits_ = 0;
};

}  // namespace tine::detail
