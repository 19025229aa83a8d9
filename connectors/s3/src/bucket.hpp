#pragma once

#include "aws_http.hpp"

namespace tine::detail {

/// Takes the place of S3. It is given requests that have no keys.
using S3StandIn = std::function<AwsReply(const AwsRequest&)>;

/// For tests of what is made of replies. It needs no credentials, and opens no socket.
std::shared_ptr<ObjectStore> bucket_on(S3StandIn server);

}  // namespace tine::detail
