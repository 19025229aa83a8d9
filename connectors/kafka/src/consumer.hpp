#pragma once

#include <exception>
#include <optional>
#include <string_view>

#include "client.hpp"

namespace tine::detail::kafka {

struct FetchLimits {
  /// A queue that holds about this much memory gets no further fetch.
  std::size_t queue_bytes = std::size_t{4} << 20;
  /// Compressed bytes of one partition in one fetch. Kafka sends at least one producer's batch.
  std::size_t fetch_bytes = std::size_t{256} << 10;
  /// How many partitions may have that much in one fetch.
  std::size_t partitions = 1;
  /// How long the broker holds a fetch that finds nothing. Other partitions wait meanwhile.
  int wait_ms = 5;
};

inline std::optional<std::string_view> bytes_at(const void* data, std::size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

/// A read_committed client that belongs to no group, and fetches partitions into queues.
class Consumer : public Client {
 public:
  Consumer(std::string brokers, const Properties& properties, const FetchLimits& limits = {});

  void start(const Partition& partition, std::int64_t offset, rd_kafka_queue_t* into);
  void stop(const Partition& partition);

  /// Shows `visit` all the messages that wait, which costs librdkafka one lock, not one for each.
  /// If it throws, the rest are dropped. Returns false if nothing left the queue, not even a
  /// transaction marker.
  template <class Visit>
  static bool drain(rd_kafka_queue_t* queue, Visit visit) {
    if (rd_kafka_queue_length(queue) == 0) return false;
    std::exception_ptr thrown;
    auto guarded = [&](const rd_kafka_message_t& message) {
      try {
        if (!thrown) visit(message);
      } catch (...) {
        thrown = std::current_exception();
      }
    };
    const auto call = [](rd_kafka_message_t* message, void* own) {
      (*static_cast<decltype(guarded)*>(own))(*message);
    };
    rd_kafka_consume_callback_queue(queue, 0, call, &guarded);
    if (thrown) std::rethrow_exception(thrown);
    return true;
  }
  /// Has fetching go on at once for queues that are no longer full.
  void rouse();

  /// The high watermark as of the latest fetch, or a negative number.
  std::int64_t high_watermark(const Partition& partition) const;

 private:
  void forward(const Partition& partition, rd_kafka_queue_t* into);

  std::string username_;
  std::string password_;
};

/// Fetches one partition into a queue of its own while it exists.
class Fetch {
 public:
  Fetch(Consumer& consumer, Partition partition, std::int64_t offset)
      : consumer_(consumer),
        partition_(std::move(partition)),
        queue_(rd_kafka_queue_new(consumer.get())) {
    consumer_.start(partition_, offset, queue_.get());
  }
  ~Fetch() { consumer_.stop(partition_); }

  rd_kafka_queue_t* queue() const { return queue_.get(); }

  /// The next record, end-of-partition notice or error.
  Message await(const Patience& patience);

 private:
  Consumer& consumer_;
  Partition partition_;
  Queue queue_;
};

}  // namespace tine::detail::kafka
