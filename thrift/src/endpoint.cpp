#include "tine/detail/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>
#include <optional>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

/// In host order. It takes the short forms that a resolver does, such as "0".
std::optional<std::uint32_t> as_ipv4(const std::string& host) {
  in_addr address{};
  if (inet_aton(host.c_str(), &address) == 0) return std::nullopt;
  return ntohl(address.s_addr);
}

std::optional<in6_addr> as_ipv6(const std::string& host) {
  in6_addr address{};
  if (inet_pton(AF_INET6, host.c_str(), &address) != 1) return std::nullopt;
  return address;
}

}  // namespace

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

Endpoint parse_host_and_optional_port(std::string_view text) {
  const std::string whole(text);
  if (as_ipv6(whole)) return {whole, 0};
  if (whole.starts_with(':') || whole.find_first_not_of("0123456789") == std::string::npos ||
      whole.find_first_of("/ ") != std::string::npos) {
    throw Error(fmt::format("\"{}\" is not HOST or HOST:PORT", text));
  }
  const bool has_port = whole.find(':') != std::string::npos && !whole.ends_with(']');
  return parse_endpoint(has_port ? whole : whole + ":0");
}

std::string to_string(const Endpoint& endpoint) {
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", ipv6 ? "[" + endpoint.host + "]" : endpoint.host, endpoint.port);
}

Endpoint dialled_address(const std::optional<Endpoint>& advertised, const Endpoint& bound) {
  Endpoint address = advertised.value_or(bound);
  if (address.port == 0) address.port = bound.port;
  return address;
}

bool is_loopback(const Endpoint& endpoint) {
  if (const auto address = as_ipv4(endpoint.host)) return *address >> 24 == IN_LOOPBACKNET;
  if (const auto address = as_ipv6(endpoint.host)) return IN6_IS_ADDR_LOOPBACK(&*address);
  return endpoint.host == "localhost";
}

bool is_wildcard(const Endpoint& endpoint) {
  if (const auto address = as_ipv6(endpoint.host)) return IN6_IS_ADDR_UNSPECIFIED(&*address);
  return as_ipv4(endpoint.host) == INADDR_ANY;
}

}  // namespace tine::detail
