#pragma once

#include "tine/sink.hpp"

namespace tine::detail {

/// A sink whose writes begin with a wait, so that batches which commit meanwhile may as well join.
class GatheringSink {
 public:
  using Batches = std::span<const OutputBatch* const>;

  virtual ~GatheringSink() = default;

  /// As Sink::write. It may call `gather`, which gives those batches and any that have come since.
  /// It must then write them all, and the earlier span is no longer valid.
  virtual void write_gathering(Batches batches, const std::function<Batches()>& gather) = 0;
};

}  // namespace tine::detail
