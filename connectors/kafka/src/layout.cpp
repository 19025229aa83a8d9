#include "layout.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tine::detail::kafka {

Layout::Layout(const rd_kafka_metadata_t& answer) {
  for (const auto& broker : elements(answer.brokers, answer.broker_cnt)) {
    brokers[broker.id] = fmt::format("{}:{}", broker.host, broker.port);
    known_brokers.insert(broker.id);
  }
  for (const auto& topic : elements(answer.topics, answer.topic_cnt)) {
    if (topic.partition_cnt == 0) continue;
    std::vector<Replicas>& all = topics[topic.topic];
    all.resize(static_cast<std::size_t>(topic.partition_cnt));
    for (const auto& partition : elements(topic.partitions, topic.partition_cnt)) {
      all.at(static_cast<std::size_t>(partition.id)) = {partition.leader, partition.replica_cnt,
                                                        partition.isr_cnt};
      known_brokers.insert(partition.replicas, partition.replicas + partition.replica_cnt);
    }
  }
}

int Layout::partitions(const std::string& topic) const {
  const auto found = topics.find(topic);
  return found == topics.end() ? 0 : static_cast<int>(found->second.size());
}

int Layout::replicas(const std::string& topic) const {
  return std::ranges::min(topics.at(topic), {}, &Replicas::all).all;
}

}  // namespace tine::detail::kafka
