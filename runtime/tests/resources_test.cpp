#include "resources.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>

#include "flags.hpp"
#include "scratch.hpp"

namespace tine::detail {
namespace {

constexpr std::uint64_t kMebibyte = 1 << 20;

/// The kernel's files, as a process in some cgroup sees them.
class Cgroups : public testing::Test {
 protected:
  void put(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }

  void under_v2(const std::string& own) {
    put("proc/self/cgroup", "0::" + own);
    put("proc/self/mountinfo",
        "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
        "31 24 0:27 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate");
  }

  /// The default threads, and the default memory in MiB.
  std::pair<int, int> defaults() const {
    Resources limits = cgroup_limits(root.path());
    limits.cores = std::min<std::uint64_t>(limits.cores, 64);
    return {default_threads(limits), default_memory(limits) / kMebibyte};
  }

  test::Scratch root;
};

TEST_F(Cgroups, AServiceFollowsTheTightestOfItsOwnAndItsParents) {
  const std::string own = "/system.slice/system-tine.slice/tine@a:b.service";
  const std::string slice = "sys/fs/cgroup/system.slice/";
  const std::string service = "sys/fs/cgroup" + own + "/";
  under_v2(own);
  put(slice + "cpu.max", "max 100000");
  put(slice + "memory.max", "max");
  put(slice + "other.service/cpu.max", "100000 100000");
  EXPECT_EQ(defaults(), std::pair(64, 1024));

  put(service + "cpu.max", "250000 100000");
  put(service + "memory.max", std::to_string(1536 * kMebibyte));
  put(service + "memory.high", "max");
  EXPECT_EQ(defaults(), std::pair(3, 1024));

  put(slice + "cpu.max", "20000 10000");
  put(slice + "memory.max", std::to_string(900 * kMebibyte));
  EXPECT_EQ(defaults(), std::pair(2, 600));

  put(service + "memory.high", std::to_string(300 * kMebibyte));
  EXPECT_EQ(defaults(), std::pair(2, 200));
}

TEST_F(Cgroups, AContainerSeesItsOwnAtTheTop) {
  under_v2("/");
  put("sys/fs/cgroup/cpu.max", "50000 100000");
  for (const auto& [limit, budget] : {std::pair(512, 341), {32, 64}, {65536, 1024}}) {
    put("sys/fs/cgroup/memory.max", std::to_string(limit * kMebibyte));
    EXPECT_EQ(defaults(), std::pair(1, budget));
  }
  // A process that has been moved out of its namespace's cgroup.
  under_v2("/../elsewhere");
  EXPECT_EQ(defaults(), std::pair(64, 1024));
}

TEST_F(Cgroups, V1HasAHierarchyForEachController) {
  put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/pod/job\n3:memory:/a\\x2db/job\n0::/");
  put("proc/self/mountinfo",
      "37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
      "38 36 0:34 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "39 36 0:35 /a\\134x2db /my\\040memory rw master:3 - cgroup cgroup rw,memory\n"
      "40 36 0:36 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  const std::string cpu = "sys/fs/cgroup/cpu,cpuacct/";
  for (const std::string group : {"", "other/", "pod/", "pod/job/"}) {
    put(cpu + group + "cpu.cfs_period_us", "100000");
    put(cpu + group + "cpu.cfs_quota_us", group == "other/" ? "100000" : "-1");
  }
  put("my memory/job/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(defaults(), std::pair(64, 1024));

  put(cpu + "pod/cpu.cfs_quota_us", "400000");
  put("my memory/job/memory.limit_in_bytes", std::to_string(768 * kMebibyte));
  EXPECT_EQ(defaults(), std::pair(4, 512));

  put("my memory/job/memory.stat", "cache 4096\nhierarchical_memory_limit 402653184\nrss 1");
  EXPECT_EQ(defaults(), std::pair(4, 256));
}

TEST_F(Cgroups, WhatCannotBeReadIsNoLimit) {
  EXPECT_EQ(defaults(), std::pair(64, 1024));
  under_v2("/");
  put("sys/fs/cgroup/cpu.max", "100000 0");
  put("sys/fs/cgroup/memory.max", "");
  EXPECT_EQ(defaults(), std::pair(64, 1024));
}

TEST(DefaultThreads, AreNoMoreThanTheCoresOfACpuset) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(read_flags({}).engine.threads, 1U);
    EXPECT_EQ(read_flags({"--threads", "3"}).engine.threads, 3U);
  }).join();
}

}  // namespace
}  // namespace tine::detail
