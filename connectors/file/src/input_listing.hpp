#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "open_file.hpp"

namespace tine::detail {

struct InputFile {
  std::filesystem::path path;
  std::uint64_t size = 0;
  /// Survives a rename, but not a copy.
  std::uint64_t identity = 0;
  /// In nanoseconds, or 0 if the file system does not say.
  std::uint64_t born = 0;
  /// Nothing has been written to it for some seconds.
  bool is_settled = false;
  /// Changes when the file does, and when it settles.
  std::uint64_t stamp = 0;

  /// Nothing if its path no longer leads to it.
  std::optional<OpenFile> open() const;
};

/// What a source's path holds now.
struct InputListing {
  bool is_directory = false;
  /// By their paths from the directory.
  std::map<std::string, InputFile> files;
  /// Pipes, devices and dangling links.
  std::vector<std::filesystem::path> others;
};

/// Goes into subdirectories. It leaves out links to what it lists anyway, and ignored names unless
/// a file `was_read` under one. Throws Error unless `path` is a file or a directory.
InputListing list_input(const std::filesystem::path& path,
                        const std::function<bool(const std::string& name)>& was_read);

}  // namespace tine::detail
