#include "address.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <map>
#include <vector>

#include "tine/error.hpp"

namespace tine::detail {
namespace {

[[noreturn]] void refuse(std::string_view cause) {
  throw Error(
      fmt::format("the PostgreSQL address {}; its form is "
                  "postgresql://USER@HOST:PORT/DB?table=NAME[&mode=append|upsert]",
                  cause));
}

[[noreturn]] void refuse_password() {
  throw Error(
      "the PostgreSQL address holds a password, which other users can see; put it in the file that "
      "PGPASSFILE names, or in PGPASSWORD");
}

std::map<std::string, std::string> libpq_options(const std::string& uri) {
  // libpq's own message would quote the address.
  PQconninfoOption* parsed = PQconninfoParse(uri.c_str(), nullptr);
  if (parsed == nullptr) refuse("is malformed, or has a parameter that libpq does not know");
  std::map<std::string, std::string> options;
  for (const PQconninfoOption* option = parsed; option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options.emplace(option->keyword, option->val);
  }
  PQconninfoFree(parsed);
  return options;
}

std::string percent_decoded(const std::string& text) {
  return libpq_options("postgresql://?dbname=" + text)["dbname"];
}

}  // namespace

PostgresAddress parse_postgres_address(std::string_view address) {
  if (!address.starts_with("postgresql://") && !address.starts_with("postgres://")) {
    refuse("has another scheme");
  }
  // libpq would take a password that holds a slash for a host and port, and later quote it.
  const std::string_view after_scheme = address.substr(address.find("//"));
  const std::size_t at = after_scheme.rfind('@');
  if (at != std::string_view::npos && after_scheme.find(':') < at) refuse_password();

  const std::size_t query = address.find('?');
  PostgresAddress parsed{.server = std::string(address.substr(0, query))};
  std::vector<std::string> parameters;
  if (query != std::string_view::npos) {
    boost::split(parameters, address.substr(query + 1), boost::is_any_of("&"));
  }
  char joiner = '?';
  for (const std::string& parameter : parameters) {
    if (parameter.starts_with("table=")) {
      const std::string name = parameter.substr(parameter.find('=') + 1);
      const std::size_t dot = name.find('.');
      if (dot != std::string::npos) parsed.schema = percent_decoded(name.substr(0, dot));
      parsed.table = percent_decoded(dot == std::string::npos ? name : name.substr(dot + 1));
    } else if (parameter.starts_with("mode=")) {
      parsed.upsert = parameter == "mode=upsert";
      if (!parsed.upsert && parameter != "mode=append") refuse("has an unknown mode");
    } else {
      parsed.server += std::exchange(joiner, '&') + parameter;
    }
  }
  auto options = libpq_options(parsed.server);
  if (options.contains("password") || options.contains("sslpassword")) refuse_password();
  if (const std::string& port = options["port"];
      port.find_first_not_of("0123456789,") != std::string::npos ||
      std::strtoul(port.c_str(), nullptr, 10) > UINT16_MAX) {
    refuse("has a bad port");
  }
  if (parsed.table.empty()) refuse("names no table");
  return parsed;
}

}  // namespace tine::detail
