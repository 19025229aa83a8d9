#pragma once

#include "tine/detail/node_service.hpp"
#include "tine/detail/query_client.hpp"

namespace tine::detail {

/// Calls a `tine node`, from one thread at a time.
std::unique_ptr<NodeService> node_client(Endpoint address, Tls tls, std::string token);

}  // namespace tine::detail
