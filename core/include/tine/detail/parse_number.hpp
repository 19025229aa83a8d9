#pragma once

#include <charconv>
#include <string_view>

namespace tine::detail {

/// Whether all of `text` is a number of this type.
template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end();
}

}  // namespace tine::detail
