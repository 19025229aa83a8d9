#pragma once

#include <thrift/TProcessor.h>

#include <memory>

#include "tine/detail/query.hpp"

namespace tine::detail {

/// Turns the calls of query.thrift into calls of `service`.
std::unique_ptr<apache::thrift::TProcessor> make_query_processor(QueryService& service);

}  // namespace tine::detail
