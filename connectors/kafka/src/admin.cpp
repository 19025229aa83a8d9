#include "admin.hpp"

#include <fmt/core.h>

namespace tine::detail::kafka {

void create_topic(Client& client, const std::string& name, int partitions, const Properties& config,
                  const Patience& patience, int replicas) {
  const auto action = fmt::format("create Kafka topic '{}'", name);
  ErrorText text{};
  const Owner<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), partitions, replicas, text.data(), text.size()));
  if (!topic) throw Error(fmt::format("cannot {}: {}", action, text.data()));
  for (const auto& [key, value] : config) {
    rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  }
  const auto reply = client.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = topic.get();
    rd_kafka_AdminOptions_set_operation_timeout(options, 30'000, text.data(), text.size());
    rd_kafka_CreateTopics(client.get(), &request, 1, options, replies);
  });
  std::size_t count = 0;
  const auto code =
      rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(reply.get(), &count));
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    client.fail(code, action);
  }
}

std::optional<std::string> topic_setting(Client& client, const std::string& topic,
                                         const std::string& name, const Patience& patience) {
  const Owner<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const auto reply = client.administer(
      fmt::format("describe Kafka topic '{}'", topic), patience, [&](auto* options, auto* replies) {
        auto* request = resource.get();
        rd_kafka_DescribeConfigs(client.get(), &request, 1, options, replies);
      });
  std::size_t count = 0;
  const auto* described = *rd_kafka_DescribeConfigs_result_resources(reply.get(), &count);
  const auto** entries = rd_kafka_ConfigResource_configs(described, &count);
  for (const auto* entry : std::span(entries, count)) {
    const char* const value = rd_kafka_ConfigEntry_value(entry);
    if (name == rd_kafka_ConfigEntry_name(entry) && value != nullptr) return value;
  }
  return std::nullopt;
}

}  // namespace tine::detail::kafka
