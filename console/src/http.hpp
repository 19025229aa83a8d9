#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tine/detail/stream_server.hpp"
#include "tine/error.hpp"

namespace tine::detail {

struct HttpRequest {
  /// HEAD is given as GET.
  std::string method;
  /// Decoded, as are the parameters.
  std::string path;
  std::multimap<std::string, std::string> parameters;
  // Each is empty if the header is missing.
  std::string host;
  std::string origin;
  std::string authorization;
  std::string body;
};

struct HttpReply {
  std::string body;
  std::string type = "application/json";
  int status = 200;
};

/// Any other exception of a handler gives status 400.
class HttpError : public Error {
 public:
  HttpError(int status, const std::string& cause) : Error(cause), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

using HttpHandler = std::function<HttpReply(const HttpRequest&)>;

/// Takes one request, within the limits of size, and answers it.
std::unique_ptr<Conversation> http_conversation(HttpHandler handle);

}  // namespace tine::detail
