#pragma once

#include <condition_variable>
#include <thread>

#include "membership.hpp"

namespace tine::detail {

/// Keeps copies of slots on this process's disk, a little behind the ledger, so that taking one
/// over reads only the end of the delta log. It says in the list of members when it has them.
class Standby {
 public:
  /// On the standby's thread.
  using OnDamage = std::function<void(SnapshotDamaged)>;

  /// With a `next_slot` it copies that slot of the next layout. Otherwise it copies every slot, and
  /// has the node's directory until it is destroyed.
  Standby(Node& node, Membership& membership, ClusterRecord record, OnDamage on_damage,
          std::optional<WorkerId> next_slot = std::nullopt);
  ~Standby();

  void follow(ClusterRecord record);

 private:
  class Copies;

  void run(const std::stop_token& stop);
  /// Of the layout that its copies are fit for, or null.
  void announce(const Layout* layout);

  Node& node_;
  Membership& membership_;
  const OnDamage on_damage_;
  const std::optional<WorkerId> next_slot_;
  std::mutex mutex_;
  std::condition_variable_any pause_;
  ClusterRecord record_;
  std::jthread thread_;
};

}  // namespace tine::detail
