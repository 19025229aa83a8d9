#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "kafka_testing.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::test {

using Positions = std::map<Partition, Position>;
using Values = std::vector<std::string>;

/// PREFIX0, PREFIX1, ... from `first` up to, but not including, `end`.
inline Values numbered(const std::string& prefix, int first, int end) {
  Values values;
  for (int i = first; i < end; ++i) values.push_back(prefix + std::to_string(i));
  return values;
}

struct ReadingOptions {
  Positions from;
  Start start;
  std::size_t threads = 1;
  std::size_t prefetch_bytes = std::size_t{32} << 20;
  detail::KafkaSettings settings;
};

/// Drives a source as the engine does, and keeps what it reads.
class Reading {
 public:
  explicit Reading(const std::string& address, ReadingOptions options = {})
      : options_(std::move(options)),
        source(detail::make_kafka_source(address,
                                         {.job = job,
                                          .name = "in",
                                          .threads = options_.threads,
                                          .prefetch_bytes = options_.prefetch_bytes,
                                          .headers = true,
                                          .wake = [this] { wake(); }},
                                         options_.settings)) {
    open_new_partitions();
  }

  /// Reads until `done`, resting between wakes. False if that takes two minutes.
  [[nodiscard]] bool until(const std::function<bool()>& done) {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 120s;
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      open_new_partitions();
      if (read_each() || done()) continue;
      std::unique_lock lock(mutex_);
      signal_.wait_for(lock, 200ms, [this] { return woken_; });
      woken_ = false;
    }
    return true;
  }

  [[nodiscard]] bool until_count(std::size_t wanted) {
    return until([&] { return count >= wanted; });
  }

  /// Also waits for the lag to reach 0.
  [[nodiscard]] bool catch_up() {
    return until([this] {
      for (auto& [partition, reader] : readers) {
        if (!reader->caught_up() || reader->lag() != 0) return false;
      }
      return true;
    });
  }

  /// The text of the InputLost that reading on ends in.
  std::string loss() {
    try {
      std::ignore = until([] { return false; });
    } catch (const InputLost& lost) {
      return lost.what();
    }
    return "nothing was lost";
  }

  Positions positions() {
    Positions all;
    for (auto& [partition, reader] : readers) all[partition] = reader->position();
    return all;
  }

  Values values() const {
    Values all;
    for (const auto& record : records) all.push_back(record.value.value_or("null"));
    return all;
  }

  std::size_t wakes() {
    const std::lock_guard lock(mutex_);
    return wakes_;
  }

 private:
  void wake() {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    ++wakes_;
    signal_.notify_one();
  }

  void open_new_partitions() {
    for (const auto& partition : source->partitions()) {
      if (readers.contains(partition)) continue;
      const auto saved = options_.from.find(partition);
      const auto position =
          saved == options_.from.end() ? source->start(partition, options_.start) : saved->second;
      auto reader = source->open(partition, position, readers.size() % options_.threads);
      readers[partition] = std::move(reader);
    }
  }

  bool read_each() {
    const std::size_t before = count;
    for (auto& [partition, reader] : readers) {
      if (!wanted(partition)) continue;
      for (const auto& raw : reader->read(1000)) {
        ++count;
        visit(partition, raw);
      }
    }
    return count != before;
  }

  void keep(const Partition& partition, const RawRecord& raw) {
    auto& record = records.emplace_back();
    record = {.key = std::optional<std::string>(raw.key),
              .value = std::optional<std::string>(raw.value),
              .timestamp = raw.timestamp,
              .topic = partition.topic,
              .partition = partition.number,
              .offset = raw.offset};
    for (const auto& [name, value] : raw.headers) {
      record.headers.push_back({std::string(name), std::optional<std::string>(value)});
    }
  }

  ReadingOptions options_;
  std::mutex mutex_;
  std::condition_variable signal_;
  bool woken_ = false;
  std::size_t wakes_ = 0;

 public:
  std::string job = unique_name("job");
  std::unique_ptr<Source> source;
  std::map<Partition, std::unique_ptr<PartitionReader>> readers;
  std::vector<KafkaRecord> records;
  std::size_t count = 0;
  std::function<bool(const Partition&)> wanted = [](const Partition&) { return true; };
  std::function<void(const Partition&, const RawRecord&)> visit =
      [this](const Partition& partition, const RawRecord& raw) { keep(partition, raw); };
};

/// Where a job that has read the whole topic would go on.
inline Positions read_through(const KafkaTopic& topic) {
  Reading reading(topic.address());
  if (!reading.catch_up()) throw Error("cannot catch up with " + topic.name());
  return reading.positions();
}

}  // namespace tine::test
