#include "consumer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tine::detail::kafka {
namespace {

Properties consumer_properties(const Properties& own, const FetchLimits& limits) {
  // librdkafka limits a queue's count and its bytes apart, so each gets half.
  const std::size_t half = limits.queue_bytes / 2;
  const auto fetch_bytes = std::max<std::size_t>(limits.fetch_bytes, 1024);
  const Properties defaults = {
      {"fetch.wait.max.ms", std::to_string(limits.wait_ms)},
      {"fetch.error.backoff.ms", "50"},
      // It also bounds a buffer for zstd that grows threefold, so 100 MB always fit. Any more, and
      // the first bytes of a TLS alert would pass for the size of a reply.
      {"receive.message.max.bytes", "300000000"},
      {"topic.metadata.propagation.max.ms", "0"},
  };
  auto properties = overlaid(
      overlaid(defaults, own),
      {
          {"isolation.level", "read_committed"},
          {"check.crcs", "true"},
          {"auto.offset.reset", "error"},
          {"enable.partition.eof", "true"},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"queued.min.messages",
           std::to_string(std::max<std::size_t>(half / kMessageOverhead, 8))},
          {"queued.max.messages.kbytes", std::to_string(std::max<std::size_t>(half >> 10, 1))},
          {"fetch.max.bytes", std::to_string(fetch_bytes * limits.partitions)},
          {"max.partition.fetch.bytes", std::to_string(fetch_bytes)},
          // Limits no record that is read, but may not exceed fetch.max.bytes.
          {"message.max.bytes", "1000"},
      });
  properties.erase("group.id");
  return properties;
}

}  // namespace

Consumer::Consumer(std::string brokers, const Properties& properties, const FetchLimits& limits)
    : Client(RD_KAFKA_CONSUMER, std::move(brokers), consumer_properties(properties, limits)),
      username_(value_of(properties, "sasl.username")),
      password_(value_of(properties, "sasl.password")) {}

void Consumer::forward(const Partition& partition, rd_kafka_queue_t* into) {
  const Queue own(rd_kafka_queue_get_partition(get(), partition.topic.c_str(), partition.number));
  if (own) rd_kafka_queue_forward(own.get(), into);
}

void Consumer::start(const Partition& partition, std::int64_t offset, rd_kafka_queue_t* into) {
  auto* const handle = topic(partition.topic);
  forward(partition, into);
  if (rd_kafka_consume_start(handle, partition.number, offset) != 0) {
    throw Error(fmt::format("cannot read Kafka topic '{}' partition {} from offset {}: {}",
                            partition.topic, partition.number, offset,
                            rd_kafka_err2str(rd_kafka_last_error())));
  }
}

void Consumer::stop(const Partition& partition) {
  rd_kafka_consume_stop(topic(partition.topic), partition.number);
  // A fetch in flight would stay in memory until the next start. A destroyed queue drops it.
  const Queue drain(rd_kafka_queue_new(get()));
  forward(partition, drain.get());
}

// A fetcher that found its queues full sleeps for up to a second, and taking from them does not
// wake it. Setting the credentials, to what they are, is the one call that wakes every fetcher and
// does nothing else: a seek would discard what is queued and in flight.
void Consumer::rouse() {
  const Failure none(rd_kafka_sasl_set_credentials(get(), username_.c_str(), password_.c_str()));
}

std::int64_t Consumer::high_watermark(const Partition& partition) const {
  std::int64_t low = -1;
  std::int64_t high = -1;
  rd_kafka_get_watermark_offsets(get(), partition.topic.c_str(), partition.number, &low, &high);
  return high;
}

Message Fetch::await(const Patience& patience) {
  while (true) {
    Message message(rd_kafka_consume_queue(queue(), 0));
    if (message) return message;
    consumer_.rouse();
    message.reset(rd_kafka_consume_queue(queue(), consumer_.next_wait(patience)));
    if (message) return message;
  }
}

}  // namespace tine::detail::kafka
