#pragma once

#include <string>
#include <string_view>

namespace tine::detail {

struct PostgresAddress {
  /// What libpq is given: the address without `table` and `mode`.
  std::string server;
  /// Empty for the search path.
  std::string schema;
  std::string table;
  bool upsert = false;
};

/// Throws an Error that repeats no part of an address that may hold a password.
PostgresAddress parse_postgres_address(std::string_view address);

}  // namespace tine::detail
