#include "log_writer.hpp"

#include <fmt/core.h>

#include <random>

namespace tine::detail::kafka {
namespace {

/// After this long with no delivery, it asks whether the topic still exists.
constexpr auto kSuspicion = std::chrono::seconds(1);
/// It waits out an election, in units of the topic's timeout. A new writer would need a producer
/// id, for which a broker may wait half a minute on a controller that has frozen.
constexpr double kDeliveryPatience = 2.5;

Properties writer_properties(Properties own) {
  // Other names of what is set below.
  for (const auto* name : {"queue.buffering.max.ms", "max.in.flight.requests.per.connection"}) {
    own.erase(name);
  }
  return overlaid(
      overlaid({{"retry.backoff.ms", "10"}, {"topic.metadata.refresh.fast.interval.ms", "10"}},
               own),
      {{"enable.idempotence", "true"},
       {"acks", "all"},
       {"linger.ms", "0"},
       // Frames stay in order even if the broker has forgotten this producer.
       {"max.in.flight", "1"},
       {"message.max.bytes", "1000000"},
       {"batch.size", "1000000"},
       {"queue.buffering.max.messages", "10000000"},
       {"queue.buffering.max.kbytes", "2097151"}});
}

std::uint64_t random_id() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>()(random);
}

}  // namespace

LogWriter::LogWriter(LogTopic& topic, int slot, std::function<bool()> cancelled)
    : topic_(topic),
      slot_(slot),
      cancelled_(std::move(cancelled)),
      key_{.writer = random_id()},
      client_(RD_KAFKA_PRODUCER, topic.brokers(), writer_properties(topic.properties()),
              [this](const rd_kafka_message_t& message) {
                --waiting_;
                last_offset_ = message.offset;
                if (failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) failure_ = message.err;
              }) {}

std::int64_t LogWriter::append(TxId txid, std::span<const std::string> frames) {
  // Without this answer, librdkafka waits half a second before it asks for a producer id.
  if (key_.sequence == 0) {
    client_.partition_count(topic_.name(), {Clock::now() + topic_.timeout(), cancelled_});
  }
  auto* const handle = client_.topic(topic_.name());
  for (const std::string& frame : frames) {
    ++key_.sequence;
    failure_ = rd_kafka_producev(client_.get(), RD_KAFKA_VTYPE_RKT, handle,         //
                                 RD_KAFKA_VTYPE_PARTITION, std::int32_t{slot_},     //
                                 RD_KAFKA_VTYPE_KEY, &key_, sizeof key_,            //
                                 RD_KAFKA_VTYPE_VALUE, frame.data(), frame.size(),  //
                                 RD_KAFKA_VTYPE_TIMESTAMP, static_cast<std::int64_t>(txid),
                                 RD_KAFKA_VTYPE_END);
    if (failure_ != RD_KAFKA_RESP_ERR_NO_ERROR) break;
    ++waiting_;
  }
  await_deliveries();
  if (failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) return last_offset_;
  if (failure_ == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
      failure_ == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
      failure_ == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
      failure_ == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP) {
    topic_.check_settings();
    topic_.refuse(fmt::format("refuses txid {}: {}", txid, rd_kafka_err2str(failure_)));
  }
  client_.fail(failure_, fmt::format("append to Kafka topic '{}'", topic_.name()));
}

void LogWriter::check_topic() try {
  topic_.require(slot_ + 1, {Clock::now() + 2 * kSuspicion, cancelled_});
} catch (const Retry&) {
  return;  // The frames may arrive all the same.
}

void LogWriter::await_deliveries() {
  while (waiting_ > 0 && failure_ == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const std::size_t before = waiting_;
    const Patience patience{
        Clock::now() + duration_cast<Clock::duration>(topic_.timeout() * kDeliveryPatience),
        cancelled_};
    for (auto ask_at = Clock::now() + kSuspicion; waiting_ == before;) {
      if (Clock::now() > ask_at) {
        check_topic();
        ask_at = Clock::now() + kSuspicion;
      }
      const int wait_ms = client_.next_wait(patience);
      if (waiting_ == before) client_.poll(wait_ms);
    }
  }
}

}  // namespace tine::detail::kafka
