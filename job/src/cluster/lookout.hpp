#pragma once

#include <list>

#include "membership.hpp"

namespace tine::detail {

/// What Peer::read answers with the member's id.
inline constexpr std::string_view kIdentityRequest = "who";

/// Takes dead processes off the list of members before their sessions time out. A process is taken
/// for dead if its port, having answered, refuses a connection, or if a later member answers there.
/// A mistake costs only time: the epoch fences the process, and it joins anew.
class Lookout {
 public:
  Lookout(Network& network, Membership& membership);
  ~Lookout();

  /// The oldest member watches all others, and the others watch those who would coordinate next.
  void watch(const std::vector<Candidate>& members);

 private:
  class Watch;

  Network& network_;
  Membership& membership_;
  std::list<Watch> watches_;
};

}  // namespace tine::detail
