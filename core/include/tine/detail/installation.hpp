#pragma once

#include <filesystem>

namespace tine::detail {

/// A self-contained prefix, from the tarball or the wheel, can run with these two alone: the
/// program that starts the command, and the folder of the command, its libraries and their loader.
inline constexpr char kLauncher[] = "bin/tine";
inline constexpr char kPrivateFolder[] = "lib/tine";

/// Whether this process was started by the loader of such a prefix.
bool is_self_contained();

/// A path by which to read the running program. /proc/self/exe may be only its loader.
std::filesystem::path own_executable();

/// The directory that has the command's bin/. A build directory has the layout of a prefix.
std::filesystem::path own_prefix();

}  // namespace tine::detail
