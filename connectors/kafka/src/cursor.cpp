#include "cursor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "address.hpp"
#include "admin.hpp"
#include "loss.hpp"

namespace tine::detail::kafka {
namespace {

/// `open_at` is where a transaction begins that the broker has yet to end.
Message next_message(Fetch& fetch, const Partition& partition, std::optional<std::int64_t> open_at,
                     const Patience& patience) {
  try {
    return fetch.await(patience);
  } catch (const Retry&) {
    if (!open_at || patience.cancelled()) throw;
    throw Retry(fmt::format(
        "Kafka has not ended the transaction at offset {} of {}. If this lasts, the "
        "broker has lost its markers: abort it in every partition with kafka-transactions.sh, as "
        "docs/kafka.md says",
        *open_at, name_of(partition)));
  }
}

/// The last committed cursor from `extent.low` on.
Message scan(Consumer& consumer, const Partition& partition, const Extent& extent,
             const Patience& patience, bool shut_out) {
  Fetch fetch(consumer, partition, extent.low);
  Message last;
  std::optional<std::int64_t> open_at;
  while (true) {
    auto message = next_message(fetch, partition, std::exchange(open_at, std::nullopt), patience);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      last = std::move(message);
    } else if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      consumer.fail(message->err, "read " + name_of(partition));
    } else if (message->offset < extent.end) {
      continue;  // A new leader has yet to learn how far the log is acknowledged.
    } else if (!shut_out || message->offset >= consumer.high_watermark(partition)) {
      break;
    } else {
      open_at = message->offset;  // Its outcome should be on its way here.
    }
  }
  return last;
}

/// Null if there is none.
Message last_cursor(Consumer& consumer, const std::string& topic, const Patience& patience,
                    bool shut_out) {
  const Partition partition{topic, 0};
  const auto extent = extent_of(consumer, partition, patience);
  // Any number of aborted cursors may follow the last committed one.
  for (std::int64_t window = 16;; window *= 16) {
    const auto from = std::max(extent.low, extent.end - window);
    Message cursor = scan(consumer, partition, {from, extent.end}, patience, shut_out);
    if (cursor || from == extent.low) return cursor;
  }
}

std::optional<std::string_view> writer_in(const rd_kafka_message_t& cursor) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&cursor, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_header_get_last(headers, kWriterHeader.data(), &value, &size);
  }
  return bytes_at(value, size);
}

}  // namespace

std::string cursor_topic(const SinkOptions& options) {
  return cursor_topic_prefix(options.job) +
         topic_safe(fmt::format("{:.100}-{}-{}", options.name, options.job_uuid, options.slot));
}

std::string encode_cursor(const Cursor& cursor) {
  if (!cursor.part) return fmt::format("v1 txid={}", cursor.txid);
  return fmt::format("v2 txid={} rows={} hash={}", cursor.txid, cursor.part->rows,
                     cursor.part->last_hash);
}

Cursor decode_cursor(const std::string& text, const std::string& topic) {
  Cursor cursor;
  Cursor::Part part;
  if (std::sscanf(text.c_str(), "v%*d txid=%" SCNu64 " rows=%" SCNu64 " hash=%" SCNu64,
                  &cursor.txid, &part.rows, &part.last_hash) == 3) {
    cursor.part = part;
  }
  if (encode_cursor(cursor) == text) return cursor;
  throw Error(fmt::format(
      "the last record of Kafka topic '{}' is not a cursor that this version can read; run the "
      "Tine that wrote it, and let nothing else write there",
      topic));
}

std::optional<std::string> inspect_cursor_topic(Client& client, const std::string& topic,
                                                const Layout& outputs, const Patience& patience) {
  const Layout own = client.layout(topic, patience);
  if (own.topics.empty()) throw Retry(fmt::format("Kafka does not know '{}' just now", topic));
  if (own.partitions(topic) != 1) {
    throw Error(fmt::format("its cursor's topic, '{}', has {} partitions; create it anew with one",
                            topic, own.partitions(topic)));
  }
  const auto policy = topic_setting(client, topic, "cleanup.policy", patience);
  if (policy && *policy != "compact") {
    throw Error(fmt::format(
        "its cursor's topic, '{}', has cleanup.policy={}, which could delete the cursor; set it to "
        "compact",
        topic, *policy));
  }
  for (const auto& [output, partitions] : outputs.topics) {
    if (own.replicas(topic) >= outputs.replicas(output)) continue;
    return fmt::format(
        "Kafka topic '{}' has {} replicas, but its cursor's topic, '{}', has {}, so the sink "
        "stalls "
        "sooner when brokers are down. Give it as many, as docs/operations/kafka-cluster.md says",
        output, outputs.replicas(output), topic, own.replicas(topic));
  }
  return std::nullopt;
}

std::optional<Cursor> read_cursor(Consumer& consumer, const std::string& topic,
                                  const Patience& patience, bool shut_out) {
  const Message last = last_cursor(consumer, topic, patience, shut_out);
  if (!last) return std::nullopt;
  return decode_cursor(std::string(bytes_at(last->payload, last->len).value_or("")), topic);
}

std::string writer_of(const SinkOptions& options, const std::string& topic) {
  return topic + " " + options.job;
}

std::optional<std::string> earlier_cursor_topic(Consumer& consumer, const SinkOptions& options,
                                                const std::string& topic,
                                                const Patience& patience) {
  constexpr std::size_t kUuidBytes = 36;
  const std::string of_job = cursor_topic_prefix(options.job);
  const std::string of_sink = of_job + topic_safe(fmt::format("{:.100}-", options.name));
  for (const auto& [name, partitions] : consumer.whole_layout(patience).topics) {
    if (!name.starts_with(of_job) || name.find(options.job_uuid) != std::string::npos) continue;
    const Message last = last_cursor(consumer, name, patience, false);
    if (!last) continue;
    const bool is_of_sink =
        name.starts_with(of_sink) && name.rfind('-') == of_sink.size() + kUuidBytes;
    const auto writer = writer_in(*last);
    if (writer ? writer == writer_of(options, topic) : is_of_sink) return name;
  }
  return std::nullopt;
}

}  // namespace tine::detail::kafka
