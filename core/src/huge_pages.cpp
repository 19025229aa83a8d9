#include "tine/detail/huge_pages.hpp"

#include <sys/mman.h>

#include <cstdint>

#include "tine/detail/out_of_memory.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::size_t in_huge_pages(std::size_t bytes) { return (bytes + kHugePage - 1) & ~(kHugePage - 1); }

}  // namespace

void* allocate_table(std::size_t bytes) {
  if (bytes < kHugePage) return ::operator new(bytes);
  // A mapping need not begin at a huge page, so a longer one is trimmed at both ends.
  const std::size_t size = in_huge_pages(bytes);
  void* const mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) out_of_memory();
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t before = in_huge_pages(address) - address;
  char* const table = static_cast<char*>(mapping) + before;
  if (before > 0) munmap(mapping, before);
  munmap(table + size, kHugePage - before);
  madvise(table, size, MADV_HUGEPAGE);
  return table;
}

void free_table(void* table, std::size_t bytes) noexcept {
  if (bytes < kHugePage) {
    ::operator delete(table);
  } else {
    munmap(table, in_huge_pages(bytes));
  }
}

}  // namespace tine::detail
