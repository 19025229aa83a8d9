#include "target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <fstream>

#include "tine/error.hpp"

namespace tine::detail::zookeeper {
namespace {

constexpr std::string_view kScheme = "zk://";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kLongestText = 4096;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  return boost::split(parts, text, [&](char c) { return c == separator; });
}

bool is_visible(char c) { return c > ' ' && c <= '~'; }

bool is_host_and_port(std::string_view server) {
  const auto colon = server.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return false;
  const char* const end = server.data() + server.size();
  std::uint16_t port = 0;
  return std::from_chars(server.data() + colon + 1, end, port).ptr == end && port != 0 &&
         std::ranges::all_of(server, is_visible);
}

bool is_node_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && std::ranges::all_of(name, is_visible);
}

std::string read_credentials(const std::filesystem::path& file) {
  if (file.empty()) return {};
  std::ifstream in(file, std::ios::binary);
  std::string text(kLongestText, '\0');
  in.read(text.data(), std::ssize(text));
  if (!in.is_open() || in.bad()) {
    throw Error(fmt::format("cannot read the ZooKeeper credentials file {}: {}", file.string(),
                            std::generic_category().message(errno)));
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text.erase(text.find_last_not_of("\r\n") + 1);
  const auto colon = text.find(':');
  if (!in.eof() || colon == 0 || colon == std::string::npos || colon + 1 == text.size() ||
      std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    throw Error(fmt::format("the ZooKeeper credentials file {} must hold one line, USER:PASSWORD",
                            file.string()));
  }
  return text;
}

}  // namespace

Target read_target(std::string_view address, const ZooKeeperSettings& settings) {
  if (address.find('@') != std::string_view::npos) {
    throw Error("a ZooKeeper address takes no user or password; put them in a credentials file");
  }
  const auto wrong = [&](std::string_view cause) {
    return Error(
        fmt::format("the address '{}' {}; write zk://HOST:PORT[,HOST:PORT]/PATH", address, cause));
  };
  if (!address.starts_with(kScheme)) throw wrong("is not ZooKeeper's");
  auto rest = address.substr(kScheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const auto slash = rest.find('/');
  if (slash == std::string_view::npos) throw wrong("names no path");
  if (!std::ranges::all_of(split(rest.substr(0, slash), ','), is_host_and_port)) {
    throw wrong("has a server that is not HOST:PORT");
  }
  const auto names = split(rest.substr(slash + 1), '/');
  if (rest.size() > kLongestText || !std::ranges::all_of(names, is_node_name)) {
    throw wrong("has a path that is not made of names in visible ASCII");
  }
  if (names.front() == "zookeeper") throw wrong("has a path that ZooKeeper keeps for itself");
  if (settings.session_timeout < std::chrono::milliseconds(100) ||
      settings.session_timeout > std::chrono::hours(1)) {
    throw Error("the session timeout must be from 100ms to 1h");
  }
  return {std::string(rest.substr(0, slash)), std::string(rest.substr(slash)),
          settings.session_timeout, read_credentials(settings.credentials_file),
          settings.read_only};
}

}  // namespace tine::detail::zookeeper
