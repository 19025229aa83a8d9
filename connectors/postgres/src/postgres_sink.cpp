#include <fmt/format.h>

#include "address.hpp"
#include "connection.hpp"
#include "row_writer.hpp"
#include "target_table.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/postgres.hpp"

namespace tine::detail {
namespace {

constexpr const char* kCursorVersion = "1";

// Epoch milliseconds mean UTC. A frozen writer must not keep the cursor locked, and a commit that
// the job hears of must survive the server's crash.
constexpr const char* kSettings = R"(
  SELECT set_config('timezone', 'UTC', false),
         set_config('idle_in_transaction_session_timeout', '60s', false),
         set_config('default_transaction_isolation', 'read committed', false),
         set_config('jit', 'off', false),
         CASE WHEN current_setting('synchronous_commit') = 'off'
              THEN set_config('synchronous_commit', 'on', false) END)";

// Every session of a slot holds one advisory lock, shared, only so that it can be found. Of two
// that open at once, the later one therefore sees the earlier.
constexpr const char* kMarkSession = "SELECT pg_advisory_lock_shared(hashtextextended($1, 0))";
constexpr const char* kEndOtherSessions = R"(
  SELECT pg_terminate_backend(pid) FROM pg_locks
  WHERE locktype = 'advisory' AND objsubid = 1 AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (classid::bigint << 32 | objid::bigint) = hashtextextended($1, 0))";

/// Its cursor is a row of tine_cursors, in the table's schema. Each `open` raises the row's
/// `writer`, and a write that finds another number there has been shut out.
class PostgresSink final : public Sink {
 public:
  PostgresSink(std::string_view address, SinkOptions options, bool clustered)
      : address_(parse_postgres_address(address)),
        options_(std::move(options)),
        slot_(std::to_string(options_.slot)),
        clustered_(clustered) {}

  std::optional<TxId> open() override {
    return guarded([&] {
      connect();
      if (clustered_) end_former_owners();
      create_cursor_table();
      return claim_cursor();
    });
  }

  std::optional<TxId> peek_cursor() override {
    return guarded([&]() -> std::optional<TxId> {
      connect();
      if (!has_cursor_table()) return std::nullopt;
      const SqlRows rows = connection_->run(
          fmt::format("SELECT version, txid FROM {} WHERE (job_uuid, sink, slot) = ($1, $2, $3)",
                      cursors_),
          {options_.job_uuid.c_str(), options_.name.c_str(), slot_.c_str()});
      return rows.empty() ? std::nullopt : cursor_of(rows[0][0], rows[0][1]);
    });
  }

  std::optional<std::string> find_earlier_job() override {
    return guarded([&]() -> std::optional<std::string> {
      connect();
      if (!has_cursor_table()) return std::nullopt;
      // Tine 0.1 left no note, so there the same sink's cursor counts.
      const SqlRows rows = connection_->run(
          fmt::format("SELECT job_uuid FROM {} WHERE job_uuid <> $1 GROUP BY job_uuid "
                      "HAVING CASE WHEN bool_or(slot < 0) "
                      "THEN bool_or(slot < 0 AND sink = $2) AND bool_or(txid IS NOT NULL) "
                      "ELSE bool_or(sink = $3 AND txid IS NOT NULL) END LIMIT 1",
                      cursors_),
          {options_.job_uuid.c_str(), note().c_str(), options_.name.c_str()});
      if (rows.empty() || is_known_to_be_empty()) return std::nullopt;
      return fmt::format("in {}, with the job_uuid {}", cursors_, *rows[0][0]);
    });
  }

  void write(std::span<const OutputBatch* const> batches) override {
    if (batches.empty()) return;
    if (!connection_) throw Retry("not connected to PostgreSQL");
    guarded([&] {
      connection_->run("BEGIN");
      // A constraint that waited for the commit could not be traced to its row.
      connection_->run("SET CONSTRAINTS ALL IMMEDIATE");
      move_cursor(batches.back()->txid());
      RowWriter rows(*connection_, table_, address_.upsert, options_.buffer_bytes);
      for (const OutputBatch* batch : batches) {
        batch->for_each([&](const RawRecord& record) { rows.add(batch->txid(), record); });
      }
      rows.flush();
      connection_->run("COMMIT");
    });
  }

  /// Well within the gigabyte that the server allows a message.
  std::size_t max_record_bytes() const override { return std::size_t{128} << 20; }

 private:
  /// Any failure closes the connection, which rolls back its transaction.
  template <class Action>
  std::invoke_result_t<Action> guarded(Action action) {
    try {
      return action();
    } catch (const SqlError& error) {
      connection_.reset();
      throw Error(fmt::format("cannot write to the table {}: {}; fix that and run the job again",
                              in_quotes(address_.table), error.what()));
    } catch (...) {
      connection_.reset();
      throw;
    }
  }

  void connect() {
    connection_.emplace(address_.server, options_.cancelled);
    connection_->run(kSettings);
    table_ = TargetTable::load(*connection_, address_, options_.fields);
    cursors_ = table_.quoted_schema + ".tine_cursors";
  }

