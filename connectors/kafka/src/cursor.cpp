#include "cursor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "address.hpp"
#include "admin.hpp"
#include "loss.hpp"

namespace tine::detail::kafka {
namespace {

constexpr std::string_view kFormat = "v1 txid=";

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

/// The last committed cursor at or after `from`.
Message scan(Consumer& consumer, const Partition& partition, std::int64_t from,
             const Patience& patience, bool shut_out) {
  Fetch fetch(consumer, partition, from);
  Message last;
  std::optional<std::int64_t> open_at;
  while (true) {
    auto message = next_message(fetch, partition, std::exchange(open_at, std::nullopt), patience);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      last = std::move(message);
    } else if (message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      consumer.fail(message->err, "read " + name_of(partition));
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
    Message cursor = scan(consumer, partition, from, patience, shut_out);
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
  return topic_safe(fmt::format("{}{:.60}-{:.100}-{}-{}", kCursorTopicPrefix, options.job,
                                options.name, options.job_uuid, options.slot));
}

std::string encode_cursor(TxId txid) { return fmt::format("{}{}", kFormat, txid); }

TxId decode_cursor(std::string_view text, const std::string& topic) {
  TxId txid = 0;
  if (text.starts_with(kFormat)) {
    const char* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + kFormat.size(), end, txid);
    if (parsed.ec == std::errc() && parsed.ptr == end) return txid;
  }
  throw Error(fmt::format(
      "the last record of Kafka topic '{}' is not a cursor that this version can read; run the "
      "Tine that wrote it, and let nothing else write there",
      topic));
}

void ensure_cursor_topic(Client& client, const std::string& topic, const Patience& patience) {
  if (client.partition_count(topic, patience) != 0) return;
  create_topic(client, topic, 1,
               {{"cleanup.policy", "compact"},
                {"segment.bytes", std::to_string(16 << 20)},
                {"unclean.leader.election.enable", "false"}},
               patience);
  while (client.partition_count(topic, patience) == 0) client.poll(2);
}

std::optional<TxId> read_cursor(Consumer& consumer, const std::string& topic,
                                const Patience& patience, bool shut_out) {
  const Message last = last_cursor(consumer, topic, patience, shut_out);
  if (!last) return std::nullopt;
  return decode_cursor(bytes_at(last->payload, last->len).value_or(""), topic);
}

std::string writer_of(const SinkOptions& options, const std::string& topic) {
  return topic + " " + options.job;
}

std::optional<std::string> earlier_cursor_topic(Consumer& consumer, const SinkOptions& options,
                                                const std::string& topic,
                                                const Patience& patience) {
  constexpr std::size_t kUuidBytes = 36;
  const std::string of_job = topic_safe(fmt::format("{}{:.60}-", kCursorTopicPrefix, options.job));
  const std::string of_sink = of_job + topic_safe(fmt::format("{:.100}-", options.name));
  for (const auto& [name, partitions] : consumer.all_partition_counts(patience)) {
    if (partitions == 0 || !name.starts_with(of_job) ||
        name.find(options.job_uuid) != std::string::npos) {
      continue;
    }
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
