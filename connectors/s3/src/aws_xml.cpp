#include "aws_xml.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/property_tree/xml_parser.hpp>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

constexpr int kMaxXmlDepth = 64;
/// A page of a listing has about ten for each of 1,000 objects.
constexpr int kMaxXmlElements = 250'000;

/// Each with its end. The last is any tag.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kMarkup{
    {{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}, {"<", ">"}}};

/// The parser recurses for each level, and has no limits. Attributes are blanked, so that it
/// cannot find other tags than are counted here.
void bound_xml(std::string& text) {
  int depth = 0;
  int elements = 0;
  for (std::size_t at = text.find('<'); at != std::string::npos; at = text.find('<', at + 1)) {
    const std::string_view rest = std::string_view(text).substr(at);
    const auto [opening, closing] = *std::ranges::find_if(
        kMarkup, [&](const auto& markup) { return rest.starts_with(markup.first); });
    const std::size_t end = rest.find(closing, opening.size());
    const bool is_tag = opening == "<";
    if (end == std::string::npos || (is_tag && rest[1] == '!')) throw Error("not XML");
    if (is_tag && rest[1] == '/') {
      if (--depth < 0) throw Error("not XML");
    } else if (++elements > kMaxXmlElements) {
      throw Error(fmt::format("XML of more than {} elements", kMaxXmlElements));
    } else if (is_tag) {
      const bool is_empty = rest[end - 1] == '/';
      const std::string_view inside = rest.substr(0, is_empty ? end - 1 : end);
      const std::size_t name_end = std::min(inside.find_first_of(" \t\r\n"), inside.size());
      std::fill_n(&text[at + name_end], inside.size() - name_end, ' ');
      if (!is_empty && ++depth > kMaxXmlDepth) throw Error("nested too deeply");
    }
    at += end;
  }
}

}  // namespace

boost::property_tree::ptree read_aws_xml(std::string text) try {
  bound_xml(text);
  std::istringstream stream(std::move(text));
  boost::property_tree::ptree tree;
  boost::property_tree::read_xml(stream, tree);
  return tree;
} catch (const boost::property_tree::ptree_error&) {
  throw Error("not XML");
}

}  // namespace tine::detail
