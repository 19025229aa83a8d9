#include "tine/detail/local_path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "tine/error.hpp"

namespace tine::detail {

std::filesystem::path local_path(std::string_view text) {
  for (const std::string_view own : {"file://", "file:"}) {
    if (!text.starts_with(own)) continue;
    text.remove_prefix(own.size());
    // A shell leaves a ~ alone in the middle of a word.
    const char* const home = std::getenv("HOME");
    if (text.starts_with("~/") && home != nullptr) return home + std::string(text.substr(1));
    break;
  }
  if (text.empty()) throw Error("the path is missing");
  const std::string_view scheme = text.substr(0, text.find(":/"));
  const auto may_be_in_scheme = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  };
  if (scheme.size() == text.size() || !std::ranges::all_of(scheme, may_be_in_scheme)) return text;
  throw Error(fmt::format(
      "Tine cannot use the scheme \"{}:\" here; give a path on this machine or a shared disk",
      scheme));
}

}  // namespace tine::detail
