#pragma once

#include <string>
#include <string_view>

#include "tine/record.hpp"

namespace tine {
namespace detail {

bool is_utf8(std::string_view bytes);

/// Throws Error, naming the first byte that is not UTF-8.
void require_utf8(std::string_view bytes);

/// The start of some input, quoted and escaped to fit in a message.
std::string excerpt(std::string_view bytes);

struct BytesFormat {
  using Value = std::string_view;
  static Value decode(const RawRecord& record) { return *record.value; }
  static void encode(std::string_view value, std::string& out) { out += value; }
};

struct TextFormat {
  using Value = std::string_view;
  static Value decode(const RawRecord& record) {
    require_utf8(*record.value);
    return *record.value;
  }
  static void encode(std::string_view value, std::string& out) {
    require_utf8(value);
    out += value;
  }
};

}  // namespace detail

/// UTF-8 text, for a source or a sink. Anything else is a bad record.
constexpr detail::TextFormat text() { return {}; }

/// Bytes as they are, for a source or a sink.
constexpr detail::BytesFormat bytes() { return {}; }

}  // namespace tine
