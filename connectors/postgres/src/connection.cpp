#include "connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "tine/detail/in_quotes.hpp"

namespace tine::detail {
namespace {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

bool is_one_of(std::string_view state, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
}

/// A lost connection, a deadlock, no resources, a shutdown, an I/O error, a lock or idle timeout,
/// or a standby.
bool will_pass(std::string_view state) {
  return state.empty() ||
         is_one_of(state, {"08", "40", "53", "57", "58", "55P03", "25P03", "25006"});
}

bool succeeded(const PGresult* result) {
  const auto status = PQresultStatus(result);
  return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

/// PgBouncer has one code for all that it refuses, and then hangs up.
[[noreturn]] void retry_unless_pooled_wrongly(const std::string& lead, const std::string& message) {
  if (message.find("not allowed in statement pooling mode") != std::string::npos)
    throw Error(
        "PgBouncer pools by statement, which allows no transaction; set its pool_mode to "
        "transaction");
  throw Retry(lead + one_line(message));
}

[[noreturn]] void throw_failure(const PGresult* result) {
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  if (will_pass(state)) retry_unless_pooled_wrongly("PostgreSQL: ", PQresultErrorMessage(result));
  const std::string detail = field(result, PG_DIAG_MESSAGE_DETAIL);
  throw SqlError(state, fmt::format("PostgreSQL says: {}{}", field(result, PG_DIAG_MESSAGE_PRIMARY),
                                    detail.empty() ? "" : " (" + one_line(detail) + ")"));
}

SqlRows rows_of(const PGresult* result) {
  SqlRows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    rows[row].resize(PQnfields(result));
    for (int column = 0; column < PQnfields(result); ++column) {
      if (PQgetisnull(result, row, column) == 0)
        rows[row][column] = PQgetvalue(result, row, column);
    }
  }
  return rows;
}

}  // namespace

bool SqlError::blames_data() const {
  // Bad values, broken constraints, a view's check, a size limit, or a trigger's RAISE.
  return is_one_of(state_, {"22", "23", "44", "54", "P0"});
}

Connection::Connection(const std::string& uri, std::function<bool()> cancelled)
    : connection_(log_in(uri, cancelled)), cancelled_(std::move(cancelled)) {
  PQsetnonblocking(connection_.get(), 1);
}

SqlRows Connection::run(const std::string& sql, std::initializer_list<const char*> parameters) {
  if (PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(parameters.size()),
                        nullptr, parameters.begin(), nullptr, nullptr, 0) == 0) {
    lost();
  }
  return await_reply();
}

void Connection::run_together(const std::string& statements) {
  if (PQsendQuery(connection_.get(), statements.c_str()) == 0) lost();
  await_reply();
}

SqlRows Connection::await_reply() {
  PGconn* connection = connection_.get();
  // The first failure, or else the last result.
  Result kept(nullptr, PQclear);
  while (true) {
    const int unsent = PQflush(connection);
    if (unsent < 0) lost();
    if (PQisBusy(connection) != 0) {
      await_socket(connection, unsent > 0 ? POLLIN | POLLOUT : POLLIN, cancelled_);
      if (PQconsumeInput(connection) == 0) lost();
    } else if (Result next(PQgetResult(connection), PQclear); !next) {
      break;
    } else if (!kept || succeeded(kept.get())) {
      kept = std::move(next);
    }
  }
  if (!succeeded(kept.get())) throw_failure(kept.get());
  return rows_of(kept.get());
}

std::string Connection::quote_name(std::string_view name) const {
  const std::unique_ptr<char, void (*)(void*)> quoted(
      PQescapeIdentifier(connection_.get(), name.data(), name.size()), PQfreemem);
  if (!quoted) throw Error(fmt::format("{} cannot be a name in PostgreSQL", in_quotes(name)));
  return quoted.get();
}

void Connection::lost() const {
  retry_unless_pooled_wrongly("lost the connection to PostgreSQL: ",
                              PQerrorMessage(connection_.get()));
}

}  // namespace tine::detail
