#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include "records.hpp"
#include "tine/detail/cluster_services.hpp"

namespace tine::node {

/// The table of jobs and the list of nodes, in ZooKeeper. The oldest node is the leader. Safe on
/// any thread. A call throws Retry while ZooKeeper is away.
class Roster {
 public:
  explicit Roster(detail::RegistryFactory open);

  /// The cluster's id, or empty if no node has founded it.
  std::string cluster();
  /// Does nothing if another node was quicker.
  void found(const std::string& cluster);

  /// Lists this node, in a new session if the last one is over. For one thread.
  void announce(const NodeStatus& status);
  void leave();

  std::shared_ptr<const Overview> read();
  /// From the latest `read`, with no wait.
  std::shared_ptr<const Overview> latest() const;

  /// Writes the table that `edit` leaves, unless that is unchanged or another write came first.
  /// Returns false only in the last case. `edit` sees the revision that will be written.
  bool try_change(Overview seen, const std::function<void(Overview&)>& edit);
  void change(const std::function<void(Overview&)>& edit);

  /// Returns early once something may have changed. For one thread.
  void pause(Duration most);
  void wake();

 private:
  std::shared_ptr<detail::Registry> session() const;

  const detail::RegistryFactory open_;
  mutable std::mutex mutex_;
  std::condition_variable woken_;
  bool has_news_ = false;
  std::string announced_;
  std::shared_ptr<const Overview> latest_ = std::make_shared<Overview>();
  std::shared_ptr<detail::Registry> session_;
};

}  // namespace tine::node
