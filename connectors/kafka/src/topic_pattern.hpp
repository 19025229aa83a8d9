#pragma once

#include <regex>
#include <string>

#include "layout.hpp"

namespace tine::detail::kafka {

/// The topics that an address names by a regular expression. Kafka's and Tine's own are never among
/// them.
class TopicPattern {
 public:
  /// Throws Error if it is malformed.
  explicit TopicPattern(const std::string& pattern);

  bool matches(const std::string& topic) const;
  /// With only the topics that match.
  Layout select(Layout all) const;

 private:
  std::regex expression_;
};

/// Text that begins every name that the pattern matches. It may be less than they all share.
std::string common_prefix(const std::string& pattern);

}  // namespace tine::detail::kafka
