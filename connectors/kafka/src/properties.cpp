#include "properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <string_view>

#include "handles.hpp"
#include "tine/error.hpp"

namespace tine::detail::kafka {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view reason;
  /// A value that only repeats what Tine does, and so is let through.
  std::string_view harmless;
};

constexpr std::string_view kAddress = "the brokers come from the address";
constexpr std::string_view kOffsets = "Tine commits offsets together with its state";
constexpr std::string_view kMemory = "Tine sizes Kafka's buffers from --memory";
constexpr std::string_view kOnce = "exactly-once output depends on it";

constexpr auto kReserved = std::to_array<Reserved>({
    {"bootstrap.servers", kAddress},
    {"metadata.broker.list", kAddress},
    {"test.mock.num.brokers", kAddress},
    {"isolation.level", "aborted records must stay unread", "read_committed"},
    {"check.crcs", "damaged records must be noticed", "true"},
    {"auto.offset.reset", "lost input must stop the job, and --start says where to begin", "error"},
    {"allow.auto.create.topics", "a misspelt topic must be noticed", "false"},
    {"enable.partition.eof", "Tine must know when it has caught up", "true"},
    {"enable.auto.commit", kOffsets, "false"},
    {"auto.commit.enable", kOffsets, "false"},
    {"enable.auto.offset.store", kOffsets, "false"},
    {"queued.min.messages", kMemory},
    {"queued.max.messages.kbytes", kMemory},
    {"fetch.max.bytes", kMemory},
    {"fetch.message.max.bytes", kMemory},
    {"max.partition.fetch.bytes", kMemory},
    {"queue.buffering.max.messages", kMemory},
    {"queue.buffering.max.kbytes", kMemory},
    {"sasl.jaas.config", "it is Java's, and librdkafka takes sasl.username and sasl.password"},
    {"ssl.truststore.location", "it is Java's, and librdkafka takes a PEM file as ssl.ca.location"},
    {"transactional.id", kOnce},
    {"enable.idempotence", kOnce, "true"},
    {"acks", kOnce, "all"},
    {"request.required.acks", kOnce, "all"},
    {"delivery.report.only.error", kOnce, "false"},
});

/// The beginnings of names that the oldest librdkafka that Tine takes lacks, and the release that
/// brought each.
constexpr auto kNewer = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"client.dns.lookup", "2.2"},
    {"fetch.queue.backoff.ms", "2.2"},
    {"retry.backoff.max.ms", "2.3"},
    {"group.protocol", "2.4"},
    {"group.remote.assignor", "2.4"},
    {"enable.metrics.push", "2.5"},
    {"metadata.recovery.", "2.10"},
    {"https.ca.", "2.11"},
    {"sasl.oauthbearer.assertion.", "2.11"},
    {"sasl.oauthbearer.client.credentials.", "2.11"},
    {"sasl.oauthbearer.grant.type", "2.11"},
    {"sasl.oauthbearer.metadata.authentication.type", "2.12"},
});

bool has_oidc() {
  const Config trial(rd_kafka_conf_new());
  ErrorText unshown{};
  return rd_kafka_conf_set(trial.get(), "builtin.features", "oidc", unshown.data(),
                           unshown.size()) == RD_KAFKA_CONF_OK;
}

std::string objection_to_unknown(const std::string& name) {
  for (const auto& [beginning, release] : kNewer) {
    if (!name.starts_with(beginning)) continue;
    return fmt::format("{} needs librdkafka {} or newer, and this is {}", name, release,
                       rd_kafka_version_str());
  }
  // A name with no dot may be the rest of a secret that was split over two lines.
  return fmt::format("{} is not a property of librdkafka {}; see its CONFIGURATION.md",
                     name.find('.') == std::string::npos ? "this" : name, rd_kafka_version_str());
}

