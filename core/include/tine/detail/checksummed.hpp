#pragma once

#include <optional>

#include "tine/detail/bytes.hpp"
#include "tine/detail/shard.hpp"

// A small stored value ends in the XXH3 of all that precedes it. That holds for every version, so
// damage is told from a newer format.
namespace tine::detail {

inline constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

inline std::string with_checksum(std::string bytes) {
  put_raw(bytes, stable_hash(bytes));
  return bytes;
}

/// Nothing if it is damaged.
inline std::optional<std::string_view> without_checksum(std::string_view stored) {
  if (stored.size() < kChecksumBytes) return std::nullopt;
  ByteReader in(stored);
  const std::string_view bytes = in.take(stored.size() - kChecksumBytes);
  if (in.raw<std::uint64_t>() != stable_hash(bytes)) return std::nullopt;
  return bytes;
}

}  // namespace tine::detail
