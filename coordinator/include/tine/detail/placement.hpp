#pragma once

#include <boost/describe/class.hpp>
#include <cstdint>

namespace tine::detail {

/// One worker's share of a job in a cluster.
struct Placement {
  /// Rises with each rescale.
  std::uint32_t layout = 0;
  std::uint32_t slot = 0;
  std::uint32_t workers = 1;

  /// It owns the shards for which `owner_of(shard, shards, workers)` is its slot.
  bool operator==(const Placement&) const = default;
  BOOST_DESCRIBE_CLASS(Placement, (), (layout, slot, workers), (), ())
};

}  // namespace tine::detail
