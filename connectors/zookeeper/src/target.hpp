#pragma once

#include <string>

#include "tine/detail/zookeeper.hpp"

namespace tine::detail::zookeeper {

/// Where a job's nodes are, and how to get at them.
struct Target {
  std::string servers;
  std::string path;
  Duration session_timeout;
  /// USER:PASSWORD, or empty.
  std::string credentials;
  bool read_only = false;
};

/// Throws Error for a wrong address or setting. No message repeats a password.
Target read_target(std::string_view address, const ZooKeeperSettings& settings);

}  // namespace tine::detail::zookeeper
