#pragma once

#include <chrono>
#include <filesystem>
#include <string_view>

#include "tine/detail/cluster_services.hpp"
#include "tine/time.hpp"

namespace tine::detail {

struct ZooKeeperSettings {
  /// How long the server waits for a silent process before it takes it for dead.
  Duration session_timeout = std::chrono::seconds(10);
  /// Holds USER:PASSWORD, without which nobody may read or write the job's nodes. Empty for none.
  std::filesystem::path credentials_file;
  /// For a session that only reads, and so does not create PATH.
  bool read_only = false;
};

/// The most bytes in a value, or in what a member says of itself.
inline constexpr std::size_t kMaxRegistryBytes = 1'000'000;

/// `address` is zk://HOST:PORT[,HOST:PORT]/PATH. Throws Error if it or the settings are wrong. The
/// factory connects and creates PATH. It throws Retry if no server answers within a few seconds,
/// and Error if the credentials do not open PATH.
RegistryFactory zookeeper_registry(std::string_view address, ZooKeeperSettings settings);

}  // namespace tine::detail
