#include "memory_connectors.hpp"

#include "tine/detail/csv_rows.hpp"

namespace tine::detail {
namespace {

using Records = std::deque<Record<std::string>>;

class MemoryReader final : public PartitionReader {
 public:
  MemoryReader(const Records& records, std::int64_t offset, bool csv)
      : records_(records), next_(static_cast<std::size_t>(offset)), csv_(csv) {}

  std::span<const RawRecord> read(std::size_t limit) override {
    chunk_.clear();
    headers_.clear();
    for (; next_ < records_.size() && chunk_.size() < limit; ++next_) {
      if (csv_ && next_ == 0) continue;
      const Record<std::string>& record = records_[next_];
      std::vector<RawHeader>& headers = headers_.emplace_back();
      for (const Header& header : record.headers) headers.push_back({header.name, header.value});
      if (csv_) headers = {{kCsvSeparator, ","}, {kCsvHeader, records_.front().value}};
      chunk_.push_back(
          {record.key, record.value, headers, record.timestamp, static_cast<std::int64_t>(next_)});
    }
    return chunk_;
  }

  Position position() override { return {static_cast<std::int64_t>(next_)}; }
  std::int64_t lag() override { return static_cast<std::int64_t>(records_.size() - next_); }
  bool caught_up() override { return lag() == 0; }

 private:
  const Records& records_;
  std::size_t next_;
  bool csv_;
  std::vector<RawRecord> chunk_;
  std::deque<std::vector<RawHeader>> headers_;
};

class MemorySource final : public Source {
 public:
  MemorySource(const MemoryTopic& topic, const SourceOptions& options)
      : topic_(topic), name_(options.name), csv_(!options.csv_columns.empty()) {}

  std::vector<Partition> partitions() override {
    std::vector<Partition> all(topic_.partitions.size(), {name_});
    for (std::size_t at = 0; at < all.size(); ++at) all[at].number = static_cast<std::int32_t>(at);
    return all;
  }

  Position start(const Partition& /*partition*/, const Start& /*start*/) override { return {}; }

  std::unique_ptr<PartitionReader> open(const Partition& partition, const Position& position,
                                        std::size_t /*thread*/) override {
    return std::make_unique<MemoryReader>(
        topic_.partitions[static_cast<std::size_t>(partition.number)], position.offset, csv_);
  }

 private:
  const MemoryTopic& topic_;
  std::string name_;
  bool csv_;
};

class MemoryRegistry final : public SchemaRegistry {
 public:
  std::shared_ptr<const SchemaText> find(std::uint32_t id) override {
    const std::lock_guard lock(mutex_);
    if (id >= schemas_.size())
      throw Error("the test's registry has no schema " + std::to_string(id));
    return schemas_[id];
  }

  std::uint32_t add(const std::string& /*subject*/, const SchemaText& schema) override {
    const std::lock_guard lock(mutex_);
    std::uint32_t id = 0;
    while (id < schemas_.size() && schemas_[id]->text != schema.text) ++id;
    if (id == schemas_.size()) schemas_.push_back(std::make_shared<SchemaText>(schema));
    return id;
  }

  // It keeps no subjects, so every schema is compatible.
  std::vector<std::string> subjects() override { return {}; }
  void check(const std::string& /*subject*/, const SchemaText& /*schema*/) override {}

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const SchemaText>> schemas_;
};

class MemorySink final : public Sink {
 public:
  explicit MemorySink(MemoryOutput& output) : output_(output) {}

  std::optional<TxId> open() override {
    const std::lock_guard lock(output_.mutex);
    return output_.cursor;
  }

  void write(std::span<const OutputBatch* const> batches) override {
    const std::lock_guard lock(output_.mutex);
    for (const OutputBatch* batch : batches) {
      batch->for_each([&](const RawRecord& raw) {
        Record<std::string> record{.key = std::optional<std::string>(raw.key),
                                   .value = std::optional<std::string>(raw.value),
                                   .timestamp = raw.timestamp,
                                   .topic = std::string(raw.topic)};
        for (const RawHeader& header : raw.headers) {
          record.headers.push_back(
              {std::string(header.name), std::optional<std::string>(header.value)});
        }
        output_.records.push_back(std::move(record));
      });
      output_.cursor = batch->txid();
    }
  }

 private:
  MemoryOutput& output_;
};

}  // namespace

SourceFactory memory_source(const MemoryTopic& topic) {
  return [&topic](const SourceOptions& options) {
    return std::make_unique<MemorySource>(topic, options);
  };
}

SinkFactory memory_sink(MemoryOutput& output) {
  return [&output](const SinkOptions& /*options*/) { return std::make_unique<MemorySink>(output); };
}

std::shared_ptr<SchemaRegistry> memory_registry() { return std::make_shared<MemoryRegistry>(); }

}  // namespace tine::detail
