#pragma once

#include "aws_http.hpp"

namespace tine::detail {

/// The header lines of a request that has keys, with its signature of version 4 for S3.
/// libcurl's own signing is not used: S3 servers refuse the listings that its version 8.14 signs.
std::vector<std::string> signed_headers(const AwsRequest& request);

}  // namespace tine::detail
