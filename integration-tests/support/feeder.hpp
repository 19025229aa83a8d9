#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "kafka_testing.hpp"

namespace tine::test {

/// Appends to a topic at a steady pace. Record n goes to partition n % `partitions`, so its offset
/// is n / `partitions`.
class Feeder {
 public:
  Feeder(const KafkaTopic& topic, int partitions, int per_millisecond,
         std::function<std::string(std::int64_t)> record)
      : fed_(std::async(std::launch::async, [=, this, &topic] {
          KafkaProducer producer(topic);
          std::int64_t count = 0;
          while (!done_) {
            for (int i = 0; i < 10 * per_millisecond; ++i, ++count) {
              producer.send({.value = record(count), .partition = int(count % partitions)});
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
          }
          producer.flush();
          return count;
        })) {}

  ~Feeder() { done_ = true; }

  /// Returns how many records the topic has.
  std::int64_t finish() {
    done_ = true;
    return fed_.get();
  }

 private:
  std::atomic<bool> done_ = false;
  std::future<std::int64_t> fed_;
};

}  // namespace tine::test
