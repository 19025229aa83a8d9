#include <fmt/core.h>

#include <cstring>

#include "address.hpp"
#include "consumer.hpp"
#include "log_writer.hpp"
#include "loss.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::detail {
namespace kafka {
namespace {

constexpr FetchLimits kScanLimits{.queue_bytes = std::size_t{16} << 20,
                                  .fetch_bytes = std::size_t{4} << 20};
constexpr FetchLimits kPeekLimits{.queue_bytes = 1, .fetch_bytes = 1};
/// How long a failure waits to hear whether the topic is gone.
constexpr auto kInquiry = std::chrono::milliseconds(500);

TxId txid_of(const rd_kafka_message_t& message) {
  return static_cast<TxId>(rd_kafka_message_timestamp(&message, nullptr));
}

class KafkaFrameLog final : public FrameLog {
 public:
  KafkaFrameLog(std::shared_ptr<LogTopic> topic, int slot, std::function<bool()> cancelled)
      : topic_(std::move(topic)),
        partition_{topic_->name(), slot},
        cancelled_(std::move(cancelled)),
        writer_(std::in_place, *topic_, slot, cancelled_) {}

  void append(TxId txid, std::span<const std::string> frames) override {
    if (frames.empty()) return;
    explained([&] {
      if (cancelled_()) throw Retry("the job no longer waits for Kafka");
      if (!writer_) writer_.emplace(*topic_, partition_.number, cancelled_);
      std::int64_t offset = -1;
      try {
        offset = writer_->append(txid, frames);
      } catch (...) {
        writer_.reset();
        throw;
      }
      if (offset >= 0 && offset <= last_offset_) {
        topic_->refuse("was recreated or truncated, and has lost committed batches");
      }
      last_offset_ = std::max(last_offset_, offset);
    });
  }

  void scan(TxId from, const std::function<bool(std::string_view)>& visit) override {
    explained([&] {
      Extent extent = this->extent();
      if (const auto found = look_up(from)) {
        extent.low = *found;
      } else {
        // Either no frame is that late, or the first one is: see `look_up`.
        bool first_is_late = false;
        read(extent, kPeekLimits, [&](const rd_kafka_message_t& message) {
          first_is_late = txid_of(message) >= from;
          return false;
        });
        if (!first_is_late) return;
      }
      std::map<std::uint64_t, std::uint64_t> sequences;
      read(extent, kScanLimits, [&](const rd_kafka_message_t& message) {
        const FrameKey key = key_of(message);
        std::uint64_t& latest = sequences[key.writer];
        if (key.sequence <= latest) return true;
        latest = key.sequence;
        return visit(bytes_at(message.payload, message.len).value_or(""));
      });
    });
  }

  void trim(TxId through) override {
    explained([&] {
      const Extent extent = this->extent();
      auto keep = look_up(std::max(through, through + 1));
      if (!keep) {
        // Nothing is deleted on the strength of an answer that may be wrong.
        read(extent, kScanLimits, [&](const rd_kafka_message_t& message) {
          if (txid_of(message) > through) keep = message.offset;
          return !keep;
        });
      }
      const std::int64_t offset = keep.value_or(extent.end);
      if (offset > extent.low) topic_->delete_before(partition_, offset, patience());
    });
  }

 private:
  Patience patience() const { return {Clock::now() + topic_->timeout(), cancelled_}; }

  /// Turns a Retry into an Error if the topic is gone.
  void explained(const std::function<void()>& action) {
    try {
      action();
    } catch (const Retry&) {
      const auto cause = std::current_exception();
      try {
        topic_->require(partition_.number + 1, {Clock::now() + kInquiry, cancelled_});
      } catch (const Retry&) {
        std::rethrow_exception(cause);
      }
      throw;
    }
  }

  Extent extent() {
    topic_->require(partition_.number + 1, patience());
    return extent_of(topic_->client(), partition_, patience());
  }

  /// The offset of the first frame whose txid is at least `txid`. Kafka searches only the first
  /// segment that has one, so it also finds nothing if that is trimmed but not yet removed.
  std::optional<std::int64_t> look_up(TxId txid) {
    const auto time = static_cast<std::int64_t>(std::min<TxId>(txid, INT64_MAX));
    const auto offset =
        topic_->client().offsets_at({{partition_, time}}, patience()).at(partition_);
    return offset < 0 ? std::nullopt : std::optional(offset);
  }

  FrameKey key_of(const rd_kafka_message_t& message) const {
    FrameKey key;
    if (message.key_len != sizeof key) {
      topic_->refuse(fmt::format(
          "has a record that is not a frame, in partition {} at offset {}; let nothing else write "
          "there",
          partition_.number, message.offset));
    }
    std::memcpy(&key, message.key, sizeof key);
    return key;
  }

  void read(Extent extent, const FetchLimits& limits,
            const std::function<bool(const rd_kafka_message_t&)>& visit) {
    if (extent.low >= extent.end) return;
    Consumer consumer(topic_->brokers(), topic_->properties(), limits);
    consumer.partition_count(partition_.topic, patience());
    Fetch fetch(consumer, partition_, extent.low);
    for (Patience waiting = patience();;) {
      if (cancelled_()) throw Retry("the job no longer waits for Kafka");
      const Message message = fetch.await(waiting);
      // A new leader may not know yet how far the log is acknowledged.
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) continue;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        consumer.fail(message->err, "read " + name_of(partition_));
      }
      if (!visit(*message) || message->offset + 1 >= extent.end) return;
      waiting.deadline = Clock::now() + topic_->timeout();
    }
  }

  const std::shared_ptr<LogTopic> topic_;
  const Partition partition_;
  const std::function<bool()> cancelled_;
  std::optional<LogWriter> writer_;
  std::int64_t last_offset_ = -1;
};

class KafkaLog final : public LogService {
 public:
  explicit KafkaLog(std::shared_ptr<LogTopic> topic) : topic_(std::move(topic)) {}

  void provide(std::uint32_t slots) override { topic_->provide(static_cast<int>(slots)); }

  void check(std::uint32_t slots) override {
    topic_->require(static_cast<int>(slots), within(topic_->timeout()));
    if (slots > 0) topic_->check_settings();
  }

  std::unique_ptr<FrameLog> open(std::uint32_t slot, std::function<bool()> cancelled) override {
    return std::make_unique<KafkaFrameLog>(topic_, static_cast<int>(slot), std::move(cancelled));
  }

 private:
  std::shared_ptr<LogTopic> topic_;
};

}  // namespace
}  // namespace kafka

LogFactory kafka_log(std::string_view address, const KafkaSettings& settings) {
  using namespace kafka;
  return [brokers = log_brokers(address), properties = read_properties(settings.properties_file),
          timeout = settings.connect_timeout](const std::string& job, const std::string& uuid) {
    return std::make_unique<KafkaLog>(std::make_shared<LogTopic>(
        brokers, properties, log_topic_prefix(job) + topic_safe(uuid), timeout));
  };
}

}  // namespace tine::detail
