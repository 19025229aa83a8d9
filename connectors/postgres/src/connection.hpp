#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "login.hpp"
#include "tine/error.hpp"

namespace tine::detail {

/// The server refused a statement, and would again.
class SqlError : public Error {
 public:
  SqlError(std::string state, const std::string& message)
      : Error(message), state_(std::move(state)) {}
  const std::string& state() const { return state_; }
  /// Whether the cause lies in a row's values rather than in the table or the session.
  bool blames_data() const;

 private:
  std::string state_;
};

using SqlRows = std::vector<std::vector<std::optional<std::string>>>;

/// Every call throws Retry if the server is away or busy, or once `cancelled` is true while it
/// waits.
class Connection {
 public:
  Connection(const std::string& uri, std::function<bool()> cancelled);

  SqlRows run(const std::string& sql, std::initializer_list<const char*> parameters = {});
  /// Sends several statements in one message, so the server runs them without waiting for this
  /// process. Outside a transaction they form one.
  void run_together(const std::string& statements);
  std::string quote_name(std::string_view name) const;

 private:
  SqlRows await_reply();
  [[noreturn]] void lost() const;

  LibpqConnection connection_;
  std::function<bool()> cancelled_;
};

}  // namespace tine::detail
