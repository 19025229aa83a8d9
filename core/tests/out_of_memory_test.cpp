#include "tine/detail/out_of_memory.hpp"

#include <gtest/gtest.h>

#include <new>
#include <thread>

namespace tine::detail {
namespace {

TEST(OutOfMemory, ThrowsOnlyWhereItIsReported) {
  const auto ends = testing::ExitedWithCode(1);
  {
    const ReportsOutOfMemory reports;
    EXPECT_THROW(out_of_memory(), std::bad_alloc);
    EXPECT_EXIT(std::thread(out_of_memory).join(), ends, "ran out of memory");
  }
  EXPECT_EXIT(out_of_memory(), ends, "ran out of memory");
}

TEST(OutOfMemory, LeavesAProgramItsOwnHandler) {
  const std::new_handler before = std::set_new_handler(nullptr);
  watch_allocations();
  EXPECT_EQ(std::set_new_handler(std::terminate), &out_of_memory);
  watch_allocations();
  EXPECT_EQ(std::set_new_handler(before), &std::terminate);
}

}  // namespace
}  // namespace tine::detail
