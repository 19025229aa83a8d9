#include "tine/detail/endpoint.hpp"

#include <fmt/core.h>

#include <charconv>

#include "tine/error.hpp"

namespace tine::detail {

Endpoint parse_endpoint(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? text.substr(0, colon) : "";
  const std::string_view port = has_host ? text.substr(colon + 1) : text;
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  Endpoint endpoint;
  const auto [end, failure] = std::from_chars(port.begin(), port.end(), endpoint.port);
  if (failure != std::errc() || end != port.end() ||
      host.find_first_of(bracketed ? "/ " : "/ :") != std::string_view::npos) {
    throw Error(
        fmt::format("\"{}\" is not HOST:PORT or a port up to 65535, such as 127.0.0.1:7000", text));
  }
  if (!host.empty()) endpoint.host = host;
  return endpoint;
}

std::string to_string(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", ipv6 ? "[" + endpoint.host + "]" : endpoint.host, endpoint.port);
}

}  // namespace tine::detail
