#include "addresses.hpp"

#include <fmt/format.h>

#include <cctype>
#include <set>

#include <fstream>
#include "tine/detail/file.hpp"
#include "tine/detail/installation.hpp"
#include "tine/detail/kafka.hpp"
#include "tine/detail/kafka_erasure.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/postgres.hpp"
#include "tine/detail/registry_client.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/shard.hpp"
#include "tine/detail/zookeeper.hpp"

namespace tine::detail {
namespace {

namespace fs = std::filesystem;

/// Empty if there is none.
std::string scheme_of(const std::string& address) {
  const std::size_t colon = address.find(':');
  return colon == std::string::npos ? "" : address.substr(0, colon);
}

/// For the address of that name.
Connectors built_in(const Flags& flags, const std::string& name) {
  const KafkaSettings kafka = kafka_settings(flags, name);
  const bool clustered = flags.cluster.has_value();
  Connectors all;
  all.sources["file"] = [](const auto& address, const auto& options) {
    return make_file_source(local_path(address), options);
  };
  all.sources["s3"] = [](const auto& address, const auto& options) {
    return make_copied_source(locate(address), options);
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
  // It may hold a password.
  if (scheme_of(address).empty() && address.find('=') != std::string::npos)
    return "the address has no scheme; write file:PATH, kafka://HOST:PORT/TOPIC or "
           "postgresql://USER@HOST/DATABASE?table=NAME";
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
  if (flags.cluster && !is_s3(flags.cluster->snapshots))
    claim(local_path(flags.cluster->snapshots), "--snapshots");
  if (const auto folder = flags.engine.savepoints.local()) claim(*folder, "--savepoints");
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

template <class T>
void check_names(std::string_view flag, const ByName<T>& given, const Flags& flags,
                 const std::set<std::string>& others = {}) {
  std::set<std::string> names = others;
  for (const auto* addresses : {&flags.sources, &flags.sinks}) {
    for (const auto& [name, address] : *addresses) names.insert(name);
  }
  for (const auto& [name, value] : given) {
    if (name.empty() || names.contains(name)) continue;
    throw Error(fmt::format("{}: no address is called \"{}\"; the names are {}", flag, name,
                            fmt::join(names, ", ")));
  }
}

/// By source and sink. Those with one URL and one file share a client, and so its cache.
std::map<std::string, std::shared_ptr<SchemaRegistry>> registries_of(const Flags& flags) {
  check_names("--schema-registry", flags.registries, flags);
  check_names("--registry-properties", flags.registry_properties, flags);
  std::map<std::pair<std::string, fs::path>, std::shared_ptr<SchemaRegistry>> clients;
  std::map<std::string, std::shared_ptr<SchemaRegistry>> by_name;
  for (const auto* addresses : {&flags.sources, &flags.sinks}) {
    for (const auto& entry : *addresses) {
      const std::string& name = entry.first;
      const auto url = flags.registries.of(name);
      if (!url) continue;
      // One registry's credentials are never sent to another.
      const bool has_own =
          flags.registry_properties.contains(name) || url == flags.registries.of("");
      const fs::path file = has_own ? flags.registry_properties.of(name).value_or("") : "";
      auto& client = clients[{*url, file}];
      if (!client)
        client = for_flag("--schema-registry", [&] { return registry_client(*url, file); });
      by_name[name] = client;
    }
  }
  for (const auto& [name, file] : flags.registry_properties) {
    if (flags.registries.of(name)) continue;
    throw Error(fmt::format("--registry-properties needs --schema-registry {}URL",
                            name.empty() ? "" : name + "="));
  }
  return by_name;
}

std::string hash_of_executable() {
  std::ifstream file(own_executable(), std::ios::binary);
  std::string block(std::size_t{1} << 20, '\0');
  std::string hash;
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    hash = std::to_string(stable_hash(hash + block));
  return hash;
}

}  // namespace

KafkaSettings kafka_settings(const Flags& flags, const std::string& name) {
  return {flags.kafka_properties.of(name).value_or("")};
}

void connect_formats(const Plan& plan, const Flags& flags, const EngineOptions& options,
                     bool only_checks) {
  const auto registry_of = [&](const std::string& name) {
    return options.registries.contains(name) ? options.registries.at(name) : nullptr;
  };
  for (const PlanSource& source : plan.sources) {
    SourceOptions wanted;
    if (source.configure) source.configure(wanted);
    if (wanted.avro_files == AvroFiles::refused) continue;
    const std::string& address = flags.sources.at(source.name);
    if (scheme_of(address) == "file" || is_s3(address)) continue;
    for_flag("--source " + source.name, [&] {
      const auto registry = registry_of(source.name);
      if (!registry && wanted.avro_files == AvroFiles::required)
        throw Error("Avro records need --schema-registry URL");
      try {
        if (registry && only_checks) registry->subjects();
      } catch (const Retry& away) {
        throw Error(away.what());
      }
    });
  }
  for (const PlanSink& sink : plan.sinks) {
    if (sink.factory) continue;
    const std::string& address = flags.sinks.at(sink.name);
    const bool is_kafka = scheme_of(address) == "kafka";
    const std::shared_ptr<Sink> made =
        is_kafka ? options.sinks.at(sink.name)({.name = sink.name}) : nullptr;
    const auto takes_topic = [made](const std::string& topic) {
      try {
        made->check_topic(topic);
        return true;
      } catch (const Error&) {
        return false;
      }
    };
    const bool takes_bytes =
        is_kafka || !built_in(flags, sink.name).sinks.contains(scheme_of(address));
    for_flag("--sink " + sink.name, [&] {
      sink.connect({registry_of(sink.name), takes_bytes,
                    is_kafka ? kafka_sink_topic(address) : sink.name, takes_topic, only_checks,
                    takes_bytes || (address.starts_with("postgres") && postgres_upserts(address))});
    });
  }
}

EngineOptions bind_addresses(const Flags& flags, const Connectors& own) {
  check_names("--kafka-properties", flags.kafka_properties, flags, {kDeadLetters, kDeltaLog});
  for (const auto& [name, file] : flags.kafka_properties) check_kafka_settings({file});
  EngineOptions options = flags.engine;
  options.registries = registries_of(flags);
  for (const auto& [name, address] : flags.sources) {
    options.sources[name] =
        factory("--source", name, address, own.sources, built_in(flags, name).sources);
  }
  for (const auto& [name, address] : flags.sinks) {
    options.sinks[name] = factory("--sink", name, address, own.sinks, built_in(flags, name).sinks);
    if (address.starts_with("postgres") && !own.sinks.contains(scheme_of(address)) &&
        postgres_upserts(address)) {
      options.upserting_sinks.insert(name);
    }
  }
  if (!flags.dead_letters.empty()) {
    options.dead_letters = factory("--on-error", kDeadLetters, flags.dead_letters, own.sinks,
                                   built_in(flags, kDeadLetters).sinks);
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
                          {"--on-error address", {{"dead-letter", flags.dead_letters}}},
                          {"executable", {{"hash", hash_of_executable()}}}};
  // Each start of a version at a node is a build, whatever has changed.
  if (const char* const run = std::getenv("TINE_SUBMITTED_RUN"))
    options.shared_flags["version at the node"] = {{"run", run}};
  options.registry = for_flag("--cluster", [&] {
    return zookeeper_registry(cluster.address,
                              {cluster.session_timeout, cluster.credentials, read_only});
  });
  options.path = cluster_path(cluster.address);
  options.log = for_flag("--delta-log",
                         [&] { return kafka_log(cluster.log, kafka_settings(flags, kDeltaLog)); });
  options.erase_log = [log = cluster.log, kafka = kafka_settings(flags, kDeltaLog)](auto& uuid) {
    erase_kafka_log(log, kafka, uuid);
  };
  options.snapshots = for_flag("--snapshots", [&] { return locate(cluster.snapshots); });
  return options;
}

}  // namespace tine::detail
