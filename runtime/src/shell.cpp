#include "shell.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

namespace tine::detail {
namespace {

std::string without_password(std::string word) {
  const std::size_t slashes = word.find("://");
  if (slashes == std::string::npos) return word;
  const std::size_t user = slashes + 3;
  const std::size_t at = word.rfind('@', word.find('/', user));
  const std::size_t colon = word.find(':', user);
  if (at != std::string::npos && colon < at) word.replace(colon + 1, at - colon - 1, "PASSWORD");
  return word;
}

std::string quote(const std::string& word) {
  const bool plain = std::ranges::all_of(word, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("-_./:=@,+%").find(letter) != std::string_view::npos;
  });
  if (plain && !word.empty()) return word;
  return "'" + boost::replace_all_copy(word, "'", R"('\'')") + "'";
}

}  // namespace

std::string shell_command(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) {
    command += (command.empty() ? "" : " ") + quote(without_password(word));
  }
  return command;
}

}  // namespace tine::detail
