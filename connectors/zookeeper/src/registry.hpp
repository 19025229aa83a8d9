#pragma once

#include <limits>

#include "target.hpp"

namespace tine::detail::zookeeper {

/// ZooKeeper counts a node's writes in 32 bits, and -1 matches any count. So a node that reaches
/// `last_count` is replaced by a new one.
std::unique_ptr<Registry> open_registry(const Target& target, std::function<void()> changed,
                                        int last_count = std::numeric_limits<std::int32_t>::max());

}  // namespace tine::detail::zookeeper
