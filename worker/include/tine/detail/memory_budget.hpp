#pragma once

#include <algorithm>

#include "tine/detail/engine_options.hpp"

namespace tine::detail {

/// How --memory is shared out. Several parts exist more than once at a time, as noted.
struct MemoryBudget {
  explicit MemoryBudget(const EngineOptions& options) {
    constexpr std::size_t kMiB = std::size_t{1} << 20;
    // Code, stacks, the libraries' own structures, and what compactions and sorts take for a while.
    const std::size_t shared = options.memory - std::min(options.memory / 2, 56 * kMiB);
    row_caches = options.cache_bytes != 0 ? options.cache_bytes : shared / 3;
    block_cache = shared / 8;
    prefetch = std::min(shared / 6, 128 * kMiB);
    checkpoint = options.checkpoint_bytes != 0 ? options.checkpoint_bytes
                                               : std::min(shared / 10, 128 * kMiB);
    log = options.checkpoint_bytes != 0 ? checkpoint : std::min(8 * checkpoint, 128 * kMiB);
    batch = std::min(shared / 48, 16 * kMiB);
    outboxes = std::min(shared / 24, 64 * kMiB);
  }

  std::size_t row_caches;
  std::size_t block_cache;
  std::size_t prefetch;
  /// Two generations, and their indexes if they are read.
  std::size_t checkpoint;
  /// What is logged between two checkpoints. It takes no memory, but a restart reads it.
  std::size_t log;
  /// What one batch may shuffle and output. Its delta is held until it commits.
  std::size_t batch;
  /// Committed output that waits for the sinks, and as much again inside them.
  std::size_t outboxes;
};

}  // namespace tine::detail
