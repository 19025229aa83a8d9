#pragma once

#include "tine/node/flag_parser.hpp"
#include "tine/node/node_options.hpp"

namespace tine::node {

/// The flags of `tine node`, which set `options`.
std::vector<Flag> node_flags(NodeOptions& options);

/// Throws Error if a flag is missing, or if they do not fit together.
void check_node_options(const NodeOptions& options);

}  // namespace tine::node
