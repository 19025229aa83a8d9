#include <fmt/core.h>

#include "address.hpp"
#include "client.hpp"
#include "tine/detail/kafka_erasure.hpp"

namespace tine::detail {

void erase_kafka_log(std::string_view address, const KafkaSettings& settings,
                     const std::string& uuid) {
  using namespace kafka;
  Client client(RD_KAFKA_PRODUCER, log_brokers(address), read_properties(settings.properties_file));
  const Patience patience = within(settings.connect_timeout);
  for (const auto& [name, partitions] : client.whole_layout(patience).topics) {
    if (!name.starts_with(kLogTopicPrefix) || !name.ends_with("-" + uuid)) continue;
    const auto action = fmt::format("delete Kafka topic '{}'", name);
    const Owner<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> topic(
        rd_kafka_DeleteTopic_new(name.c_str()));
    const auto reply = client.administer(action, patience, [&](auto* options, auto* replies) {
      auto* request = topic.get();
      rd_kafka_DeleteTopics(client.get(), &request, 1, options, replies);
    });
    std::size_t count = 0;
    const auto code =
        rd_kafka_topic_result_error(*rd_kafka_DeleteTopics_result_topics(reply.get(), &count));
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) client.fail(code, action);
  }
}

}  // namespace tine::detail
