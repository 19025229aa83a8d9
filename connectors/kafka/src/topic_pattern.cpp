#include "topic_pattern.hpp"

#include <fmt/core.h>

#include "address.hpp"
#include "tine/error.hpp"

namespace tine::detail::kafka {

TopicPattern::TopicPattern(const std::string& pattern) try : expression_(pattern) {
} catch (const std::regex_error& error) {
  throw Error(
      fmt::format("the topic pattern '{}' is not a regular expression: {}", pattern, error.what()));
}

bool TopicPattern::matches(const std::string& topic) const {
  const bool is_internal = topic.starts_with("__") || topic.starts_with(kCursorTopicPrefix) ||
                           topic.starts_with(kLogTopicPrefix);
  return !is_internal && is_topic_name(topic) && std::regex_match(topic, expression_);
}

Layout TopicPattern::select(Layout all) const {
  std::erase_if(all.topics, [&](const auto& topic) { return !matches(topic.first); });
  return all;
}

std::string common_prefix(const std::string& pattern) {
  // A choice outside all brackets makes any beginning optional.
  int depth = 0;
  for (const char c : pattern) {
    depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    if (c == '|' && depth <= 0) return {};
  }
  // Each must be there once or more.
  static const std::regex literal(R"((\\[.-]|[\w-])(?![?*{]))");
  std::string prefix;
  std::smatch found;
  for (auto at = pattern.begin() + 1;
       std::regex_search(at, pattern.end(), found, literal, std::regex_constants::match_continuous);
       at = found[0].second) {
    prefix += found.str().back();
  }
  return prefix;
}

}  // namespace tine::detail::kafka
