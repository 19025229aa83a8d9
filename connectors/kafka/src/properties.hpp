#pragma once

#include "tine/detail/properties_file.hpp"

namespace tine::detail::kafka {

using detail::Properties;

/// The user's librdkafka properties; none if `file` is empty. Throws Error for a line that
/// librdkafka rejects or that would break a promise. No message repeats a value.
Properties read_properties(const std::filesystem::path& file);

/// `base`, with `changes` added or put in their place.
inline Properties overlaid(const Properties& base, Properties changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

}  // namespace tine::detail::kafka
