#include "tine/detail/out_of_memory.hpp"

#include <gtest/gtest.h>

#include <new>
#include <thread>

#include "tine/detail/log.hpp"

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

TEST(OutOfMemory, IsALineOfTheLog) {
  const auto ends = testing::ExitedWithCode(1);
  const std::string time = "[-0-9]{10}T[:.0-9]{12}Z";
  EXPECT_EXIT(out_of_memory(), ends, "^" + time + " error: the process ran out of memory\n$");
  const auto as_json = [] {
    log_as_json([](const std::string&, std::string&) { std::abort(); });
    out_of_memory();
  };
  EXPECT_EXIT(as_json(), ends,
              R"(^[{]"time":")" + time +
                  R"(","level":"error","message":"the process ran out of memory"[}])" + "\n$");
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
