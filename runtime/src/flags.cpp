#include "flags.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <boost/uuid/string_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <set>

#include "config_file.hpp"
#include "resources.hpp"
#include "tine/detail/flag_words.hpp"
#include "tine/detail/local_path.hpp"
#include "tine/detail/quantity.hpp"
#include "tine/detail/s3.hpp"
#include "tine/detail/shard.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

/// Splits KIND:DETAIL, and puts the kind in lower case.
std::pair<std::string, std::string> kind_and_detail(const std::string& text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  return {CLI::detail::to_lower(text.substr(0, colon)),
          text.substr(std::min(colon + 1, text.size()))};
}

Start parse_start(const std::string& text) {
  const auto [kind, detail] = kind_and_detail(text);
  if (kind == "earliest" && detail.empty()) return {Start::Kind::earliest};
  if (kind == "latest" && detail.empty()) return {Start::Kind::latest};
  if (kind == "time") return {.kind = Start::Kind::time, .time = parse_time(detail)};
  if (kind == "group" && !detail.empty()) return {.kind = Start::Kind::group, .group = detail};
  throw Error(fmt::format("\"{}\" is not earliest, latest, time:TIMESTAMP or group:GROUP", text));
}

void parse_on_error(const std::string& text, Flags& flags) {
  const auto [kind, address] = kind_and_detail(text);
  if (kind == "dead-letter" && !address.empty()) {
    flags.engine.on_error = OnError::dead_letter;
  } else if ((kind == "stop" || kind == "skip") && address.empty()) {
    flags.engine.on_error = kind == "stop" ? OnError::stop : OnError::skip;
  } else {
    throw Error("expected stop, skip or dead-letter:ADDRESS, such as dead-letter:file:bad.jsonl");
  }
  flags.dead_letters = address;
}

bool parse_yes_or_no(const std::string& text) {
  const std::string word = CLI::detail::to_lower(text);
  if (word == "yes" || word == "true") return true;
  if (word == "no" || word == "false") return false;
  throw Error(fmt::format("\"{}\" is not yes or no", text));
}

std::string parse_uuid(const std::string& text) try {
  return to_string(boost::uuids::string_generator()(text));
} catch (const std::runtime_error&) {
  throw Error(fmt::format("\"{}\" is not a UUID; `check` prints one to use", text));
}

std::size_t parse_memory(const std::string& text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes < kMinimumMemory) {
    throw Error(fmt::format("{} is too little; give at least {}M", text, kMinimumMemory >> 20));
  }
  return bytes;
}

/// Sets `flags` from one origin, the command line or a config file, which may set a thing once.
class FlagParser {
 public:
  explicit FlagParser(Flags& flags) {
    app_.set_help_flag();
    app_.allow_extras();
    add_job_flags(flags);
    add_change_flags(flags.engine);
    add_resource_flags(flags.engine);
    add_bad_input_flags(flags);
    add_security_flags(flags);
    add_cluster_flags(flags.cluster);
  }

