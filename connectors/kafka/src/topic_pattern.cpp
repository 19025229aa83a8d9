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

}  // namespace tine::detail::kafka
