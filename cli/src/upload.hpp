#pragma once

#include "command.hpp"
#include "tine/detail/node_service.hpp"

namespace tine::cli {

/// Sends the files that the cluster does not have yet, and returns the bundle that names them.
detail::Bundle upload(detail::NodeService& node, const LocalBundle& local, Duration timeout);

}  // namespace tine::cli
