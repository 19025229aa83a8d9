#pragma once

#include <map>
#include <string_view>

namespace tine::cli {

/// The files of template/, by name.
extern const std::map<std::string_view, std::string_view> kTemplateFiles;

}  // namespace tine::cli
