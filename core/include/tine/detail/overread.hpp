#pragma once

#include <cstddef>
#include <cstdint>

namespace tine::detail {

/// Whether `size` bytes can be loaded from `at`, given that the first one can. Reading on within a
/// page cannot fault, and saves a branch on a length that would often be mispredicted. The caller
/// must mask off what is not its own.
inline bool may_overread([[maybe_unused]] const char* at, [[maybe_unused]] std::size_t size) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;
#else
  constexpr std::size_t kPageBytes = 4096;
  return reinterpret_cast<std::uintptr_t>(at) % kPageBytes <= kPageBytes - size;
#endif
}

}  // namespace tine::detail
