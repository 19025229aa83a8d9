#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>

namespace tine::detail {

/// The most that a process may use.
struct Resources {
  static constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

  /// A part of a core counts as one.
  std::uint64_t cores = kUnlimited;
  std::uint64_t memory_bytes = kUnlimited;
};

/// The tightest limits of this process's cgroups, of v1 or v2, and of their parents. `root` holds
/// /proc and the mounts that it lists. What cannot be read is no limit.
Resources cgroup_limits(const std::filesystem::path& root = "/");

/// Those, and the cores that this process may run on, which is how the kernel applies a cpuset.
Resources available_resources();

// The defaults of --threads and --memory.
std::size_t default_threads(const Resources& resources);
std::size_t default_memory(const Resources& resources);

}  // namespace tine::detail
