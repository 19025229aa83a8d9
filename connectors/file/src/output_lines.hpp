#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "tine/sink.hpp"

namespace tine::detail {

/// Gives `write` each value as a line, in pieces of whole lines. A tombstone is the line `null`. If
/// a value holds a line break, this throws RowRefused before it writes anything.
void write_lines(std::span<const OutputBatch* const> batches, const SinkOptions& options,
                 const std::function<void(std::string_view)>& write);

}  // namespace tine::detail
