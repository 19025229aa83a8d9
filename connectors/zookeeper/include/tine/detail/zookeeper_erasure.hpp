#pragma once

#include "tine/detail/zookeeper.hpp"

namespace tine::detail {

/// Deletes the address's path, if it exists, and all that is under it. Throws as a registry does.
void erase_zookeeper_path(std::string_view address, const ZooKeeperSettings& settings);

}  // namespace tine::detail
