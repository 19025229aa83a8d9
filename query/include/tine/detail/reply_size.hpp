#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tine/error.hpp"

namespace tine::detail {

/// A page ends early to stay within this. Any other reply past it is refused.
inline constexpr std::size_t kMaxReplyBytes = std::size_t{8} << 20;

/// Adds up the bytes of a reply.
class ReplySize {
 public:
  bool fits(std::string_view row) {
    bytes_ += row.size() + sizeof(std::uint32_t);
    return bytes_ <= kMaxReplyBytes;
  }

  void add(std::string_view row) {
    if (!fits(row)) refuse("ask for fewer rows at a time");
  }

  [[noreturn]] static void refuse(const std::string& remedy) {
    throw Error("the reply would pass the limit of " + std::to_string(kMaxReplyBytes >> 20) +
                " MiB; " + remedy);
  }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace tine::detail
