#pragma once

#include "tine/detail/progress.hpp"

namespace tine::detail {

/// So many partitions, each of about the size of one in Kafka.
inline Progress progress_of(std::int32_t partitions) {
  Progress progress;
  for (std::int32_t number = 0; number < partitions; ++number) {
    progress.partitions.push_back({"in", {"topic", number}, {0, std::string(48, 't')}});
  }
  return progress;
}

inline void read_a_record(Progress& progress, std::size_t id) {
  PartitionProgress moved = progress.partitions[id];
  ++moved.position.offset;
  progress.partitions.set(id, std::move(moved));
}

inline std::vector<std::int64_t> offsets_in(const Progress& progress) {
  std::vector<std::int64_t> offsets;
  for (const PartitionProgress& one : progress.partitions) offsets.push_back(one.position.offset);
  return offsets;
}

}  // namespace tine::detail
