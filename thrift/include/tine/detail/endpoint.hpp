#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tine::detail {

struct Endpoint {
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;

  bool operator==(const Endpoint&) const = default;
};

/// HOST:PORT or [IPV6]:PORT. PORT and :PORT mean loopback.
Endpoint parse_endpoint(std::string_view text);

/// HOST, IPV6, HOST:PORT or [IPV6]:PORT. The port is 0 if there is none.
Endpoint parse_host_and_optional_port(std::string_view text);

std::string to_string(const Endpoint& endpoint);

/// Where others reach a server. An advertised port of 0 stands for the one that was bound.
Endpoint dialled_address(const std::optional<Endpoint>& advertised, const Endpoint& bound);

/// These look up no name: of names, only "localhost" counts as loopback.
bool is_loopback(const Endpoint& endpoint);
bool is_wildcard(const Endpoint& endpoint);

}  // namespace tine::detail
