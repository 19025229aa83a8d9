#pragma once

#include "command.hpp"
#include "tine/detail/node_service.hpp"

namespace tine::cli {

/// Sends the files that the cluster does not have yet, and returns the bundle that names them.
detail::Bundle upload(detail::NodeService& node, const LocalBundle& local, Duration timeout);

/// The bundle that changes only the flags or the memory limit of a job that has these `arguments`.
detail::Bundle without_files(const LocalBundle& local, const std::vector<std::string>& arguments);

}  // namespace tine::cli
