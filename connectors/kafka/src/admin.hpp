#pragma once

#include <optional>
#include <string>

#include "client.hpp"

// Kafka's admin requests. They throw as Client's requests do.
namespace tine::detail::kafka {

/// Does nothing if the topic exists. -1 is the cluster's default number of replicas.
void create_topic(Client& client, const std::string& name, int partitions, const Properties& config,
                  const Patience& patience, int replicas = -1);

/// Nothing if the client may not see the topic's settings.
std::optional<std::string> topic_setting(Client& client, const std::string& topic,
                                         const std::string& name, const Patience& patience);

}  // namespace tine::detail::kafka
