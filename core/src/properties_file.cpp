#include "tine/detail/properties_file.hpp"

#include <fmt/core.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fstream>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

std::string read_text(const std::filesystem::path& file, std::string_view kind) {
  constexpr std::size_t kLargestFile = std::size_t{1} << 20;
  std::ifstream in(file, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) {
    throw Error(fmt::format("cannot read the {} properties file {}: {}", kind, file.string(),
                            std::generic_category().message(errno)));
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.size() > kLargestFile || text.find('\0') != std::string::npos) {
    throw Error(fmt::format("the {} properties file {} must be UTF-8 text of at most 1 MiB", kind,
                            file.string()));
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace

Properties read_properties_file(
    const std::filesystem::path& file, std::string_view kind,
    const std::function<std::string(const std::string& name, const std::string& value)>&
        objection) {
  Properties properties;
  if (file.empty()) return properties;
  const std::string text = read_text(file, kind);
  int number = 0;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("\r\n", begin), text.size());
    const auto line = boost::trim_copy(text.substr(begin, end - begin));
    if (text.compare(end, 2, "\r\n") == 0) ++end;
    ++number;
    if (line.empty() || line[0] == '#' || line[0] == '!') continue;

    const auto wrong = [&](std::string_view cause) {
      return Error(fmt::format("{}, line {}: {}", file.string(), number, cause));
    };
    const auto equals = line.find('=');
    if (equals == std::string::npos) throw wrong("expected NAME=VALUE");
    const auto name = boost::to_lower_copy(boost::trim_copy(line.substr(0, equals)));
    const auto value = boost::trim_copy(line.substr(equals + 1));
    if (const auto cause = objection(name, value); !cause.empty()) throw wrong(cause);
    properties[name] = value;
  }
  return properties;
}

}  // namespace tine::detail
