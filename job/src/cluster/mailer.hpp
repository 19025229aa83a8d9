#pragma once

#include <map>

#include "peer_message.hpp"
#include "tine/detail/cluster_services.hpp"

namespace tine::detail {

/// Delivers messages in the background, in order, on a connection and thread for each address. One
/// that cannot be delivered for some seconds is lost. For one thread.
class Mailer {
 public:
  Mailer(Network& network, std::string job);
  /// Tries once more to deliver what is waiting.
  ~Mailer();

  void send(const std::string& address, PeerMessage message);

 private:
  class Link;

  Network& network_;
  std::string job_;
  std::map<std::string, std::unique_ptr<Link>> links_;
};

}  // namespace tine::detail
