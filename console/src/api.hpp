#pragma once

#include "http.hpp"
#include "tine/detail/console.hpp"

namespace tine::detail {

/// Answers /metrics, and what is under /api/.
HttpReply answer_api(const HttpRequest& request, ConsoleJobs& jobs);

/// Throws unless the request has this method.
void require_method(const HttpRequest& request, std::string_view method);

}  // namespace tine::detail
