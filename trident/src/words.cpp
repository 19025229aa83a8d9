#include "tine/words.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "tine/detail/overread.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kBlock = 64;

using Bytes [[gnu::vector_size(16)]] = unsigned char;

/// Bit i is set if byte i of the 16 is ASCII whitespace.
std::uint64_t spaces_in(const char* at) {
  Bytes bytes;
  std::memcpy(&bytes, at, sizeof bytes);
  const auto found = (bytes == ' ') | (bytes - '\t' <= '\r' - '\t');
#ifdef __SSE2__
  using Chars [[gnu::vector_size(16)]] = char;
  return static_cast<std::uint16_t>(__builtin_ia32_pmovmskb128(std::bit_cast<Chars>(found)));
#else
  // The multiplication gathers the high bits of eight bytes in the top byte.
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(found);
  const auto gather = [](std::uint64_t half) {
    return (half & 0x8080808080808080) * 0x0002040810204081 >> 56;
  };
  return gather(halves[0]) | gather(halves[1]) << 8;
#endif
}

}  // namespace

std::uint64_t word_bytes(std::string_view text) {
  const std::size_t size = std::min(text.size(), kBlock);
  if (size == 0) return 0;
  const char* block = text.data();
  std::array<char, kBlock> copy;
  if (!may_overread(block, kBlock)) {
    copy = {};
    block = std::copy_n(block, size, copy.data()) - size;
  }
  const std::uint64_t spaces = spaces_in(block) | spaces_in(block + 16) << 16 |
                               spaces_in(block + 32) << 32 | spaces_in(block + 48) << 48;
  return ~spaces & ~std::uint64_t{0} >> (kBlock - size);
}

}  // namespace tine::detail
