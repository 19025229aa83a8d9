#pragma once

#include <optional>
#include <string_view>

namespace tine {

/// What a number counts from the epoch.
enum class TimeUnit { seconds, milliseconds, microseconds, nanoseconds };

/// How a member of a described struct is written in JSON and CSV.
struct Field {
  /// Empty for the member's own name.
  std::string_view name;
  /// For the numbers of a Time. Without it they are milliseconds, unless they plainly are not.
  std::optional<TimeUnit> unit;
};

/// Specialise this after the struct, and before its first use:
///
///     template <>
///     inline constexpr tine::Field tine::field<&Bid::at>{.name = "@timestamp"};
template <auto kMember>
inline constexpr Field field{};

}  // namespace tine
