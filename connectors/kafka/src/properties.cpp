#include "properties.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "handles.hpp"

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
    {"transactional.id", kOnce},
    {"enable.idempotence", kOnce, "true"},
    {"acks", kOnce, "all"},
    {"request.required.acks", kOnce, "all"},
    {"delivery.report.only.error", kOnce, "false"},
});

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
  const Config trial(rd_kafka_conf_new());
  ErrorText unshown{};
  switch (
      rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), unshown.data(), unshown.size())) {
    case RD_KAFKA_CONF_OK:
      return {};
    case RD_KAFKA_CONF_INVALID:
      return fmt::format("librdkafka does not take this value for {}; see its CONFIGURATION.md",
                         name);
    default:
      // A name with no dot may be the rest of a secret that was split over two lines.
      return fmt::format("{} is not a librdkafka property; see its CONFIGURATION.md",
                         name.find('.') == std::string::npos ? "this" : name);
  }
}

}  // namespace

Properties read_properties(const std::filesystem::path& file) {
  return read_properties_file(file, "Kafka", objection);
}

}  // namespace tine::detail::kafka
