#pragma once

#include <string>
#include <string_view>

namespace tine::detail {

/// Any bytes, quoted and escaped for a message. fmt 9's {:?} reads past text that is not UTF-8.
std::string in_quotes(std::string_view bytes);

}  // namespace tine::detail
