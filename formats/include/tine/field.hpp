#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace tine {

/// What a number counts from the epoch.
enum class TimeUnit { seconds, milliseconds, microseconds, nanoseconds };

/// How a member of a described struct is written in JSON, CSV, Avro and Debezium's events.
struct Field {
  /// Empty for the member's own name.
  std::string_view name;
  /// For the numbers of a Time or a Timestamp. Without it they are of the member's own unit, unless
  /// they plainly are not.
  std::optional<TimeUnit> unit;
  /// For a Decimal: how many places an Avro sink writes, or Debezium's base64 has.
  std::optional<int> scale;
  /// If the field is missing, the member keeps the value that the struct gives it.
  bool has_default = false;
  /// The field's former names. CSV does not go by them.
  std::array<std::string_view, 4> aliases;
};

/// Specialise this after the struct, and before its first use:
///
///     template <>
///     inline constexpr tine::Field tine::field<&Bid::at>{.name = "@timestamp"};
template <auto kMember>
inline constexpr Field field{};

}  // namespace tine
