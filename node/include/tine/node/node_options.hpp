#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/tls.hpp"
#include "tine/time.hpp"

namespace tine::node {

/// The flags of `tine node`. Paths are absolute.
struct NodeOptions {
  bool dev = false;
  std::filesystem::path data;
  std::optional<detail::Endpoint> listen;
  std::optional<detail::Endpoint> advertise;
  std::optional<detail::Endpoint> http;
  std::uint32_t max_processes = 16;

  std::string cluster;
  std::string log;
  /// --snapshots: a path, or s3://BUCKET/PREFIX.
  std::string shared;
  Duration session_timeout = std::chrono::seconds(10);
  Duration move_after = std::chrono::seconds(10);

  std::filesystem::path token_file;
  std::filesystem::path read_token_file;
  std::filesystem::path cluster_credentials;
  std::filesystem::path kafka_properties;
  detail::TlsFiles tls;
  bool insecure = false;
};

/// Runs until SIGTERM or SIGINT, and then ends the process. Throws if it cannot start.
[[noreturn]] void run_node(NodeOptions options);

}  // namespace tine::node
