#include "admin.hpp"

#include <fmt/core.h>

namespace tine::detail::kafka {

Answer try_to_create(Client& client, const NewTopic& wanted, Intent intent,
                     const Patience& patience) {
  const auto action = fmt::format("create Kafka topic '{}'", wanted.name);
  ErrorText text{};
  const Owner<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(rd_kafka_NewTopic_new(
      wanted.name.c_str(), wanted.partitions, wanted.replicas, text.data(), text.size()));
  if (!topic) throw Error(fmt::format("cannot {}: {}", action, text.data()));
  for (const auto& [key, value] : wanted.settings) {
    rd_kafka_NewTopic_set_config(topic.get(), key.c_str(), value.c_str());
  }
  const auto reply = client.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = topic.get();
    rd_kafka_AdminOptions_set_operation_timeout(options, 30'000, text.data(), text.size());
    rd_kafka_AdminOptions_set_validate_only(options, intent == Intent::only_ask ? 1 : 0,
                                            text.data(), text.size());
    rd_kafka_CreateTopics(client.get(), &request, 1, options, replies);
  });
  std::size_t count = 0;
  const auto* result = *rd_kafka_CreateTopics_result_topics(reply.get(), &count);
  const auto code = rd_kafka_topic_result_error(result);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
    return {};
  const char* const explanation = rd_kafka_topic_result_error_string(result);
  return {code, explanation != nullptr ? explanation : rd_kafka_err2str(code)};
}

std::optional<Properties> topic_settings(Client& client, const std::string& topic,
                                         const Patience& patience) {
  const auto action = fmt::format("read the settings of Kafka topic '{}'", topic);
  const Owner<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  const auto reply = client.administer(action, patience, [&](auto* options, auto* replies) {
    auto* request = resource.get();
    rd_kafka_DescribeConfigs(client.get(), &request, 1, options, replies);
  });
  std::size_t count = 0;
  const auto* described = *rd_kafka_DescribeConfigs_result_resources(reply.get(), &count);
  const auto code = rd_kafka_ConfigResource_error(described);
  if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) return std::nullopt;
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) client.fail(code, action);
  Properties found;
  const auto** entries = rd_kafka_ConfigResource_configs(described, &count);
  for (const auto* entry : std::span(entries, count)) {
    const char* const value = rd_kafka_ConfigEntry_value(entry);
    if (value != nullptr) found[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return found;
}

std::optional<std::string> topic_setting(Client& client, const std::string& topic,
                                         const std::string& name, const Patience& patience) {
  const auto all = topic_settings(client, topic, patience);
  return all && all->contains(name) ? std::optional(all->at(name)) : std::nullopt;
}

#if RD_KAFKA_VERSION >= 0x020300ff

std::map<std::string, TopicId> topic_ids(Client& client, const std::vector<std::string>& topics,
                                         const Patience& patience) {
  if (topics.empty()) return {};
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const Owner<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> asked(
      rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
  const auto reply =
      client.administer("describe Kafka topics", patience, [&](auto* options, auto* replies) {
        rd_kafka_DescribeTopics(client.get(), asked.get(), options, replies);
      });
  std::size_t count = 0;
  const auto** found = rd_kafka_DescribeTopics_result_topics(reply.get(), &count);
  std::map<std::string, TopicId> ids;
  for (const auto* topic : std::span(found, count)) {
    const rd_kafka_Uuid_t* const uuid = rd_kafka_TopicDescription_topic_id(topic);
    const TopicId id{rd_kafka_Uuid_most_significant_bits(uuid),
                     rd_kafka_Uuid_least_significant_bits(uuid)};
    if (id != TopicId()) ids[rd_kafka_TopicDescription_name(topic)] = id;
  }
  return ids;
}

#else

std::map<std::string, TopicId> topic_ids(Client& /*client*/,
                                         const std::vector<std::string>& /*topics*/,
                                         const Patience& /*patience*/) {
  return {};
}

#endif

}  // namespace tine::detail::kafka
