#pragma once

#include <cstddef>
#include <cstdint>

namespace tine::detail {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kOverreads = false;
#else
inline constexpr bool kOverreads = true;
#endif

/// Whether `size` bytes can be loaded from `at`, given that the first one can. Reading on within a
/// page cannot fault, and saves a branch on a length that would often be mispredicted. The caller
/// must mask off what is not its own.
inline bool may_overread(const char* at, std::size_t size) {
  constexpr std::size_t kPageBytes = 4096;
  return kOverreads && reinterpret_cast<std::uintptr_t>(at) % kPageBytes <= kPageBytes - size;
}

}  // namespace tine::detail
