#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string_view>

#include "tine/detail/cluster_services.hpp"
#include "tine/sink.hpp"
#include "tine/source.hpp"

namespace tine::detail {

struct KafkaSettings {
  /// librdkafka properties, a NAME=VALUE to a line. Empty for none.
  std::filesystem::path properties_file;
  /// How long a source that is starting waits for a broker before it gives up.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
};

/// Throws Error if the properties are wrong.
void check_kafka_settings(const KafkaSettings& settings);

/// `address` is kafka://HOST:PORT[,HOST:PORT]/TOPIC[,TOPIC] or kafka://HOST:PORT/^PATTERN.
/// Throws Error if it or the properties are wrong. The first `partitions` call connects.
std::unique_ptr<Source> make_kafka_source(std::string_view address, const SourceOptions& options,
                                          const KafkaSettings& settings);

/// The one topic of a sink's address. Empty for a pattern.
std::string kafka_sink_topic(std::string_view address);

/// `address` is kafka://HOST:PORT[,HOST:PORT]/TOPIC, or has a ^PATTERN for the topics that records
/// may choose. Throws Error if it or the properties are wrong.
std::unique_ptr<Sink> make_kafka_sink(std::string_view address, const SinkOptions& options,
                                      const KafkaSettings& settings);

/// A cluster's delta log. `address` is kafka://HOST:PORT[,HOST:PORT]. Throws Error if it or the
/// properties are wrong. Neither this nor the factory waits for a broker.
LogFactory kafka_log(std::string_view address, const KafkaSettings& settings);

}  // namespace tine::detail