  void parse(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::ParseError& error) {
      throw Error(error.what());
    } catch (const std::logic_error&) {
      // CLI11 tries any other value of a switch as a number.
      throw Error("a switch takes true, false or no value");
    }
    for (const std::string& extra : app_.remaining()) {
      if (extra.starts_with('-'))
        throw Error("there is no flag " + extra.substr(0, extra.find('=')));
      throw Error(fmt::format("\"{}\" follows no flag", extra.substr(0, extra.find("//"))));
    }
  }

  /// Empty if there was no --config.
  const std::string& config() const { return config_; }

  std::string help() const {
    CLI::Formatter formatter;
    formatter.column_width(28);
    return formatter.make_groups(&app_, CLI::AppFormatMode::Normal);
  }

 private:
  using Take = std::function<void(const std::string&)>;

  void add_job_flags(Flags& flags) {
    app_.option_defaults()->group("The job");
    once("--data", "DIR", "Where the job keeps its state. The first run creates it.",
         [&](const auto& text) { flags.engine.data = local_path(text); });
    named("--source", "NAME=ADDRESS", "Where a source reads from. One for each source.",
          flags.sources);
    named("--sink", "NAME=ADDRESS", "Where a sink writes to. One for each sink.", flags.sinks);
    named("--param", "NAME=VALUE", "Sets one of the job's parameters.", flags.params);
    toggle("--until-caught-up", "Exit once the input that exists now has committed.",
           flags.engine.until_caught_up);
    toggle("--close-windows", "With --until-caught-up: at the end, fire all that is still open.",
           flags.engine.close_windows);
    by_name("--start", "[NAME=]WHERE",
            "On the first run: earliest (default), latest, time:T or group:G.", flags.engine.starts,
            parse_start);
    once("--listen", "[HOST:]PORT", "Answer `tine query` here. With no host, on loopback only.",
         [&](const auto& text) { flags.listen = parse_endpoint(text); });
    once("--http", "[HOST:]PORT", "Serve the console, its JSON API and /metrics here.",
         [&](const auto& text) { flags.http = parse_endpoint(text); });
    once("--probes", "[HOST:]PORT", "Serve only /healthz and /readyz here, with no TLS or token.",
         [&](const auto& text) { flags.probes = parse_endpoint(text); });
    toggle("--inactive", "Answer queries, but read nothing until `tine activate`.",
           flags.engine.inactive);
    by_name("--kafka-properties", "[NAME=]FILE",
            "librdkafka properties, such as those for TLS and SASL.", flags.kafka_properties,
            local_path);
    by_name("--schema-registry", "[NAME=]URL", "The registry of Avro's and other schemas.",
            flags.registries, std::identity());
    by_name("--registry-properties", "[NAME=]FILE", "The registry's credentials and TLS files.",
            flags.registry_properties, local_path);
    toggle("--json-logs", "Write each line of the log as a JSON object.", flags.json_logs);
    once("--config", "FILE", "Any of these flags, as lines like: memory = 512M",
         [this](const auto& text) { config_ = local_path(text); });
    toggle("--version", "Print the version of Tine that the job was built with.", flags.version);
  }

  void add_change_flags(EngineOptions& engine) {
    app_.option_defaults()->group("Savepoints and upgrades");
    once("--from-savepoint", "DIR", "On the first run: start from what `tine savepoint` wrote.",
         [&](const auto& text) { engine.savepoint = locate(text); });
    once("--savepoints", "DIR",
         "Take savepoints on a schedule, in this directory or s3://BUCKET/PREFIX.",
         [&](const auto& text) { engine.savepoints = locate(text); });
    once("--savepoint-every", "DURATION", "With --savepoints: how often. Default: 1h.",
         [&](const auto& text) { engine.savepoint_every = parse_duration(text); });
    once("--savepoint-retention", "DURATION",
         "With --savepoints: how long each is kept. Default: 7d.",
         [&](const auto& text) { engine.savepoint_retention = parse_duration(text); });
    once("--rewind", "TIME", "Once: go back to the last of --savepoints from that time or before.",
         [&](const auto& text) { engine.rewind = parse_time(text); });
    once("--republish", "yes|no", "On the first run: may sinks repeat what an earlier job wrote?",
         [&](const auto& text) { engine.republish = parse_yes_or_no(text); });
    once("--uuid", "UUID",
         "On the first run: the id in the names of its Kafka topics. Default: a new one.",
         [&](const auto& text) { engine.uuid = parse_uuid(text); });
    many("--drop-state", "NAME", "Once: delete a stored state that no longer fits the job.",
         [&](const auto& text) { engine.drop_states.push_back(text); });
    many("--fill", "NAME", "Once: give a new state all that its sources still hold.",
         [&](const auto& text) { engine.fills.push_back(text); });
  }

  void add_resource_flags(EngineOptions& engine) {
    app_.option_defaults()->group("Resources");
    once("--threads", "N", "Executor threads. Default: the cores available.",
         [&](const auto& text) { engine.threads = parse_count(text, 1, kMaxThreads); });
    once("--memory", "SIZE",
         "For caches, buffers and batches. Default: 1G, or 2/3 of a lower limit.",
         [&](const auto& text) { engine.memory = parse_memory(text); });
    once("--shards", "N", "How many parts keys fall into, fixed by the first run. Default: 128.",
         [&](const auto& text) { engine.shards = parse_count(text, 1, kMaxShards); });
    once("--latency", "DURATION",
         "Aim to commit a record this soon. Longer saves CPU. Default: 10ms.",
         [&](const auto& text) { engine.latency = parse_duration(text); });
    once("--batch-timeout", "DURATION", "Replay a batch that takes longer. Default: 30s.",
         [&](const auto& text) { engine.batch_timeout = parse_duration(text); });
  }

  void add_bad_input_flags(Flags& flags) {
    app_.option_defaults()->group("Bad input");
    once("--on-error", "POLICY", "For bad records: stop (default), skip or dead-letter:ADDRESS.",
         [&](const auto& text) { parse_on_error(text, flags); });
    many("--skip", "SOURCE:PARTITION@OFFSET", "Leave out one record.",
         [&](const auto& text) { flags.engine.skip.push_back(parse_record_address(text)); });
    many("--divert", "SINK:TXID@ROW", "Give up on one row that a sink refuses.",
         [&](const auto& text) { flags.engine.divert.push_back(parse_row_address(text)); });
    many("--accept-loss", "NAME", "Once: go on although this source or sink has lost records.",
         [&](const auto& text) { flags.engine.accept_loss.push_back(text); });
  }

  void add_security_flags(Flags& flags) {
    app_.option_defaults()->group("Security");
    once("--tls-cert", "FILE", "This process's PEM certificate, for mutual TLS on all its ports.",
         [&](const auto& text) { flags.tls.certificate = local_path(text); });
    once("--tls-key", "FILE", "The certificate's key.",
         [&](const auto& text) { flags.tls.key = local_path(text); });
    once("--tls-ca", "FILE", "The CA that signs the certificates of clients and peers.",
         [&](const auto& text) { flags.tls.authority = local_path(text); });
    once("--token-file", "FILE", "Holds the token that clients need, for --listen and --http.",
         [&](const auto& text) { flags.token_file = local_path(text); });
    once("--read-token-file", "FILE", "Holds a second token, which can query but not control.",
         [&](const auto& text) { flags.read_token_file = local_path(text); });
    toggle("--insecure", "Allow listening beyond loopback with no TLS.", flags.insecure);
  }

  void add_cluster_flags(std::optional<ClusterFlags>& cluster) {
    app_.option_defaults()->group("A cluster");
    const auto add = [&](const char* name, const char* shape, const char* help, auto take) {
      once(name, shape, help, [&cluster, take](const std::string& text) {
        take(cluster ? *cluster : cluster.emplace(), text);
      });
    };
    add("--cluster", "zk://HOST:PORT/PATH", "Join the cluster that this ZooKeeper path names.",
        [](auto& flags, const auto& text) { flags.address = text; });
    add("--delta-log", "kafka://HOST:PORT", "The brokers that keep the cluster's changes of state.",
        [](auto& flags, const auto& text) { flags.log = text; });
    add("--snapshots", "file:DIR",
        "A directory that all its processes share, or s3://BUCKET/PREFIX.",
        [](auto& flags, const auto& text) { flags.snapshots = text; });
    add("--workers", "N", "On the first run: how many share the work. Default: 1.",
        [](auto& flags, const auto& text) { flags.workers = parse_count(text, 1, kMaxShards); });
    add("--session-timeout", "DURATION", "How soon a silent process is replaced. Default: 10s.",
        [](auto& flags, const auto& text) { flags.session_timeout = parse_duration(text); });
    add("--cluster-credentials", "FILE", "Holds USER:PASSWORD, which guards the ZooKeeper path.",
        [](auto& flags, const auto& text) { flags.credentials = local_path(text); });
    add("--peer-listen", "[HOST:]PORT",
        "For its peers. Default: a free port on the host of --listen.",
        [](auto& flags, const auto& text) { flags.peer_listen = parse_endpoint(text); });
    add("--advertise", "HOST[:PORT]", "What peers dial, if not the --peer-listen address.",
        [](auto& flags, const auto& text) {
          flags.advertise = parse_host_and_optional_port(text);
        });
  }

  void many(const std::string& name, const char* shape, const char* help, const Take& take) {
    const auto take_all = [name, take](const CLI::results_t& texts) {
      for (const std::string& text : texts) {
        try {
          if (text.empty() || text.starts_with("--")) throw Error("its value is missing");
          take(text);
        } catch (const Error& error) {
          throw Error(fmt::format("{}: {}", name, error.what()));
        }
      }
      return true;
    };
    app_.add_option(name, take_all, help)->option_text(shape)->take_all();
  }

  void once(const std::string& name, const char* shape, const char* help, const Take& take) {
    many(name, shape, help, [this, name, take](const std::string& text) {
      if (!given_.insert(name).second) throw Error("it is given twice");
      take(text);
    });
  }

  void named(const std::string& name, const char* shape, const char* help,
             std::map<std::string, std::string>& values) {
    many(name, shape, help, [this, name, shape, &values](const std::string& text) {
      const std::size_t equals = text.find('=');
      const std::string key = CLI::detail::trim_copy(text.substr(0, equals));
      if (equals == std::string::npos || key.empty() || key.find(':') != std::string::npos) {
        throw Error(fmt::format("expected {}", shape));
      }
      if (!given_.insert(name + " " + key).second) throw Error(key + " is given twice");
      const bool spaced = text[equals - 1] == ' ';
      values[key] =
          spaced ? CLI::detail::trim_copy(text.substr(equals + 1)) : text.substr(equals + 1);
    });
  }

  template <class T, class Parse>
  void by_name(const std::string& flag, const char* shape, const char* help, ByName<T>& values,
               Parse parse) {
    many(flag, shape, help, [this, flag, &values, parse](const std::string& text) {
      const auto [name, value] = split_name(text);
      if (!given_.insert(flag + " " + name).second)
        throw Error((name.empty() ? "it" : name) + " is given twice");
      if (value.empty()) throw Error("its value is missing");
      values[name] = parse(value);
    });
  }

  void toggle(const std::string& name, const char* help, bool& value) {
    const auto set = [&value](std::int64_t count) { value = count > 0; };
    app_.add_flag_function(name, set, help)->each([](const std::string& text) {
      // Where CLI11 2.1 throws, 2.4 only sets errno, and goes on with false.
      errno = 0;
      CLI::detail::to_flag_value(text);
      if (errno != 0) throw std::invalid_argument(text);
    });
  }

  CLI::App app_;
  std::set<std::string> given_;
  std::string config_;
};

std::string config_path(const std::vector<std::string>& arguments) {
  Flags unused;
  FlagParser parser(unused);
  parser.parse(arguments);
  return parser.config();
}

void apply_config(const std::string& path, Flags& flags) {
  FlagParser parser(flags);
  for (const ConfigLine& line : read_config_file(path)) {
    try {
      parser.parse({line.flag});
      if (!parser.config().empty()) throw Error("a config file cannot name another");
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", line.place, error.what()));
    }
  }
}

}  // namespace

Flags read_flags(const std::vector<std::string>& arguments) {
  Flags flags;
  const Resources resources = available_resources();
  flags.engine.threads = default_threads(resources);
  flags.engine.memory = default_memory(resources);
  if (const std::string path = config_path(arguments); !path.empty()) apply_config(path, flags);
  FlagParser(flags).parse(arguments);
  return flags;
}

std::map<std::string, std::string> params_among(const std::vector<std::string>& words) {
  Flags flags;
  try {
    FlagParser(flags).parse(words);
  } catch (const Error&) {
    // Words that are no flags are found last, when the flags have been set.
  }
  return flags.params;
}

std::string flags_help() {
  Flags unused;
  return FlagParser(unused).help();
}

}  // namespace tine::detail
