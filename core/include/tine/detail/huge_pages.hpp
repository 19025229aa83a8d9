#pragma once

#include <cstddef>
#include <vector>

namespace tine::detail {

void* allocate_table(std::size_t bytes);
void free_table(void* table, std::size_t bytes) noexcept;

/// Puts large blocks on huge pages. With small ones, each look-up in a table of megabytes waits for
/// an address translation, which no prefetch hides.
template <class T>
struct TableAllocator {
  using value_type = T;

  TableAllocator() = default;
  template <class Other>
  explicit TableAllocator(const TableAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_table(count * sizeof(T))); }
  void deallocate(T* table, std::size_t count) noexcept { free_table(table, count * sizeof(T)); }
  bool operator==(const TableAllocator&) const = default;
};

/// The slots of a hash table.
template <class Slot>
using Slots = std::vector<Slot, TableAllocator<Slot>>;

}  // namespace tine::detail
