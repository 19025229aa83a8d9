#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kafka_testing.hpp"
#include "tine/detail/kafka.hpp"

namespace tine::test {

struct Rows final : OutputBatch {
  Rows(TxId txid, std::vector<KafkaRecord> all) : id(txid), records(std::move(all)) {}

  TxId txid() const override { return id; }

  void for_each(const std::function<void(const RawRecord&)>& visit) const override {
    std::int64_t row = first_offset;
    for (const auto& record : records) {
      std::vector<RawHeader> headers;
      for (const auto& [name, value] : record.headers) headers.push_back({name, value});
      visit({record.key, record.value, headers, record.timestamp, row++});
    }
    after_last();
  }

  TxId id;
  std::int64_t first_offset = 0;
  std::vector<KafkaRecord> records;
  /// Runs in the middle of the sink's transaction.
  std::function<void()> after_last = [] {};
};

inline Rows rows(TxId txid, const std::vector<std::string>& values) {
  std::vector<KafkaRecord> records;
  for (const auto& value : values) records.push_back({.key = "key", .value = value});
  return {txid, std::move(records)};
}

/// Bytes that do not compress.
inline std::string noise(std::size_t size, unsigned seed = 3) {
  std::mt19937 random(seed);
  std::string bytes(size, ' ');
  for (char& c : bytes) c = static_cast<char>(random());
  return bytes;
}

inline SinkOptions new_sink_options() {
  return {.job = "job", .name = "out", .job_uuid = unique_name("uuid")};
}

inline void write(Sink& sink, const Rows& batch) {
  const OutputBatch* const only = &batch;
  sink.write({&only, 1});
}

/// Opens as the engine does: again after each Retry.
inline std::optional<TxId> open(Sink& sink) {
  std::optional<TxId> cursor;
  const bool opened = eventually([&] {
    try {
      cursor = sink.open();
      return true;
    } catch (const Retry&) {
      return false;
    }
  });
  return opened ? cursor : sink.open();
}

}  // namespace tine::test
