#include "tine/detail/zstd_frame.hpp"

#include <gtest/gtest.h>

namespace tine::detail {
namespace {

using namespace std::string_view_literals;

TEST(ZstdFrame, ASizeThatItCannotHoldIsRefusedBeforeItIsAllocated) {
  // The magic number, a header that claims 2^60 bytes, and an empty last block.
  const auto frame = "\x28\xB5\x2F\xFD\xE0\0\0\0\0\0\0\0\x10\x01\0\0"sv;
  EXPECT_FALSE(from_zstd_frame(frame, std::size_t{1} << 61));
}

TEST(ZstdFrame, TheMostCompressibleBytesAreRead) {
  for (const std::size_t size : {0, 1, 64 << 20}) {
    const std::string zeros(size, '\0');
    EXPECT_TRUE(from_zstd_frame(to_zstd_frame(zeros, 1), size) == zeros) << size;
  }
}

}  // namespace
}  // namespace tine::detail
