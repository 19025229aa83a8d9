#include "tine/detail/credentials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <fstream>

#include "tine/detail/reloading.hpp"
#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kShortestToken = 16;
constexpr std::size_t kLongestToken = 1024;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Its time depends only on the length of the guess.
bool matches(std::string_view secret, std::string_view guess) {
  if (secret.empty()) return false;
  volatile bool differs = secret.size() != guess.size();
  for (std::size_t at = 0; at < guess.size(); ++at) {
    differs = differs | (guess[at] != secret[at % secret.size()]);
  }
  return !differs;
}

}  // namespace

std::string read_token(const std::filesystem::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string text(2 * kLongestToken, '\0');
  in.read(text.data(), std::ssize(text));
  if (!in.is_open() || in.bad()) {
    throw Error(fmt::format("cannot read the token file {}: {}", file.string(),
                            std::generic_category().message(errno)));
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  boost::trim(text);
  if (!in.eof() || text.size() < kShortestToken || text.size() > kLongestToken ||
      !std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; })) {
    throw Error(
        fmt::format("the token file {} must hold one word of {} to {} ASCII characters; to make "
                    "one, run: openssl rand -hex 32",
                    file.string(), kShortestToken, kLongestToken));
  }
  return text;
}

/// The one for control, and the one for reading.
struct Credentials::Tokens : Reloading<std::pair<std::string, std::string>> {
  using Reloading::Reloading;
};

Credentials::Credentials(const std::filesystem::path& token_file,
                         const std::filesystem::path& read_token_file) {
  if (token_file.empty() && read_token_file.empty()) return;
  tokens_ = std::make_shared<Tokens>(std::vector{token_file, read_token_file}, [=] {
    std::pair tokens(token_file.empty() ? "" : read_token(token_file),
                     read_token_file.empty() ? "" : read_token(read_token_file));
    if (tokens.first != tokens.second) return tokens;
    throw Error(fmt::format("{} and {} hold the same token, so its readers would have control",
                            token_file.string(), read_token_file.string()));
  });
}

Permission Credentials::grant(std::string_view token) const {
  if (!tokens_) return Permission::none;
  const auto [control, read] = tokens_->get();
  if (matches(control, token)) return Permission::control;
  return matches(read, token) ? Permission::read : Permission::none;
}

}  // namespace tine::detail
