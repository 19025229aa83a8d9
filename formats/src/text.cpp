#include "tine/formats/text.hpp"
#include "tine/detail/in_quotes.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <cstring>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// For a line of text this takes less time than the validator needs to start.
bool is_short_ascii(std::string_view bytes) {
  using Block [[gnu::vector_size(16)]] = std::uint64_t;
  constexpr std::size_t kShortBytes = 6 * sizeof(Block);
  if (bytes.size() < sizeof(Block) || bytes.size() > kShortBytes) return false;
  Block all{};
  // The blocks overlap as they must, so that no branch depends on the length.
#pragma GCC unroll 6
  for (std::size_t at = 0; at < kShortBytes; at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, bytes.data() + std::min(at, bytes.size() - sizeof block), sizeof block);
    all |= block;
  }
  return ((all[0] | all[1]) & 0x8080808080808080) == 0;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  return is_short_ascii(bytes) || simdjson::validate_utf8(bytes);
}

void require_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return;
  const std::size_t at = first_invalid_byte(bytes);
  throw Error(fmt::format("the text is not UTF-8 at byte {} ({}); convert it to UTF-8", at + 1,
                          excerpt(bytes.substr(at))));
}

std::string excerpt(std::string_view bytes) {
  constexpr std::size_t kShown = 60;
  return fmt::format("{}{}", in_quotes(bytes.substr(0, kShown)),
                     bytes.size() > kShown ? "..." : "");
}

}  // namespace tine::detail
