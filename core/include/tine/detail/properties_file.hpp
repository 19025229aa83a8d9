#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace tine::detail {

using Properties = std::map<std::string, std::string>;

/// Reads lines of NAME=VALUE, with the names in lower case; none if `file` is empty. `objection`
/// says why a line cannot be used, or nothing. Errors call it the `kind` properties file, and show
/// no value.
Properties read_properties_file(
    const std::filesystem::path& file, std::string_view kind,
    const std::function<std::string(const std::string& name, const std::string& value)>& objection);

}  // namespace tine::detail
