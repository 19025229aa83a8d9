#include "yaml_entry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

#include "tine/error.hpp"
#include "tine/formats/text.hpp"

namespace tine::storm {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxNodes = 10'000;
constexpr double kMaxSeconds = 86'400;

std::string folded(std::string_view word) {
  std::string plain(word);
  for (char& letter : plain) {
    letter =
        letter == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return plain;
}

/// What the parser's own message leaves out, and an editor does not show.
std::string invisible_cause(const std::string& text, int failed_line) {
  std::istringstream lines(text);
  std::string line;
  std::string cause;
  for (int at = 0; at <= failed_line && std::getline(lines, line); ++at) {
    if (line.find("\u00A0") != line.npos)
      cause = fmt::format("; line {} has a no-break space", at + 1);
  }
  if (line.ends_with(':') && line.find(": ") != line.npos)
    return "; put a value that ends in ':' in quotes";
  return line.find('\t') < line.find_first_not_of(" \t") ? "; indent with spaces, not tabs" : cause;
}

}  // namespace

YamlEntry YamlEntry::load(const std::filesystem::path& path) {
  std::ifstream in(path, std::ios::binary);
  std::string text(kMaxBytes + 1, '\0');
  in.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!in.is_open() || in.bad()) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  text.resize(static_cast<std::size_t>(in.gcount()));
  if (text.size() > kMaxBytes) throw Error(path.string() + " passes the limit of 1 MiB");
  if (!detail::is_utf8(text) || text.find('\0') != text.npos) {
    throw Error(path.string() + " is not UTF-8; save it as UTF-8");
  }
  // YAML allows a lone CR as a line's end, but yaml-cpp does not.
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  try {
    const std::vector<YAML::Node> documents = YAML::LoadAll(text);
    const auto is_filled = [](const YAML::Node& document) { return !document.IsNull(); };
    if (const auto filled = std::ranges::count_if(documents, is_filled); filled != 1) {
      throw Error(fmt::format("{} must hold one YAML document, not {}", path.string(), filled));
    }
    return {*std::ranges::find_if(documents, is_filled), path.string(), {}};
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}:{}:{}: this is not YAML: {}{}", path.string(), error.mark.line + 1,
                            error.mark.column + 1, error.msg,
                            invisible_cause(text, error.mark.line)));
  }
}

YamlEntry YamlEntry::with(Variables variables) const {
  return {node_, file_, std::move(variables)};
}

void YamlEntry::refuse(std::string_view cause) const {
  throw Error(
      fmt::format("{}:{}:{}: {}", file_, node_.Mark().line + 1, node_.Mark().column + 1, cause));
}

std::vector<std::pair<std::string, YamlEntry>> YamlEntry::members() const {
  if (!node_.IsMap()) refuse("expected lines of KEY: VALUE");
  std::vector<std::pair<std::string, YamlEntry>> all;
  std::set<std::string> seen;
  for (const auto& member : node_) {
    const YamlEntry key = child(member.first);
    if (key.text() == "<<") key.refuse("mappings cannot be merged with <<; write the keys out");
    if (!seen.insert(key.text()).second) key.refuse(key.text() + " is given twice");
    all.emplace_back(key.text(), child(member.second));
  }
  return all;
}

void YamlEntry::allow(std::initializer_list<std::string_view> keys) const {
  members();
  for (const auto& member : node_) {
    const YamlEntry key = child(member.first);
    if (std::ranges::count(keys, key.text()) > 0) continue;
    key.refuse(fmt::format("there is no key {} here; there are: {}", detail::excerpt(key.text()),
                           fmt::join(keys, ", ")));
  }
}

std::optional<YamlEntry> YamlEntry::find(std::string_view key) const {
  for (const auto& [name, member] : members()) {
    if (name == key && !member.node_.IsNull()) return member;
  }
  return std::nullopt;
}

YamlEntry YamlEntry::at(std::string_view key) const {
  if (auto found = find(key)) return *found;
  refuse(fmt::format("\"{}\" is missing", key));
}