/// Why the property cannot be used, or nothing.
std::string objection(const std::string& name, const std::string& value) {
  // librdkafka also takes a topic's properties with this prefix.
  const auto bare = std::string_view(name).substr(name.starts_with("topic.") ? 6 : 0);
  if (const auto* reserved = std::ranges::find(kReserved, bare, &Reserved::name);
      reserved != kReserved.end() && (value.empty() || value != reserved->harmless)) {
    return fmt::format("{} cannot be set, because {}; remove the line", name, reserved->reason);
  }
  if (bare == "partitioner" && value == "random") {
    return fmt::format(
        "{} cannot be random, because a key's records must stay in order; remove the line", name);
  }
  if (name == kTokenFile || name == kTokenCommand) return value.empty() ? name + " is empty" : "";
  if (name == kTokenExtensions) {
    return split_extensions(value) ? ""
                                   : name + " takes NAME=VALUE,NAME=VALUE, with names of letters";
  }
  const Config trial(rd_kafka_conf_new());
  ErrorText unshown{};
  switch (
      rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), unshown.data(), unshown.size())) {
    case RD_KAFKA_CONF_OK:
      return {};
    case RD_KAFKA_CONF_INVALID:
      if (name.starts_with("sasl.oauthbearer.") && !has_oidc()) {
        return fmt::format(
            "{} needs a librdkafka that is built with libcurl, and this one, {}, is not; get the "
            "token with {} instead",
            name, rd_kafka_version_str(), kTokenCommand);
      }
      if (value.starts_with('"') || value.starts_with('\''))
        return fmt::format("quotes are part of the value of {}; remove them", name);
      return fmt::format("librdkafka does not take this value for {}; see its CONFIGURATION.md",
                         name);
    default:
      return objection_to_unknown(name);
  }
}

void check_token_source(const Properties& properties, const std::filesystem::path& file) {
  const auto wrong = [&](std::string_view cause) {
    return Error(fmt::format("{}: {}", file.string(), cause));
  };
  const bool is_bearer = boost::iequals(value_of(properties, "sasl.mechanism"), "OAUTHBEARER") ||
                         boost::iequals(value_of(properties, "sasl.mechanisms"), "OAUTHBEARER");
  const std::size_t sources =
      properties.count(kTokenFile) + properties.count(kTokenCommand) +
      (boost::iequals(value_of(properties, "sasl.oauthbearer.method"), "oidc") ? 1 : 0) +
      properties.count("enable.sasl.oauthbearer.unsecure.jwt");
  if (is_bearer && sources != 1) {
    throw wrong(fmt::format("OAUTHBEARER needs one source of tokens, such as {} or {}, but has {}",
                            kTokenFile, kTokenCommand, sources));
  }
  if (has_token_source(properties) &&
      (!is_bearer || !boost::istarts_with(value_of(properties, "security.protocol"), "sasl_"))) {
    throw wrong(
        "a token is used only with sasl.mechanism=OAUTHBEARER and security.protocol=sasl_ssl "
        "or sasl_plaintext");
  }
}

}  // namespace

Properties read_properties(const std::filesystem::path& file) {
  Properties properties = read_properties_file(file, "Kafka", objection);
  check_token_source(properties, file);
  return properties;
}

std::optional<std::vector<std::string>> split_extensions(const std::string& text) {
  std::vector<std::string> pairs;
  if (!text.empty()) boost::split(pairs, text, boost::is_any_of(","));
  std::vector<std::string> parts;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    const std::string name = boost::trim_copy(pair.substr(0, equals));
    if (equals == std::string::npos || name.empty() || name == "auth" ||
        !boost::all(name, boost::is_alpha()) || !boost::all(pair, boost::is_print())) {
      return std::nullopt;
    }
    parts.insert(parts.end(), {name, boost::trim_copy(pair.substr(equals + 1))});
  }
  return parts;
}

Properties connection_properties(Properties all) {
  constexpr std::array kBeginnings{"security.",   "ssl.",         "sasl.",
                                   "enable.ssl.", "enable.sasl.", "https.",
                                   "client.",     "plugin.",      "broker.address."};
  std::erase_if(all, [&](const auto& property) {
    return std::ranges::none_of(kBeginnings,
                                [&](const char* text) { return property.first.starts_with(text); });
  });
  return all;
}

}  // namespace tine::detail::kafka
