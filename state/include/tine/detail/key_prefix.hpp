#pragma once

#include <algorithm>
#include <string_view>

#include "tine/detail/short_key.hpp"

namespace tine::detail {

/// A key's first 15 bytes and then its size, up to 16. Where two differ, they are in the order of
/// their keys. That settles most comparisons without a cache miss.
class KeyPrefix {
 public:
  KeyPrefix() = default;
  explicit KeyPrefix(std::string_view key) {
    const Uint128 bytes = load_short(key.substr(0, kLong - 1));
    bits_ = Uint128{__builtin_bswap64(static_cast<std::uint64_t>(bytes))} << 64 |
            __builtin_bswap64(static_cast<std::uint64_t>(bytes >> 64)) |
            std::min(key.size(), kLong);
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
  static constexpr std::size_t kLong = 16;

  Uint128 bits_ = 0;
};

}  // namespace tine::detail
