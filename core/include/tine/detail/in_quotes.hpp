#pragma once

#include <string>
#include <string_view>

namespace tine::detail {

/// Where the bytes stop being UTF-8, or their size.
std::size_t first_invalid_byte(std::string_view bytes);

/// Any bytes, quoted and escaped for a message. fmt 9's {:?} reads past text that is not UTF-8.
std::string in_quotes(std::string_view bytes);

}  // namespace tine::detail
