#include "tine/detail/json_shapes.hpp"

#include <algorithm>
#include <ranges>

namespace tine::detail {

bool same_name(std::string_view left, std::string_view right) {
  const auto letters =
      std::views::filter([](char c) { return c != ' ' && c != '_' && c != '-'; }) |
      std::views::transform([](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  return std::ranges::equal(left | letters, right | letters);
}

}  // namespace tine::detail
