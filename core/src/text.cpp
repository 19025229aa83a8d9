#include "tine/formats/text.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <boost/nowide/utf/utf.hpp>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

std::size_t first_invalid_byte(std::string_view bytes) {
  namespace utf = boost::nowide::utf;
  for (const auto* next = bytes.begin(); next != bytes.end();) {
    const auto* start = next;
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end()))) {
      return static_cast<std::size_t>(start - bytes.begin());
    }
  }
  return bytes.size();
}

}  // namespace

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

void require_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return;
  const std::size_t at = first_invalid_byte(bytes);
  throw Error(fmt::format("the text is not UTF-8 at byte {} ({}); convert it to UTF-8", at + 1,
                          excerpt(bytes.substr(at))));
}

std::string excerpt(std::string_view bytes) {
  constexpr std::size_t kShown = 60;
  return fmt::format("{:?}{}", bytes.substr(0, kShown), bytes.size() > kShown ? "..." : "");
}

}  // namespace tine::detail
