#pragma once

#include "tine/detail/cluster_node.hpp"
#include "tine/detail/kept_views.hpp"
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
        directory(options.data) {
    set_active(!options.inactive);
  }

  /// Null between sessions. Safe on any thread.
  std::shared_ptr<Membership> membership() const {
    const std::lock_guard lock(mutex_);
    return membership_.lock();
  }
  void set_membership(const std::shared_ptr<Membership>& membership) {
    const std::lock_guard lock(mutex_);
    membership_ = membership;
  }

  /// As in Candidate. Both are safe on any thread.
  std::uint64_t inactive() const { return inactive_; }
  std::uint64_t set_active(bool active) {
    const std::lock_guard lock(mutex_);
    if (active != (inactive_ == 0)) inactive_ = active ? 0 : ++deactivations_;
    return inactive_;
  }

  const std::shared_ptr<const Plan> plan;
  const EngineOptions options;
  const ClusterOptions cluster;
  WorkerDirectory directory;
  KeptViews views;
  /// Its view is a ClusterView.
  LatestCommit latest;
  bool has_joined = false;
  /// As in Candidate.
  bool has_served = false;
  std::optional<MemberId> first_id;
  std::atomic<bool> is_in_force = false;
  /// It has had a slot, or a copy of every slot.
  std::atomic<bool> has_state = false;
  std::atomic<bool> stopping = false;
  std::atomic<std::int64_t> lag = 0;
  /// The ledger says that some process is inactive.
  std::atomic<bool> paused = false;
  std::atomic<bool> coordinates = false;

 private:
  mutable std::mutex mutex_;
  std::weak_ptr<Membership> membership_;
  std::atomic<std::uint64_t> inactive_ = 0;
  std::uint64_t deactivations_ = 0;
};

}  // namespace tine::detail
