#pragma once

#include <string_view>

#include "tine/time.hpp"

namespace tine::detail {

/// Reads epoch milliseconds, or ISO 8601 with a zone, rounded down to a millisecond. Throws Error.
Time parse_time(std::string_view text);

}  // namespace tine::detail
