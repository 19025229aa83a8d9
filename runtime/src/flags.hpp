#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tine/detail/endpoint.hpp"
#include "tine/detail/engine_options.hpp"
#include "tine/detail/tls.hpp"

namespace tine::detail {

/// --cluster, and the flags that go with it.
struct ClusterFlags {
  std::string address;
  std::string log;
  std::string snapshots;
  std::uint32_t workers = 1;
  Duration session_timeout = std::chrono::seconds(10);
  std::filesystem::path credentials;
  /// Always set once the flags are parsed.
  std::optional<Endpoint> peer_listen;
  std::optional<Endpoint> advertise;
};

/// What `JOB run` was told, by its command line and its config file.
struct Flags {
  /// All but the factories, which are made from the addresses.
  EngineOptions engine;
  std::map<std::string, std::string> sources;
  std::map<std::string, std::string> sinks;
  std::string dead_letters;
  std::map<std::string, std::string> params;
  std::optional<Endpoint> listen;
  std::optional<Endpoint> http;
  std::optional<Endpoint> probes;
  ByName<std::filesystem::path> kafka_properties;
  ByName<std::string> registries;
  ByName<std::filesystem::path> registry_properties;
  TlsFiles tls;
  std::filesystem::path token_file;
  std::filesystem::path read_token_file;
  bool insecure = false;
  bool json_logs = false;
  bool version = false;
  std::optional<ClusterFlags> cluster;
};

/// `arguments` are those after the verb. The command line wins over the config file.
Flags read_flags(const std::vector<std::string>& arguments);

/// The same, but throws unless they are enough to run the job, and fit together.
Flags parse_flags(const std::vector<std::string>& arguments);

/// The --param values in a command that may be incomplete or wrong.
std::map<std::string, std::string> params_among(const std::vector<std::string>& words);

/// A line or two on each flag.
std::string flags_help();

}  // namespace tine::detail