std::vector<YamlEntry> YamlEntry::items() const {
  if (!node_.IsSequence()) refuse("expected a list, such as [a, b]");
  std::vector<YamlEntry> all;
  for (const YAML::Node& item : node_) all.push_back(child(item));
  return all;
}

std::vector<YamlEntry> YamlEntry::items(std::string_view key) const {
  const auto list = find(key);
  return list ? list->items() : std::vector<YamlEntry>();
}

std::string YamlEntry::text() const {
  if (!node_.IsScalar()) refuse("expected one value");
  const std::string& written = node_.Scalar();
  std::string text;
  std::size_t done = 0;
  for (std::size_t open = 0; variables_ && (open = written.find("${", done)) != written.npos;) {
    if (open > done && written[open - 1] == '$') {
      text += written.substr(done, open - done) + '{';
      done = open + 2;
      continue;
    }
    const std::size_t close = written.find('}', open);
    if (close == written.npos) refuse("a ${ is never closed");
    text += written.substr(done, open - done);
    try {
      text += variables_(written.substr(open + 2, close - open - 2));
    } catch (const Error& error) {
      refuse(error.what());
    }
    done = close + 1;
  }
  return text + written.substr(done);
}

std::vector<std::string> YamlEntry::texts() const {
  std::vector<std::string> all;
  for (const YamlEntry& item : items()) all.push_back(item.text());
  return all;
}

std::size_t YamlEntry::choice(std::span<const std::string_view> words) const {
  const auto found = std::ranges::find(words, folded(text()), folded);
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  refuse(fmt::format("{} is none of: {}", detail::excerpt(text()), fmt::join(words, ", ")));
}

bool YamlEntry::flag() const {
  bool flag = false;
  if (!YAML::convert<bool>::decode(YAML::Node(text()), flag)) refuse("expected true or false");
  return flag;
}

std::size_t YamlEntry::count(std::size_t least) const {
  int number = 0;
  if (!YAML::convert<int>::decode(YAML::Node(text()), number) || std::cmp_less(number, least)) {
    refuse(fmt::format("expected a whole number from {}", least));
  }
  return static_cast<std::size_t>(number);
}

Duration YamlEntry::seconds() const {
  double number = 0;
  if (!YAML::convert<double>::decode(YAML::Node(text()), number) ||
      !(number >= 0.001 && number <= kMaxSeconds)) {
    refuse(fmt::format("expected a number of seconds from 0.001 to {}", kMaxSeconds));
  }
  return Duration(std::llround(number * 1000));
}

Value YamlEntry::value() const {
  std::size_t nodes_left = kMaxNodes;
  return value(0, nodes_left);
}

Value YamlEntry::value(std::size_t depth, std::size_t& nodes_left) const {
  if (depth > kMaxDepth || nodes_left-- == 0) {
    refuse(fmt::format("a config may hold {} values, {} deep", kMaxNodes, kMaxDepth));
  }
  if (node_.IsNull()) return {};
  if (node_.IsSequence()) {
    Values list;
    for (const YamlEntry& item : items()) list.push_back(item.value(depth + 1, nodes_left));
    return list;
  }
  if (node_.IsMap()) {
    Value::Map map;
    for (const auto& [key, member] : members()) map[key] = member.value(depth + 1, nodes_left);
    return map;
  }
  const YAML::Node plain(text());
  // yaml-cpp gives this tag to a value with no quotes.
  if (node_.Tag() == "?") {
    bool flag = false;
    if (plain.Scalar().size() > 1 && YAML::convert<bool>::decode(plain, flag)) return flag;
    if (std::int64_t whole = 0; YAML::convert<std::int64_t>::decode(plain, whole)) return whole;
    // Such as a long id, or one with a zero before it, which a double would change.
    if (plain.Scalar().find_first_not_of("+-0123456789") == std::string::npos)
      return plain.Scalar();
    if (double real = 0; YAML::convert<double>::decode(plain, real)) return real;
  }
  return plain.Scalar();
}

}  // namespace tine::storm
