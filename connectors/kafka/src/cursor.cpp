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
std::optional<TxId> scan(Consumer& consumer, const Partition& partition, std::int64_t from,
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
  if (!last) return std::nullopt;
  return decode_cursor(bytes_at(last->payload, last->len).value_or(""), partition.topic);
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
  const Partition partition{topic, 0};
  const auto extent = extent_of(consumer, partition, patience);
  // Any number of aborted cursors may follow the last committed one.
  for (std::int64_t window = 16;; window *= 16) {
    const auto from = std::max(extent.low, extent.end - window);
    const auto cursor = scan(consumer, partition, from, patience, shut_out);
    if (cursor || from == extent.low) return cursor;
  }
}

}  // namespace tine::detail::kafka
