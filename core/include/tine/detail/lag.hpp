#pragma once

#include <cstdint>
#include <optional>

namespace tine::detail {

/// In place of a count of unread records, while a source's server is away.
inline constexpr std::int64_t kUnknownLag = -1;

constexpr std::int64_t total_lag(std::int64_t one, std::int64_t other) {
  return one == kUnknownLag || other == kUnknownLag ? kUnknownLag : one + other;
}

constexpr std::optional<std::int64_t> if_known(std::int64_t lag) {
  return lag == kUnknownLag ? std::nullopt : std::optional(lag);
}

}  // namespace tine::detail