  bool has_cursor_table() {
    return connection_->run("SELECT to_regclass($1)", {cursors_.c_str()})[0][0].has_value();
  }

  /// The `sink` of a row with the slot -1, which says what the job of its UUID writes to.
  std::string note() const { return fmt::format("{} into {}", options_.job, table_.quoted); }

  bool is_known_to_be_empty() {
    const char* const name = table_.quoted.c_str();
    return connection_->run("SELECT has_table_privilege($1, 'SELECT')", {name})[0][0] == "t" &&
           connection_->run(fmt::format("SELECT 1 FROM {} LIMIT 1", name)).empty();
  }

  std::optional<TxId> cursor_of(const std::optional<std::string>& version,
                                const std::optional<std::string>& txid) const {
    if (version != kCursorVersion) {
      throw Error(fmt::format("the cursor in {} is from a newer version of Tine; run that version",
                              cursors_));
    }
    if (!txid) return std::nullopt;
    return std::stoull(*txid);
  }

  /// A paused process keeps its locks. No timeout ends them if it was sending a statement.
  void end_former_owners() {
    const std::string slot =
        fmt::format("{}/{}/{}/{}", cursors_, options_.job_uuid, slot_, options_.name);
    connection_->run(kMarkSession, {slot.c_str()});
    try {
      connection_->run(kEndOtherSessions, {slot.c_str()});
    } catch (const SqlError& error) {
      log_warning(
          fmt::format("sink \"{}\" cannot end the session of its slot's former owner, and may have "
                      "to wait for it: {}",
                      options_.name, error.what()));
    }
  }

  void create_cursor_table() {
    // Asking first lets a user who may not create tables use one that was made for it.
    if (has_cursor_table()) return;
    connection_->run("BEGIN");
    // IF NOT EXISTS alone fails when two sinks start at once.
    connection_->run("SELECT pg_advisory_xact_lock(hashtext($1))", {cursors_.c_str()});
    connection_->run("SET LOCAL client_min_messages = warning");
    try {
      connection_->run(fmt::format(
          "CREATE TABLE IF NOT EXISTS {} (job_uuid text, sink text, slot bigint, version integer "
          "NOT NULL, writer bigint NOT NULL, txid bigint, PRIMARY KEY (job_uuid, sink, slot))",
          cursors_));
    } catch (const SqlError& error) {
      // It was created meanwhile by someone who did not take the lock.
      if (error.state() == "23505" || error.state() == "42P07") throw Retry(error.what());
      throw Error(fmt::format(
          "cannot create {}, which holds the sink's cursor: {}; grant CREATE on the schema, or "
          "create the table as the manual shows",
          cursors_, error.what()));
    }
    connection_->run("COMMIT");
  }

  /// Waits for an earlier writer's transaction to end, since that holds the row's lock.
  std::optional<TxId> claim_cursor() {
    // An explicit commit keeps an abandoned attempt from landing after a later one.
    connection_->run("BEGIN");
    const auto row = connection_->run(
        fmt::format("INSERT INTO {} AS saved (job_uuid, sink, slot, version, writer) VALUES ($1, "
                    "$2, $3, $4, 1) ON CONFLICT (job_uuid, sink, slot) DO UPDATE SET writer = "
                    "saved.writer + 1 RETURNING version, writer, txid",
                    cursors_),
        {options_.job_uuid.c_str(), options_.name.c_str(), slot_.c_str(), kCursorVersion})[0];
    const std::optional<TxId> cursor = cursor_of(row[0], row[2]);
    if (options_.slot == 0) {
      connection_->run(fmt::format("INSERT INTO {} (job_uuid, sink, slot, version, writer) "
                                   "VALUES ($1, $2, -1, $3, 0) ON CONFLICT DO NOTHING",
                                   cursors_),
                       {options_.job_uuid.c_str(), note().c_str(), kCursorVersion});
    }
    connection_->run("COMMIT");
    writer_ = *row[1];
    return cursor;
  }

  void move_cursor(TxId txid) {
    const SqlRows moved = connection_->run(
        fmt::format("UPDATE {} SET txid = $5 WHERE (job_uuid, sink, slot, writer) = ($1, $2, $3, "
                    "$4) RETURNING 1",
                    cursors_),
        {options_.job_uuid.c_str(), options_.name.c_str(), slot_.c_str(), writer_.c_str(),
         std::to_string(txid).c_str()});
    if (!moved.empty()) return;
    if (clustered_) throw Retry("another process has taken over the cursor in " + cursors_);
    throw Error(fmt::format(
        "another run of this job has taken over the cursor in {}; run only one copy of a job",
        cursors_));
  }

  PostgresAddress address_;
  SinkOptions options_;
  std::string slot_;
  bool clustered_;
  std::optional<Connection> connection_;
  TargetTable table_;
  std::string cursors_;
  std::string writer_;
};

}  // namespace

std::unique_ptr<Sink> make_postgres_sink(std::string_view address, const SinkOptions& options,
                                         bool clustered) {
  return std::make_unique<PostgresSink>(address, options, clustered);
}

}  // namespace tine::detail
