#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tine::detail::kafka {

/// The topics in which sinks keep their cursors. No pattern matches them.
inline constexpr std::string_view kCursorTopicPrefix = "tine-cursor-";
/// Nor the delta logs of clusters.
inline constexpr std::string_view kLogTopicPrefix = "tine-log-";

/// kafka://HOST:PORT[,HOST:PORT]/TOPIC[,TOPIC] or kafka://HOST:PORT[,HOST:PORT]/^PATTERN
struct Address {
  std::string brokers;
  std::vector<std::string> topics;
  /// An ECMAScript expression for whole topic names; empty if topics are named.
  std::string pattern;
};

Address parse_address(std::string_view text);

/// Of a delta log's address, kafka://HOST:PORT[,HOST:PORT].
std::string log_brokers(std::string_view address);

// How the names of one job's own topics begin.
std::string cursor_topic_prefix(const std::string& job);
std::string log_topic_prefix(const std::string& job);

bool is_topic_name(std::string_view text);

/// `text` with every character that a topic's name cannot have replaced.
std::string topic_safe(std::string text);

}  // namespace tine::detail::kafka
