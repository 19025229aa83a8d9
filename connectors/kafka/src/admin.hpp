#pragma once

#include <optional>
#include <string>

#include "client.hpp"
#include "identity.hpp"

// Kafka's admin requests. They throw as Client's requests do.
namespace tine::detail::kafka {

struct NewTopic {
  std::string name;
  int partitions = 1;
  /// -1 is the cluster's default.
  int replicas = -1;
  Properties settings;
};

struct Answer {
  ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
  /// The broker's.
  std::string explanation;
};

enum class Intent { create, only_ask };

/// That the topic exists is no error.
Answer try_to_create(Client& client, const NewTopic& topic, Intent intent,
                     const Patience& patience);

/// Those in force. A service may leave out the ones that it has no use for. Nothing if the client
/// may not see them.
std::optional<Properties> topic_settings(Client& client, const std::string& topic,
                                         const Patience& patience);
std::optional<std::string> topic_setting(Client& client, const std::string& topic,
                                         const std::string& name, const Patience& patience);

/// Kafka gives a topic that is created anew another id. A topic that is missing or has none is left
/// out, as all are before librdkafka 2.3.
std::map<std::string, TopicId> topic_ids(Client& client, const std::vector<std::string>& topics,
                                         const Patience& patience);

}  // namespace tine::detail::kafka
