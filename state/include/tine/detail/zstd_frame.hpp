#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tine::detail {

/// One frame, which tells its size.
std::string to_zstd_frame(std::string_view bytes, int level);
/// Nothing if it is damaged, or holds over `most` bytes.
std::optional<std::string> from_zstd_frame(std::string_view frame, std::size_t most);

/// Whether a result of zstd's is an error that the data is to blame for. A failed allocation is
/// not, so then it calls `out_of_memory`.
bool zstd_refuses(std::size_t result);

}  // namespace tine::detail
