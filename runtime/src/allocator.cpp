#include "allocator.hpp"

#ifdef TINE_MIMALLOC
#include <malloc.h>
#include <mimalloc.h>

#include <cstdlib>
#include <new>

namespace {

template <class Allocate>
void* allocated(Allocate allocate) {
  while (true) {
    if (void* const memory = allocate()) [[likely]] {
      return memory;
    }
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
}

// By libc's names, so that they match the `delete` of a preloaded allocator too.
void* new_memory(std::size_t size) {
  return allocated([=] { return std::malloc(size); });
}
void* new_memory(std::size_t size, std::align_val_t alignment) {
  return allocated([=] { return memalign(static_cast<std::size_t>(alignment), size); });
}

}  // namespace

// Built as C, mimalloc's own abort in silence when they fail. These are weak, so that a job can
// have its own.
[[gnu::weak]] void* operator new(std::size_t size) { return new_memory(size); }
[[gnu::weak]] void* operator new[](std::size_t size) { return new_memory(size); }
[[gnu::weak]] void* operator new(std::size_t size, std::align_val_t alignment) {
  return new_memory(size, alignment);
}
[[gnu::weak]] void* operator new[](std::size_t size, std::align_val_t alignment) {
  return new_memory(size, alignment);
}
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
