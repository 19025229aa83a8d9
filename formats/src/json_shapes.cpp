#include "tine/detail/json_shapes.hpp"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <ranges>
#include "tine/detail/wording.hpp"

namespace tine::detail {

std::string mirror_advice() {
  return "the record is a change event of Debezium's; read those with " +
         std::string(worded("topology.mirror and tine::debezium", "format = 'debezium'"));
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const auto [written, read] =
      boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size());
  if (read % 4 == 1 || text.find_first_not_of('=', read) != std::string_view::npos) return {};
  bytes.resize(written);
  return bytes;
}

bool same_name(std::string_view left, std::string_view right) {
  const auto letters =
      std::views::filter([](char c) { return c != ' ' && c != '_' && c != '-'; }) |
      std::views::transform([](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  return std::ranges::equal(left | letters, right | letters);
}

}  // namespace tine::detail
