#include "config_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tine/error.hpp"
#include "tine/formats/text.hpp"

// CLI11's own reader would split an address at its commas, cut it at a '#', and drop a repeated
// name in silence.
namespace tine::detail {
namespace {

constexpr std::size_t kMaxConfigBytes = std::size_t{1} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
/// Comes with text that is pasted from a web page.
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

std::string read_text(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  std::string text(kMaxConfigBytes + 1, '\0');
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) {
    throw Error(
        fmt::format("cannot read the config file {}: {}", path.string(), std::strerror(errno)));
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.size() > kMaxConfigBytes) {
    throw Error(fmt::format("the config file {} passes the limit of 1 MiB", path.string()));
  }
  if (!is_utf8(text) || text.find('\0') != std::string::npos) {
    throw Error(fmt::format("the config file {} is not UTF-8; save it as UTF-8", path.string()));
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  boost::replace_all(text, kNoBreakSpace, " ");
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

/// Takes off the quotes, and any comment.
std::string plain_value(const std::string& written, const std::string& place) {
  const std::string value = boost::trim_copy(written);
  if (value.find_first_of("\"'") != 0) {
    return boost::trim_copy(written.substr(0, std::min(written.find(" #"), written.find("\t#"))));
  }
  const std::size_t close = value.find(value.front(), 1);
  const std::size_t next = value.find_first_not_of(" \t", close + 1);
  if (close == std::string::npos || (next != std::string::npos && value[next] != '#')) {
    throw Error(place + ": quotes must go around the whole value");
  }
  return value.substr(1, close - 1);
}

}  // namespace

std::vector<ConfigLine> read_config_file(const std::filesystem::path& path) {
  std::vector<ConfigLine> lines;
  std::istringstream text(read_text(path));
  std::size_t number = 0;
  for (std::string line; std::getline(text, line);) {
    const std::string place = fmt::format("{}:{}", path.string(), ++number);
    boost::trim(line);
    if (line.empty() || line.front() == '#' || line.front() == ';') continue;

    const std::size_t name_end = std::min(line.find_first_of("= \t"), line.size());
    std::string name = boost::to_lower_copy(line.substr(0, name_end));
    std::ranges::replace(name, '_', '-');
    name.erase(0, name.find_first_not_of('-'));
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") != name.npos) {
      throw Error(place + ": expected NAME = VALUE, such as memory = 512M");
    }

    const std::size_t next = line.find_first_not_of(" \t", name_end);
    const bool has_equals = next != std::string::npos && line[next] == '=';
    const std::string value = plain_value(line.substr(has_equals ? next + 1 : name_end), place);
    if (has_equals && value.empty()) throw Error(fmt::format("{}: {} has no value", place, name));
    lines.push_back({place, "--" + name + (value.empty() ? "" : "=" + value)});
  }
  return lines;
}

}  // namespace tine::detail
