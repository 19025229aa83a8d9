#pragma once

#include "kept_views.hpp"
#include "tine/detail/cluster_node.hpp"
#include "tine/detail/worker_directory.hpp"

namespace tine::detail {

class Membership;

/// What a process keeps from one session with the registry to the next.
class Node {
 public:
  Node(std::shared_ptr<const Plan> built, EngineOptions given, ClusterOptions services)
      : plan(std::move(built)),
        options(std::move(given)),
        cluster(std::move(services)),
        directory(options.data) {}

  /// Null between sessions. Safe on any thread.
  std::shared_ptr<Membership> membership() const {
    const std::lock_guard lock(mutex_);
    return membership_.lock();
  }
  void set_membership(const std::shared_ptr<Membership>& membership) {
    const std::lock_guard lock(mutex_);
    membership_ = membership;
  }

  const std::shared_ptr<const Plan> plan;
  const EngineOptions options;
  const ClusterOptions cluster;
  WorkerDirectory directory;
  KeptViews views;
  /// Its view is a ClusterView.
  LatestCommit latest;
  bool has_joined = false;
  std::atomic<bool> stopping = false;
  std::atomic<std::int64_t> lag = 0;

 private:
  mutable std::mutex mutex_;
  std::weak_ptr<Membership> membership_;
};

}  // namespace tine::detail
