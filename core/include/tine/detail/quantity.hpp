#pragma once

#include <cstdint>
#include <string_view>

#include "tine/time.hpp"

// Amounts as people type them in flags. Each throws tine::Error, saying how to write one.
namespace tine::detail {

/// "512M" or "1.5GiB", in any letter case. Every unit is a power of 1024.
std::uint64_t parse_bytes(std::string_view text);

/// "250ms", "30s", "5m" or "1h". A bare number is seconds.
Duration parse_duration(std::string_view text);

/// Decimal digits, for a number in [least, most].
std::uint32_t parse_count(std::string_view text, std::uint32_t least, std::uint32_t most);

}  // namespace tine::detail
