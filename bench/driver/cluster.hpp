#pragma once

#include <fmt/core.h>

#include "workloads.hpp"
#include "zookeeper_testing.hpp"

namespace tine::bench {

/// What the processes of one job share.
class Cluster {
 public:
  Cluster(const test::PrivateZooKeeper& zookeeper, int workers,
          std::chrono::seconds session_timeout = std::chrono::seconds(10))
      : flags_{"--cluster=zk://" + zookeeper.address() + test::unique_zookeeper_path(),
               "--delta-log=kafka://" + test::shared_broker(),
               "--snapshots=file:" + snapshots_.path().string(),
               fmt::format("--workers={}", workers),
               fmt::format("--session-timeout={}s", session_timeout.count())} {}

  Words command(const Job& job, Words flags) const {
    flags.insert(flags.end(), flags_.begin(), flags_.end());
    return job.command(flags);
  }

 private:
  test::Scratch snapshots_;
  Words flags_;
};

}  // namespace tine::bench
