#pragma once

#include <thrift/TProcessor.h>

#include <memory>

#include "tine/detail/credentials.hpp"
#include "tine/detail/node_service.hpp"

namespace tine::detail {

/// These turn the calls of tine.thrift that `credentials` allow into calls of `service`.
std::unique_ptr<apache::thrift::TProcessor> make_processor(QueryService& service,
                                                           const Credentials& credentials);
std::unique_ptr<apache::thrift::TProcessor> make_processor(NodeService& service,
                                                           const Credentials& credentials);

}  // namespace tine::detail
