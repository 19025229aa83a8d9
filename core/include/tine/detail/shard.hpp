#pragma once

#include <cstdint>
#include <string_view>

namespace tine::detail {

using Shard = std::uint16_t;

inline constexpr std::uint32_t kDefaultShards = 128;
inline constexpr std::uint32_t kMaxShards = 4096;

/// XXH3. Stored keys depend on it.
std::uint64_t stable_hash(std::string_view bytes);

inline Shard shard_of_hash(std::uint64_t hash, std::uint32_t shards) {
  return static_cast<Shard>(((hash >> 32) * shards) >> 32);
}

/// Threads own ranges of shards.
inline std::size_t owner_of(Shard shard, std::uint32_t shards, std::size_t threads) {
  return shard * threads / shards;
}

/// The one shard that holds all the rows of a bolt's task. Tasks are spread evenly.
inline Shard shard_of_task(std::size_t task, std::size_t tasks, std::uint32_t shards) {
  return static_cast<Shard>((2 * task + 1) * shards / (2 * tasks));
}

}  // namespace tine::detail
