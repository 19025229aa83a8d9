#include "postgres_testing.hpp"

#include <cstdlib>
#include <iostream>
#include <random>

#include "connection.hpp"

namespace tine::test {

std::string postgres_url() {
  if (const char* url = std::getenv("TINE_TEST_POSTGRES")) return url;
  throw Error("TINE_TEST_POSTGRES is not set; set it to what `scripts/postgres start DIR` prints");
}

Postgres::Postgres(std::string url)
    : url_(std::move(url)), schema_("test_" + std::to_string(std::random_device()())) {
  reconnect();
  run("CREATE SCHEMA " + schema_);
}

Postgres::~Postgres() {
  try {
    reconnect();
    run("DROP SCHEMA " + schema_ + " CASCADE");
  } catch (const std::exception& error) {
    std::cerr << "left the schema " << schema_ << " behind: " << error.what() << '\n';
  }
}

std::string Postgres::address(const std::string& table, const std::string& mode) const {
  return url_ + "?table=" + schema_ + "." + table + "&mode=" + mode;
}

std::vector<std::string> Postgres::run(const std::string& sql) {
  std::vector<std::string> lines;
  for (const auto& row : connection_->run(sql)) {
    std::string& line = lines.emplace_back();
    for (const auto& value : row) line += value.value_or("null") + "|";
    if (!line.empty()) line.pop_back();
  }
  return lines;
}

void Postgres::reconnect() {
  connection_ = std::make_unique<detail::Connection>(url_, [] { return false; });
  run("SET search_path = " + schema_);
  run("SET timezone = 'UTC'");
  run("SET client_min_messages = warning");
}

}  // namespace tine::test
