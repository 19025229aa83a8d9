#pragma once

#include <string>
#include <vector>

namespace tine::detail {

/// As tine::run, for the words `tine run|check|plan FILE FLAGS...`. Throws tine::Error if the file
/// is no topology.
int run_topology_file(std::vector<std::string> command);

}  // namespace tine::detail
