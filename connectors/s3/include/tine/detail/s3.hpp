#pragma once

#include "tine/detail/object_store.hpp"

namespace tine::detail {

inline bool is_s3(std::string_view address) { return address.starts_with("s3://"); }

/// The place that s3://BUCKET/PREFIX or a local path names. S3's endpoint, region and credentials
/// come from the standard environment variables. It makes no request. Throws Error.
Location locate(const std::string& address);

}  // namespace tine::detail
