#pragma once

#include <map>
#include <string_view>

namespace tine::detail {

/// The files of web/, by name.
extern const std::map<std::string_view, std::string_view> kPageFiles;

}  // namespace tine::detail
