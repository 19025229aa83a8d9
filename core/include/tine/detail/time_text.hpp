#pragma once

#include <optional>
#include <string_view>

#include "tine/time.hpp"

namespace tine::detail {

/// Reads epoch milliseconds, or ISO 8601 with a zone, rounded down to a millisecond. Throws Error.
/// A time with no zone is ambiguous, unless `utc_offset` supplies one.
Time parse_time(std::string_view text, std::optional<std::chrono::minutes> utc_offset = {});

}  // namespace tine::detail
