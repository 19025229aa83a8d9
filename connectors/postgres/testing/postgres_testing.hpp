#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tine::detail {
class Connection;
}

namespace tine::test {

/// The server in TINE_TEST_POSTGRES. Throws if that is unset.
std::string postgres_url();

/// A session in a schema of its own, which is dropped with this object.
class Postgres {
 public:
  explicit Postgres(std::string url = postgres_url());
  ~Postgres();

  const std::string& schema() const { return schema_; }
  /// The address that binds a sink to one of the schema's tables.
  std::string address(const std::string& table, const std::string& mode = "append") const;

  /// Runs one statement. Each row comes back as its values joined by '|', with NULL as "null".
  std::vector<std::string> run(const std::string& sql);

  /// For after the server has restarted.
  void reconnect();

 private:
  std::string url_;
  std::string schema_;
  std::unique_ptr<detail::Connection> connection_;
};

}  // namespace tine::test
