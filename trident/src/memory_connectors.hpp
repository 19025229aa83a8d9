#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "tine/detail/schema_registry.hpp"
#include "tine/sink.hpp"
#include "tine/source.hpp"

// The test driver's sources and sinks. They outlive the engines that use them.
namespace tine::detail {

/// It may change only while no batch runs.
struct MemoryTopic {
  std::vector<std::deque<Record<std::string>>> partitions;
};

SourceFactory memory_source(const MemoryTopic& topic);

struct MemoryOutput {
  mutable std::mutex mutex;
  std::vector<Record<std::string>> records;
  std::optional<TxId> cursor;
};

SinkFactory memory_sink(MemoryOutput& output);
std::shared_ptr<SchemaRegistry> memory_registry();

}  // namespace tine::detail
