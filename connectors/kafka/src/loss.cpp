#include "loss.hpp"

#include <fmt/core.h>

namespace tine::detail::kafka {

std::string name_of(const Partition& partition) {
  return fmt::format("Kafka topic '{}' partition {}", partition.topic, partition.number);
}

Extent extent_of(Client& client, const Partition& partition, const Patience& patience) {
  return {client.offsets_at({{partition, RD_KAFKA_OFFSET_BEGINNING}}, patience).at(partition),
          client.offsets_at({{partition, RD_KAFKA_OFFSET_END}}, patience).at(partition)};
}

bool continues(const Anchor& anchor, std::int64_t next, const rd_kafka_message_t& first,
               const std::function<bool()>& is_compacted) {
  // Without compaction, a gap there is a marker or an aborted record of another topic.
  return first.offset >= next ? is_compacted() : anchor_of(first) == anchor;
}

std::string other_cluster(const Partition& partition, std::int64_t next, const std::string& was,
                          const std::string& is) {
  return fmt::format(
      "{} is on another cluster: the job read it up to offset {} on cluster {}, and this is "
      "cluster {}, so whatever followed there is lost",
      name_of(partition), next, was, is);
}

std::string replaced(const Partition& partition, std::int64_t next) {
  return fmt::format(
      "{} was recreated or truncated: the records before offset {} are not those that the job "
      "read, so whatever followed those is lost",
      name_of(partition), next);
}

std::string gone(const Partition& partition) {
  return fmt::format("{} was deleted, so whatever the job had not read of it is lost",
                     name_of(partition));
}

std::string recreated(const std::string& topic) {
  return fmt::format(
      "Kafka topic '{}' was recreated: its id is not that of the topic that the job read, so "
      "whatever the job had not read of that is lost",
      topic);
}

std::string out_of_range(const Partition& partition, std::int64_t next, const Extent& extent) {
  if (next < extent.low) {
    return fmt::format("{} lost offsets {} to {} to retention or deletion before the job read them",
                       name_of(partition), next, extent.low - 1);
  }
  return fmt::format(
      "{} was recreated or truncated: it ends at offset {}, but the job had read up to offset {}, "
      "so whatever followed is lost",
      name_of(partition), extent.end, next);
}

}  // namespace tine::detail::kafka
