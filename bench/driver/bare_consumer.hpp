#pragma once

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <future>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace tine::bench {

inline constexpr int kPartitions = 4;

inline std::string_view value_of(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

/// What Tine is compared with, so it shares no code with Tine. It reads committed records from the
/// start of a topic, and verifies their checksums.
class BareConsumer {
 public:
  /// It reads the partitions whose number is `share` modulo `shares`.
  BareConsumer(const std::string& broker, const std::string& topic, int share = 0, int shares = 1) {
    std::array<char, 512> error{};
    rd_kafka_conf_t* const config = rd_kafka_conf_new();
    for (const auto& [name, value] : {std::pair("bootstrap.servers", broker.c_str()),
                                      {"isolation.level", "read_committed"},
                                      {"check.crcs", "true"},
                                      {"enable.auto.commit", "false"},
                                      {"enable.auto.offset.store", "false"},
                                      {"enable.partition.eof", "true"},
                                      {"socket.nagle.disable", "true"},
                                      {"fetch.wait.max.ms", "10"},
                                      // A full queue would pause fetching for a second.
                                      {"queued.min.messages", "10000000"},
                                      {"queued.max.messages.kbytes", "2000000"}}) {
      if (rd_kafka_conf_set(config, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK) {
        throw std::runtime_error(error.data());
      }
    }
    client_ = rd_kafka_new(RD_KAFKA_CONSUMER, config, error.data(), error.size());
    if (client_ == nullptr) throw std::runtime_error(error.data());
    topic_ = rd_kafka_topic_new(client_, topic.c_str(), nullptr);
    queue_ = rd_kafka_queue_new(client_);

    // Fetching starts at once only if the leaders are known.
    const rd_kafka_metadata_t* metadata = nullptr;
    check(rd_kafka_metadata(client_, 0, topic_, &metadata, 60'000));
    rd_kafka_metadata_destroy(metadata);
    for (int partition = share; partition < kPartitions; partition += shares) {
      if (rd_kafka_consume_start_queue(topic_, partition, 0, queue_)) check(rd_kafka_last_error());
      partitions_.push_back(partition);
    }
  }
  BareConsumer(const BareConsumer&) = delete;
  BareConsumer& operator=(const BareConsumer&) = delete;

  ~BareConsumer() {
    for (const int partition : partitions_) rd_kafka_consume_stop(topic_, partition);
    rd_kafka_queue_destroy(queue_);
    rd_kafka_topic_destroy(topic_);
    rd_kafka_destroy(client_);
  }

  /// Visits the records that have come, as soon as there are any. `visit` may not throw.
  template <class Visit>
  void poll(Visit visit) {
    auto failure = RD_KAFKA_RESP_ERR_NO_ERROR;
    auto serve = [&](const rd_kafka_message_t& message) {
      if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        visit(message);
      } else if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        ++ends_;
      } else {
        failure = message.err;
      }
    };
    const auto call = [](rd_kafka_message_t* message, void* served) {
      (*static_cast<decltype(serve)*>(served))(*message);
    };
    rd_kafka_consume_callback_queue(queue_, 100, call, &serve);
    check(failure);
  }

  // For a topic that nobody writes to.
  bool ended() const { return ends_ >= partitions_.size(); }
  template <class Visit>
  void read_to_end(Visit visit) {
    while (!ended()) poll(visit);
  }

 private:
  static void check(rd_kafka_resp_err_t code) {
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(code));
  }

  rd_kafka_t* client_ = nullptr;
  rd_kafka_topic_t* topic_ = nullptr;
  rd_kafka_queue_t* queue_ = nullptr;
  std::vector<int> partitions_;
  std::size_t ends_ = 0;
};

/// Runs `count(share, shares)` on a thread for each core.
template <class Count>
long sum_of_shares(Count count) {
  const int shares = std::clamp<int>(std::thread::hardware_concurrency(), 1, kPartitions);
  std::vector<std::future<long>> counts;
  for (int share = 0; share < shares; ++share)
    counts.push_back(std::async(std::launch::async, count, share, shares));
  long total = 0;
  for (auto& one : counts) total += one.get();
  return total;
}

}  // namespace tine::bench
