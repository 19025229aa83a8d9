#include "tine/detail/out_of_memory.hpp"

#include <cstdio>
#include <cstdlib>
#include <new>
#include <utility>

namespace tine::detail {
namespace {

thread_local bool reports_out_of_memory = false;

}  // namespace

void out_of_memory() {
  if (reports_out_of_memory) throw std::bad_alloc();
  // The log would allocate, and this thread may hold its lock.
  std::fputs("error: the process ran out of memory\n", stderr);
  std::_Exit(1);
}

void watch_allocations() {
  if (std::get_new_handler() == nullptr) std::set_new_handler(out_of_memory);
}

ReportsOutOfMemory::ReportsOutOfMemory()
    : reported_before_(std::exchange(reports_out_of_memory, true)) {}

ReportsOutOfMemory::~ReportsOutOfMemory() { reports_out_of_memory = reported_before_; }

}  // namespace tine::detail
