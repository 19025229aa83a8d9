#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tine/time.hpp"

// Amounts as people type them in flags. Each throws tine::Error, saying how to write one.
namespace tine::detail {

/// "512M" or "1.5GiB", in any letter case. Every unit is a power of 1024.
std::uint64_t parse_bytes(std::string_view text);

/// "250ms", "30s", "5m", "1h" or "7d", from `least` to a year. Only 0 needs no unit.
Duration parse_duration(std::string_view text, Duration least = Duration(1));

/// In the largest of those units that is exact.
std::string duration_text(Duration duration);

/// Decimal digits, for a number in [least, most].
std::uint32_t parse_count(std::string_view text, std::uint32_t least, std::uint32_t most);

}  // namespace tine::detail
