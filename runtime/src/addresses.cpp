#include "addresses.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include "tine/detail/file.hpp"
#include "tine/detail/kafka.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/postgres.hpp"
#include "tine/detail/zookeeper.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

/// Empty if there is none.
std::string scheme_of(const std::string& address) {
  const std::size_t colon = address.find(':');
  return colon == std::string::npos ? "" : address.substr(0, colon);
}

Connectors built_in(const KafkaSettings& kafka, bool clustered) {
  Connectors all;
  all.sources["file"] = [](const auto& address, const auto& options) {
    return make_file_source(local_path(address), options);
  };
  all.sources["kafka"] = [kafka](const auto& address, const auto& options) {
    return make_kafka_source(address, options, kafka);
  };
  all.sinks["file"] = [clustered](const auto& address, const auto& options) {
    return make_file_sink(local_path(address), options, clustered);
  };
  all.sinks["stdout"] = [](const auto& address, const auto& options) {
    if (address != "stdout:") throw Error("nothing may follow stdout:");
    return make_stdout_sink(options);
  };
  all.sinks["kafka"] = [kafka](const auto& address, const auto& options) {
    return make_kafka_sink(address, options, kafka);
  };
  all.sinks["postgresql"] =
      all.sinks["postgres"] = [clustered](const auto& address, const auto& options) {
        return make_postgres_sink(address, options, clustered);
      };
  return all;
}

std::string unknown_scheme(const std::string& address, const auto& own, const auto& standard) {
  if (address == "stdout" || address == "-") {
    return standard.contains("stdout")
               ? "did you mean stdout:, with its colon?"
               : "a source must be readable again after a failure; save it and give file:PATH";
  }
  if (scheme_of(address).empty()) return fmt::format("did you mean file:{}?", address);
  const auto after_colon = static_cast<unsigned char>(address[scheme_of(address).size() + 1]);
  if (std::isdigit(after_colon) != 0)
    return "the address has no scheme; write kafka://HOST:PORT/TOPIC";
  std::set<std::string> schemes;
  for (const auto& [scheme, make] : own) schemes.insert(scheme + ":");
  for (const auto& [scheme, make] : standard) schemes.insert(scheme + ":");
  return fmt::format("the address starts with \"{}:\", but must start with one of {}",
                     scheme_of(address), fmt::join(schemes, " "));
}

/// `flag` and `name` say whose address it is.
template <class Made, class Options>
std::function<std::unique_ptr<Made>(const Options&)> factory(
    std::string_view flag, const std::string& name, const std::string& address,
    const Connectors::Schemes<Made, Options>& own,
    const Connectors::Schemes<Made, Options>& standard) {
  try {
    const std::string scheme = scheme_of(address);
    const bool is_own = own.contains(scheme);
    if (!is_own && !standard.contains(scheme)) throw Error(unknown_scheme(address, own, standard));
    const auto& make = (is_own ? own : standard).at(scheme);
    // A built-in connector checks its address when it is made, and does no more until it is used.
    if (!is_own) make(address, {.name = name});
    return [make, address](const Options& options) { return make(address, options); };
  } catch (const Error& error) {
    throw Error(fmt::format("{} {}: {}", flag, name, error.what()));
  }
}

/// Two writers would undo each other's work, and a job that read its own files would never end.
void check_files_are_apart(const Flags& flags) {
  std::map<fs::path, std::string> users;
  for (const auto& [name, address] : flags.sources) {
    if (scheme_of(address) != "file") continue;
    users[fs::canonical(local_path(address))] = "the input of source " + name;
  }
  const auto claim = [&](const fs::path& written, const std::string& writer) {
    const fs::path path = fs::weakly_canonical(fs::absolute(written));
    for (const auto& [place, user] : users) {
      if (!is_input_of(place, path)) continue;
      throw Error(fmt::format("{} would write {}, which is {}{}; give it another path", writer,
                              written.string(), place == path ? "" : "in ", user));
    }
    users[path] = "the output of " + writer;
  };
  for (const auto& [name, address] : flags.sinks) {
    if (scheme_of(address) == "file") claim(local_path(address), "--sink " + name);
  }
  if (scheme_of(flags.dead_letters) == "file") claim(local_path(flags.dead_letters), "--on-error");
  if (!flags.engine.data.empty()) claim(flags.engine.data, "--data");
  if (flags.cluster) claim(local_path(flags.cluster->snapshots), "--snapshots");
}

template <class Make>
auto for_flag(std::string_view flag, Make make) {
  try {
    return make();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", flag, error.what()));
  }
}

/// Of a valid zk://HOSTS/PATH.
std::string cluster_path(const std::string& address) {
  const std::size_t start = address.find('/', address.find("//") + 2);
  return address.substr(start, address.find_last_not_of('/') + 1 - start);
}

}  // namespace

EngineOptions bind_addresses(const Flags& flags, const Connectors& own) {
  check_kafka_settings({flags.kafka_properties});
  const Connectors standard = built_in({flags.kafka_properties}, flags.cluster.has_value());
  EngineOptions options = flags.engine;
  for (const auto& [name, address] : flags.sources) {
    options.sources[name] = factory("--source", name, address, own.sources, standard.sources);
  }
  for (const auto& [name, address] : flags.sinks) {
    options.sinks[name] = factory("--sink", name, address, own.sinks, standard.sinks);
  }
  if (!flags.dead_letters.empty()) {
    options.dead_letters =
        factory("--on-error", "dead-letter", flags.dead_letters, own.sinks, standard.sinks);
  }
  if (!own.sources.contains("file") && !own.sinks.contains("file")) check_files_are_apart(flags);
  return options;
}

ClusterOptions bind_cluster(const Flags& flags, bool read_only) {
  const ClusterFlags& cluster = flags.cluster.value();
  ClusterOptions options{.workers = cluster.workers};
  options.shared_flags = {{"--param", flags.params},
                          {"--source", flags.sources},
                          {"--sink", flags.sinks},
                          {"--on-error address", {{"dead-letter", flags.dead_letters}}}};
  options.registry = for_flag("--cluster", [&] {
    return zookeeper_registry(cluster.address,
                              {cluster.session_timeout, cluster.credentials, read_only});
  });
  options.path = cluster_path(cluster.address);
  options.log =
      for_flag("--delta-log", [&] { return kafka_log(cluster.log, {flags.kafka_properties}); });
  options.snapshots = for_flag("--snapshots", [&] { return local_path(cluster.snapshots); });
  return options;
}

}  // namespace tine::detail
