#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace tine::detail {

struct InputFile {
  std::filesystem::path path;
  std::uint64_t size = 0;
  /// Survives a rename, but not a copy.
  std::uint64_t identity = 0;
  /// Changes when the file does.
  std::uint64_t stamp = 0;
};

/// What a source's path holds now.
struct InputListing {
  bool is_directory = false;
  std::map<std::string, InputFile> files;
  /// Subdirectories, pipes and dangling links.
  std::vector<std::filesystem::path> others;
};

/// Leaves out dot files. Throws Error unless `path` is a file or a directory.
InputListing list_input(const std::filesystem::path& path);

}  // namespace tine::detail
