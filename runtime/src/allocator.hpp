#pragma once

#include <cstddef>

namespace tine::detail {

/// Sets the process's allocator up for a job with that much --memory.
void tune_allocator(std::size_t memory);

}  // namespace tine::detail
