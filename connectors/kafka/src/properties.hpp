#pragma once

#include <optional>
#include <vector>

#include "tine/detail/properties_file.hpp"

namespace tine::detail::kafka {

using detail::Properties;

/// The user's librdkafka properties; none if `file` is empty. Throws Error for a line that
/// librdkafka rejects or that would break a promise. No message repeats a value.
Properties read_properties(const std::filesystem::path& file);

// Tine's own, which librdkafka is not given.
inline constexpr const char* kTokenFile = "sasl.oauthbearer.token.file";
inline constexpr const char* kTokenCommand = "sasl.oauthbearer.token.command";
/// Tine's only beside one of those.
inline constexpr const char* kTokenExtensions = "sasl.oauthbearer.extensions";

inline bool has_token_source(const Properties& properties) {
  return properties.contains(kTokenFile) || properties.contains(kTokenCommand);
}

/// The names and values of NAME=VALUE,NAME=VALUE in turn, or nothing if it is malformed.
std::optional<std::vector<std::string>> split_extensions(const std::string& text);

/// Those that say how to reach a broker and log in.
Properties connection_properties(Properties all);

/// Empty if it is not set.
inline std::string value_of(const Properties& properties, const std::string& name) {
  const auto found = properties.find(name);
  return found == properties.end() ? "" : found->second;
}

/// The consumer group to which a job's offsets are mirrored.
inline std::string mirror_group(const std::string& job, const Properties& properties) {
  return properties.contains("group.id") ? properties.at("group.id") : "tine-" + job;
}

/// `base`, with `changes` added or put in their place.
inline Properties overlaid(const Properties& base, Properties changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

}  // namespace tine::detail::kafka
