#include "tine/words.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace tine::detail {

std::uint64_t word_bytes(std::string_view text) {
  constexpr std::size_t kBlock = 64;
  const std::size_t size = std::min(text.size(), kBlock);
  std::array<std::uint64_t, kBlock / 8> words{};
  if (size > 0) std::memcpy(words.data(), text.data(), size);

  constexpr std::uint64_t kEach = 0x0101010101010101;
  constexpr std::uint64_t kHigh = 0x80 * kEach;
  std::uint64_t spaces = 0;
  for (std::size_t at = 0; at < words.size(); ++at) {
    // Adding to seven bits carries into the eighth exactly when they are at least the complement.
    const std::uint64_t low = words[at] & ~kHigh;
    const auto at_least = [low](std::uint64_t least) { return low + (0x80 - least) * kEach; };
    const std::uint64_t found =
        ((at_least('\t') ^ at_least('\r' + 1)) | (at_least(' ') ^ at_least(' ' + 1))) & ~words[at] &
        kHigh;
    // The multiplication gathers the eight high bits in the top byte.
    spaces |= (found * 0x0002040810204081 >> 56) << (8 * at);
  }
  return ~spaces & (size == kBlock ? ~std::uint64_t{0} : (std::uint64_t{1} << size) - 1);
}

}  // namespace tine::detail
