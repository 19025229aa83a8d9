#pragma once

#include "tine/detail/placement.hpp"

namespace tine::detail {

struct ShardRange {
  std::uint32_t first = 0;
  std::uint32_t end = 0;

  bool operator==(const ShardRange&) const = default;
};

/// Those for which `owner_of` is the placement's slot.
inline ShardRange shards_of(Placement placement, std::uint32_t shards) {
  const auto first_of = [&](std::uint32_t slot) {
    return (slot * shards + placement.workers - 1) / placement.workers;
  };
  return {first_of(placement.slot), first_of(placement.slot + 1)};
}

}  // namespace tine::detail
