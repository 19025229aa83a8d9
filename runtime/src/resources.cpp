#include "resources.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "tine/detail/engine_options.hpp"

namespace tine::detail {
namespace {

struct CgroupMount {
  /// The cgroup that is seen at `point`.
  std::filesystem::path top;
  std::filesystem::path point;
  bool is_v2 = false;
  /// For v1, these name its controllers.
  std::string options;
};

/// mountinfo writes a space or a backslash as a backslash and three octal digits.
std::string without_octal_escapes(std::string path) {
  for (auto at = path.find('\\'); at != std::string::npos; at = path.find('\\', at + 1)) {
    path.replace(at, 4, 1, static_cast<char>(std::strtol(path.substr(at + 1, 3).c_str(), {}, 8)));
  }
  return path;
}

std::vector<CgroupMount> cgroup_mounts(const std::filesystem::path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream in(root / "proc/self/mountinfo");
  for (std::string line; std::getline(in, line);) {
    // ID PARENT DEVICE TOP POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS
    std::istringstream words(line);
    std::string word, top, point, type;
    words >> word >> word >> word >> top >> point;
    while (words >> word && word != "-") continue;
    if (!(words >> type) || (type != "cgroup" && type != "cgroup2")) continue;
    mounts.push_back({without_octal_escapes(top),
                      root / std::filesystem::path(without_octal_escapes(point)).relative_path(),
                      type == "cgroup2", line.substr(line.rfind(' ') + 1)});
  }
  return mounts;
}

/// `controllers` is empty for v2.
bool is_mount_of(const CgroupMount& mount, const std::string& controllers) {
  if (mount.is_v2) return controllers.empty();
  return ("," + mount.options + ",").find("," + controllers + ",") != std::string::npos;
}

/// No limit is written as "max" or as -1.
std::optional<std::uint64_t> next_limit(std::istream&& in) {
  std::int64_t number = 0;
  if (in >> number && number > 0) return number;
  return std::nullopt;
}

void apply_quota(std::optional<std::uint64_t> quota, std::optional<std::uint64_t> period,
                 Resources& limits) {
  if (quota && period) limits.cores = std::min(limits.cores, (*quota + *period - 1) / *period);
}

void apply_memory(std::optional<std::uint64_t> bytes, Resources& limits) {
  if (bytes) limits.memory_bytes = std::min(limits.memory_bytes, *bytes);
}

void apply_cgroup(const std::filesystem::path& directory, Resources& limits) {
  const auto limit_in = [&](const char* file) {
    return next_limit(std::ifstream(directory / file));
  };
  std::string quota, period;
  std::ifstream(directory / "cpu.max") >> quota >> period;
  apply_quota(next_limit(std::istringstream(quota)), next_limit(std::istringstream(period)),
              limits);
  apply_quota(limit_in("cpu.cfs_quota_us"), limit_in("cpu.cfs_period_us"), limits);
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    apply_memory(limit_in(file), limits);
  }
  // v1 tells even of the parents that a container cannot see.
  std::ifstream statistics(directory / "memory.stat");
  for (std::string name, value; statistics >> name >> value;) {
    if (name == "hierarchical_memory_limit") {
      apply_memory(next_limit(std::istringstream(value)), limits);
    }
  }
}

std::uint64_t allowed_cores() {
  // One set holds 1,024, and the call fails on a machine with more.
  std::array<cpu_set_t, 8> allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof allowed, allowed.data());
}

}  // namespace

Resources cgroup_limits(const std::filesystem::path& root) {
  Resources limits;
  const std::vector<CgroupMount> mounts = cgroup_mounts(root);
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string id, controllers, own;
       std::getline(in, id, ':') && std::getline(in, controllers, ':') && std::getline(in, own);) {
    for (const CgroupMount& mount : mounts) {
      const auto below = std::filesystem::path(own).lexically_relative(mount.top);
      if (!is_mount_of(mount, controllers) || below.empty() || *below.begin() == "..") continue;
      std::filesystem::path directory = mount.point;
      apply_cgroup(directory, limits);
      for (const auto& name : below) apply_cgroup(directory /= name, limits);
    }
  }
  return limits;
}

Resources available_resources() {
  Resources resources = cgroup_limits();
  resources.cores = std::min(resources.cores, allowed_cores());
  return resources;
}

std::size_t default_threads(const Resources& resources) {
  return std::clamp<std::uint64_t>(resources.cores, 1, kMaxThreads);
}

// The last third is for what the budget does not cover. A higher limit does not raise the default,
// because other processes may share it, as the jobs of a node do.
std::size_t default_memory(const Resources& resources) {
  const std::uint64_t whole_mebibytes = resources.memory_bytes / 3 * 2 >> 20 << 20;
  return std::clamp<std::uint64_t>(whole_mebibytes, kMinimumMemory, EngineOptions().memory);
}

}  // namespace tine::detail
