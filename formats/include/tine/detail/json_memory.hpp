#pragma once

#include "tine/detail/out_of_memory.hpp"

namespace tine::detail {

/// Passes on what simdjson has parsed. A failed allocation is only one of its error codes, and must
/// not be taken for a fault of the text.
template <class Result>
Result unless_out_of_memory(Result result) {
  if (result.error() == decltype(result.error())::MEMALLOC) out_of_memory();
  return result;
}

}  // namespace tine::detail
