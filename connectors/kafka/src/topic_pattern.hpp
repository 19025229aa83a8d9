#pragma once

#include <regex>
#include <string>

namespace tine::detail::kafka {

/// The topics that an address names by a regular expression. Kafka's and Tine's own are never among
/// them.
class TopicPattern {
 public:
  /// Throws Error if it is malformed.
  explicit TopicPattern(const std::string& pattern);

  bool matches(const std::string& topic) const;

 private:
  std::regex expression_;
};

}  // namespace tine::detail::kafka
