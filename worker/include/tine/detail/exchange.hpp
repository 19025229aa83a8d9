#pragma once

#include <atomic>
#include <optional>

#include "tine/detail/messages.hpp"

namespace tine::detail {

/// By slot, what one worker has for another at the end of a step. Its own is empty.
using Parcels = std::vector<std::string>;

/// A worker pulls its parcels from so many others at a time.
inline constexpr std::size_t kParallelPulls = 16;

/// Where the workers of a batch meet between steps.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// Gives each other worker its parcel, and waits for theirs. Nothing once `cancelled` is set.
  virtual std::optional<Parcels> swap(const Cut& cut, std::size_t step, Parcels given,
                                      const std::atomic<bool>& cancelled) = 0;
};

}  // namespace tine::detail
