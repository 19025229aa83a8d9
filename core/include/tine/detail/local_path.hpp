#pragma once

#include <filesystem>
#include <string_view>

namespace tine::detail {

/// A path as someone typed it, with or without `file:`. Throws Error for an address of any other
/// scheme, such as s3://bucket/key, which would become a folder of that name.
std::filesystem::path local_path(std::string_view text);

}  // namespace tine::detail
