#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tine::detail {

struct ConfigLine {
  /// FILE:LINE
  std::string place;
  /// "--name=value", or "--name".
  std::string flag;
};

/// Reads lines of `name = value` as the flags that they stand for.
std::vector<ConfigLine> read_config_file(const std::filesystem::path& path);

}  // namespace tine::detail
