#pragma once

#include <condition_variable>
#include <thread>

#include "membership.hpp"

namespace tine::detail {

/// Keeps a copy of every slot's state on this process's disk, a little behind the ledger, so that a
/// takeover reads only the end of the delta log. It has the node's directory until it is destroyed.
class Standby {
 public:
  Standby(Node& node, const Membership& membership, ClusterRecord record);
  ~Standby();

  void follow(ClusterRecord record);

 private:
  class Copy;

  void run(const std::stop_token& stop);

  Node& node_;
  const Membership& membership_;
  std::mutex mutex_;
  std::condition_variable_any pause_;
  ClusterRecord record_;
  std::jthread thread_;
};

/// Moves a standby's copy of the slot into the node's directory, if that is then further on.
void adopt_copy(Node& node, const Membership& membership, const ClusterRecord& record,
                WorkerId slot);
/// For a worker, which has no use for any.
void delete_copies(const Node& node);

}  // namespace tine::detail
