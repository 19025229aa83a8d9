#pragma once

#include <filesystem>

namespace tine::cli {

/// Writes a project with a job and its test, and prints how to build it. Throws Error, and writes
/// nothing, unless the directory is missing or empty.
void write_project(const std::filesystem::path& directory);

}  // namespace tine::cli
