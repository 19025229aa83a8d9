#include "connection.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim_all.hpp>

#include "tine/detail/in_quotes.hpp"
#include "tine/detail/log.hpp"

namespace tine::detail {
namespace {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr std::chrono::seconds kConnectPatience{15};

bool is_one_of(std::string_view state, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
}

/// A lost connection, a deadlock, no resources, a shutdown, an I/O error, a lock or idle timeout,
/// or a standby.
bool will_pass(std::string_view state) {
  return state.empty() ||
         is_one_of(state, {"08", "40", "53", "57", "58", "55P03", "25P03", "25006"});
}

std::string one_line(const std::string& text) { return boost::trim_fill_copy(text, " "); }

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

[[noreturn]] void throw_failure(const PGresult* result) {
  const std::string state = field(result, PG_DIAG_SQLSTATE);
  if (will_pass(state)) throw Retry("PostgreSQL: " + one_line(PQresultErrorMessage(result)));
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

PGconn* start_connecting(const std::string& uri) {
  // The address overrides the defaults before it, but not the encoding after it.
  constexpr std::array kKeywords{"fallback_application_name",
                                 "keepalives_idle",
                                 "keepalives_interval",
                                 "keepalives_count",
                                 "dbname",
                                 "client_encoding",
                                 static_cast<const char*>(nullptr)};
  const std::array values{"tine", "15", "5", "3", uri.c_str(), "UTF8"};
  PGconn* connection = PQconnectStartParams(kKeywords.data(), values.data(), 1);
  if (connection == nullptr) throw std::bad_alloc();
  return connection;
}

}  // namespace

bool SqlError::blames_data() const {
  // Bad values, broken constraints, a view's check, a size limit, or a trigger's RAISE.
  return is_one_of(state_, {"22", "23", "44", "54", "P0"});
}

Connection::Connection(const std::string& uri, std::function<bool()> cancelled)
    : connection_(start_connecting(uri), PQfinish), cancelled_(std::move(cancelled)) {
  PQsetNoticeProcessor(
      connection_.get(),
      [](void*, const char* notice) { log_warning("PostgreSQL: " + one_line(notice)); }, nullptr);
  finish_connecting();
  PQsetnonblocking(connection_.get(), 1);
}

void Connection::finish_connecting() {
  PGconn* connection = connection_.get();
  // libpq shows why a login failed only in the text of a verbose message.
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  const auto deadline = Clock::now() + kConnectPatience;
  for (auto step = PGRES_POLLING_WRITING;
       step != PGRES_POLLING_OK && PQstatus(connection) != CONNECTION_BAD;
       step = PQconnectPoll(connection)) {
    await(step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline);
  }
  PQsetErrorVerbosity(connection, PQERRORS_TERSE);
  if (PQstatus(connection) == CONNECTION_OK) return;

  std::string message = PQerrorMessage(connection);
  // A refused login, an unknown database, no right to connect, or a bad setting.
  const bool for_good =
      PQconnectionNeedsPassword(connection) != 0 ||
      std::ranges::any_of(std::array{"28000", "28P01", "3D000", "42501", "22023", "42704"},
                          [&](const char* state) {
                            return message.find(fmt::format(" {}: ", state)) != std::string::npos;
                          });
  message = one_line(message.substr(0, message.find("\nLOCATION:")));
  if (!for_good) throw Retry("cannot reach PostgreSQL: " + message);
  throw Error(fmt::format(
      "PostgreSQL refused the login: {}; check the address, and the password in PGPASSFILE or "
      "PGPASSWORD",
      message));
}

SqlRows Connection::run(const std::string& sql, std::initializer_list<const char*> parameters) {
  PGconn* connection = connection_.get();
  if (PQsendQueryParams(connection, sql.c_str(), static_cast<int>(parameters.size()), nullptr,
                        parameters.begin(), nullptr, nullptr, 0) == 0) {
    lost();
  }
  Result first(nullptr, PQclear);
  while (true) {
    const int unsent = PQflush(connection);
    if (unsent < 0) lost();
    if (PQisBusy(connection) != 0) {
      await(static_cast<short>(unsent > 0 ? POLLIN | POLLOUT : POLLIN));
      if (PQconsumeInput(connection) == 0) lost();
    } else if (Result next(PQgetResult(connection), PQclear); !next) {
      break;
    } else if (!first) {
      first = std::move(next);
    }
  }
  const auto status = PQresultStatus(first.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw_failure(first.get());
  return rows_of(first.get());
}

std::string Connection::quote_name(std::string_view name) const {
  const std::unique_ptr<char, void (*)(void*)> quoted(
      PQescapeIdentifier(connection_.get(), name.data(), name.size()), PQfreemem);
  if (!quoted) throw Error(fmt::format("{} cannot be a name in PostgreSQL", in_quotes(name)));
  return quoted.get();
}

void Connection::await(short events, Clock::time_point deadline) {
  constexpr int kStepMillis = 100;
  pollfd socket{.fd = PQsocket(connection_.get()), .events = events};
  if (socket.fd < 0) lost();
  while (::poll(&socket, 1, kStepMillis) <= 0) {
    if (cancelled_() || Clock::now() > deadline) throw Retry("PostgreSQL has not answered");
  }
}

void Connection::lost() const {
  throw Retry("lost the connection to PostgreSQL: " + one_line(PQerrorMessage(connection_.get())));
}

}  // namespace tine::detail
