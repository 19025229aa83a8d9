#include "tine/detail/in_quotes.hpp"

#include <fmt/format.h>

#include <boost/nowide/utf/utf.hpp>

namespace tine::detail {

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

std::string in_quotes(std::string_view bytes) {
  std::string text = "\"";
  while (!bytes.empty()) {
    const std::size_t valid = first_invalid_byte(bytes);
    const std::string run = fmt::format("{:?}", bytes.substr(0, valid));
    text.append(run, 1, run.size() - 2);
    if (valid == bytes.size()) break;
    text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[valid]));
    bytes.remove_prefix(valid + 1);
  }
  return text + '"';
}

}  // namespace tine::detail
