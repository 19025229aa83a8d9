#pragma once

#include <boost/property_tree/ptree_fwd.hpp>
#include <vector>

#include "tine/detail/object_store.hpp"

namespace tine::detail {

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string token;
};

struct AwsRequest {
  std::string method;
  /// It is signed as it is, so it must be escaped, with its parameters in order and each with a
  /// '='.
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  /// If set, the request is signed for S3 in that region.
  std::optional<AwsKeys> keys;
  std::string region;
};

struct AwsReply {
  bool is_good() const { return status / 100 == 2; }
  /// Its status, and the code and message that its body has.
  std::string problem() const;
  /// Throws Retry unless the body is XML.
  boost::property_tree::ptree xml() const;

  long status = 0;
  std::string body;
  std::string etag;
  std::string content_range;
};

/// Makes one request. Throws Retry if no whole reply comes, and StorageFailure if none can be
/// trusted.
AwsReply send_to_aws(const AwsRequest& request, const Cancelled& cancelled);

/// All but letters, digits, "-._~" and those in `kept`.
std::string aws_escaped(std::string_view text, const char* kept = "");
/// The first of these environment variables that is not empty.
std::optional<std::string> aws_variable(std::initializer_list<const char*> names);
/// The same for a URL, which has no '/' at its end. Throws Error if it is none, or holds a
/// password.
std::optional<std::string> aws_endpoint(std::initializer_list<const char*> names);
bool is_on_this_machine(const std::string& url);

}  // namespace tine::detail
