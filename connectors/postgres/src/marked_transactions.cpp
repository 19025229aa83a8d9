#include "marked_transactions.hpp"

#include <fmt/format.h>

namespace tine::detail {
namespace {

// Epoch milliseconds mean UTC. A frozen writer must not keep the cursor locked, and a commit that
// the job hears of must survive the server's crash. A constraint that waited for the commit could
// not be traced to its row.
constexpr std::string_view kBegin = R"(
  BEGIN ISOLATION LEVEL READ COMMITTED;
  SELECT txid_current(), pg_advisory_xact_lock_shared({}),
         set_config('timezone', 'UTC', true),
         set_config('idle_in_transaction_session_timeout', '60s', true),
         set_config('jit', 'off', true),
         CASE WHEN current_setting('synchronous_commit') = 'off'
              THEN set_config('synchronous_commit', 'on', true) END;
  SET CONSTRAINTS ALL IMMEDIATE)";

// These two are one message each, so a client that is paused never holds the gate.
constexpr std::string_view kCommit = "SELECT pg_advisory_xact_lock_shared({}); COMMIT";
// A commit frees its locks one by one, so a mark may outlast the gate. Only a transaction that is
// still running once the gate is shut is ended. The first reading of the activity is the one kept.
constexpr std::string_view kEndOthers = R"(
  SELECT pg_advisory_xact_lock({});
  SELECT count(*) FROM pg_stat_activity;
  WITH locks AS (SELECT * FROM pg_locks)
  SELECT pg_terminate_backend(mark.pid) FROM locks mark
  JOIN locks own ON own.pid = mark.pid AND own.locktype = 'transactionid'
  JOIN pg_stat_activity running
    ON running.pid = own.pid AND running.backend_xid = own.transactionid
  WHERE mark.locktype = 'advisory' AND mark.objsubid = 1
    AND mark.database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (mark.classid::bigint << 32 | mark.objid::bigint) = {})";

}  // namespace

MarkedTransactions::MarkedTransactions(Connection& connection, const std::string& name)
    : connection_(connection) {
  // Not the seed 0: a pooler's sessions may still hold the locks that Tine 0.1 took with that.
  const auto keys =
      connection.run("SELECT hashtextextended($1, 1), hashtextextended($1, 2)", {name.c_str()})[0];
  mark_ = std::to_string(std::stoll(*keys[0]));
  gate_ = std::to_string(std::stoll(*keys[1]));
}

void MarkedTransactions::begin() { connection_.run_together(fmt::format(kBegin, mark_)); }

void MarkedTransactions::commit() { connection_.run_together(fmt::format(kCommit, gate_)); }

void MarkedTransactions::end_others() {
  connection_.run_together(fmt::format(kEndOthers, gate_, mark_));
}

}  // namespace tine::detail
