#include "allocator.hpp"

#ifdef TINE_MIMALLOC
#include <mimalloc.h>
#endif

namespace tine::detail {

void tune_allocator([[maybe_unused]] std::size_t memory) {
#ifdef TINE_MIMALLOC
#if MI_MALLOC_VERSION >= 212
  constexpr auto kDelay = mi_option_purge_delay;
#else
  constexpr auto kDelay = mi_option_decommit_delay;
#endif
  // Each batch wants the pages that the last one freed. Keeping them spares the kernel clearing
  // them again, but takes a few batches' worth of memory.
  constexpr std::size_t kRoomy = std::size_t{512} << 20;
  constexpr long kKeepMs = 1000;
  constexpr std::size_t kTight = std::size_t{128} << 20;
  if (memory >= kRoomy) mi_option_set(kDelay, kKeepMs);
  if (memory < kTight) mi_option_set(kDelay, 0);
#endif
}

}  // namespace tine::detail
