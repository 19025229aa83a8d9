#include "tine/detail/out_of_memory.hpp"

#include <new>
#include <utility>

#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

thread_local bool reports_out_of_memory = false;

}  // namespace

void out_of_memory() {
  if (reports_out_of_memory) throw std::bad_alloc();
  exit_with_error("the process ran out of memory");
}

void watch_allocations() {
  if (std::get_new_handler() == nullptr) std::set_new_handler(out_of_memory);
}

ReportsOutOfMemory::ReportsOutOfMemory()
    : reported_before_(std::exchange(reports_out_of_memory, true)) {}

ReportsOutOfMemory::~ReportsOutOfMemory() { reports_out_of_memory = reported_before_; }

}  // namespace tine::detail
