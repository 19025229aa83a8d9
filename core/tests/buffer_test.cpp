#include "tine/detail/buffer.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <set>

#include "tine/detail/short_key.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kLongest = 2 * kShortBytes;

/// A page that is followed by one that cannot be read.
class GuardedPage {
 public:
  GuardedPage() { mprotect(page_ + bytes_, bytes_, PROT_NONE); }
  GuardedPage(const GuardedPage&) = delete;
  ~GuardedPage() { munmap(page_, 2 * bytes_); }

  /// Copies it so that only `spare` bytes of `filler` follow.
  std::string_view place(std::string_view key, std::size_t spare, char filler) {
    std::memset(page_, filler, bytes_);
    char* const at = page_ + bytes_ - spare - key.size();
    std::ranges::copy(key, at);
    return {at, key.size()};
  }

 private:
  std::size_t bytes_ = static_cast<std::size_t>(getpagesize());
  char* page_ = static_cast<char*>(
      mmap(nullptr, 2 * bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

std::string key_of(std::size_t size) {
  std::string key;
  while (key.size() < size) key.push_back(static_cast<char>('a' + key.size()));
  return key;
}

TEST(ShortKeys, AreComparedByAllTheirBytesAndNoOthers) {
  GuardedPage left;
  GuardedPage right;
  for (std::size_t size = 0; size <= kLongest; ++size) {
    for (std::size_t spare = 0; spare <= kShortBytes; ++spare) {
      const std::string key = key_of(size);
      const std::string_view placed = left.place(key, spare, '\0');
      ASSERT_TRUE(same_key(placed, right.place(key, kShortBytes - spare, '?'))) << size;
      ASSERT_TRUE(same_key(placed, right.place(key, kShortBytes, '?'))) << size;
      ASSERT_FALSE(same_key(placed, right.place(key + '\0', kShortBytes, '\0'))) << size;
      for (std::size_t at = 0; at < size; ++at) {
        std::string other = key;
        other[at] ^= '\x80';
        ASSERT_FALSE(same_key(placed, right.place(other, kShortBytes, '\0'))) << size << " " << at;
      }
    }
  }
}

TEST(ShortKeys, AreWrittenWholeFromTheEndOfAPage) {
  GuardedPage page;
  Buffer buffer;
  std::string expected;
  for (std::size_t size = 0; size <= kLongest; ++size) {
    for (std::size_t spare = 0; spare <= kShortBytes; ++spare) {
      buffer.end_at(write_key(buffer.room(size), page.place(key_of(size), spare, '?')));
      expected += key_of(size);
    }
  }
  EXPECT_EQ(buffer.view(), expected);
}

TEST(ShortKeys, HashApartWhateverTheirFirstWordIs) {
  constexpr std::uint64_t kMixedIn = 0x2d358dccaa6c78a5;
  for (const std::uint64_t first : {std::uint64_t{0}, kMixedIn, ~kMixedIn}) {
    std::set<std::uint64_t> hashes;
    for (std::uint64_t second = 0; second < 1000; ++second)
      hashes.insert(hash_of_words(first, second) >> 44);
    EXPECT_GT(hashes.size(), 990) << first;
  }
}

}  // namespace
}  // namespace tine::detail
