#pragma once

#include <atomic>

#include "tine/node/node_options.hpp"

namespace tine::node {

/// Writes whichever of the tokens and the ZooKeeper password `options` does not name, for their
/// owner alone, and names them.
void provide_secrets(NodeOptions& options);

/// The ZooKeeper and the broker of `tine node --dev`. Their data is kept in the node's directory.
class DevServers {
 public:
  explicit DevServers(std::filesystem::path data);
  DevServers(const DevServers&) = delete;
  ~DevServers();

  /// Fills in the cluster's flags. Returns false if `stopping` came first.
  bool start(NodeOptions& options, const std::atomic<bool>& stopping);

 private:
  std::filesystem::path data_;
};

}  // namespace tine::node
