#include <fmt/format.h>

#include <random>

#include "address.hpp"
#include "connection.hpp"
#include "marked_transactions.hpp"
#include "row_writer.hpp"
#include "target_table.hpp"
#include "tine/detail/in_quotes.hpp"
#include "tine/detail/log.hpp"
#include "tine/detail/postgres.hpp"
#include "tine/detail/rewindable.hpp"

namespace tine::detail {
namespace {

constexpr const char* kCursorVersion = "1";

/// Its cursor is a row of tine_cursors, in the table's schema. Each `open` raises the row's
/// `writer`, and a write that finds another number there has been shut out.
class PostgresSink final : public Sink, public Rewindable {
 public:
  PostgresSink(std::string_view address, SinkOptions options, bool clustered)
      : address_(parse_postgres_address(address)),
        options_(std::move(options)),
        slot_(std::to_string(options_.slot)),
        clustered_(clustered) {}

  std::optional<TxId> open() override {
    return guarded([&] {
      connect();
      if (clustered_ || !writer_.empty()) end_former_transactions();
      create_cursor_table();
      return claim_cursor();
    });
  }

  std::optional<TxId> peek_cursor() override {
    return guarded([&]() -> std::optional<TxId> {
      connect();
      // A pooler may refuse transactions.
      connection_->run("BEGIN");
      connection_->run("ROLLBACK");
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
      transactions_->begin();
      if (address_.upsert) undo_->lock_to_write();
      move_cursor(batches.back()->txid());
      RowWriter rows(*connection_, table_, address_.upsert ? &*undo_ : nullptr,
                     options_.buffer_bytes);
      for (const OutputBatch* batch : batches) {
        batch->for_each([&](const RawRecord& record) { rows.add(batch->txid(), record); });
      }
      rows.flush();
      transactions_->commit();
    });
  }

  TxId hold() override {
    return guarded([&]() -> TxId {
      connect();
      transactions_->begin();
      undo_->create();
      transactions_->commit();
      // It is not marked as this slot's, whose next owner would end it.
      connection_->run_together(
          "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = "
          "'5s'");
      undo_->lock_to_mark();
      return highest_cursor();
    });
  }

  void mark(Time name, Time oldest) override {
    guarded([&] {
      undo_.value().add_mark(name);
      connection_->run("COMMIT");
      undo_->forget_before(oldest);
    });
  }

  bool has_mark(Time name) override {
    return guarded([&] {
      connect();
      return undo_->has_mark(name);
    });
  }

  void rewind(Time name) override {
    guarded([&] {
      connect();
      transactions_->begin();
      undo_->lock_to_mark();
      // The job writes only after its rewind, so this one is a repeat, and would undo its rows.
      if (highest_cursor() == 0) undo_->rewind(name);
      transactions_->commit();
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
    table_ = TargetTable::load(*connection_, address_, options_.fields);
    cursors_ = table_.quoted_schema + ".tine_cursors";
    transactions_.emplace(*connection_, transactions_name());
    undo_.emplace(*connection_, table_, options_.job, options_.name);
  }

  bool has_cursor_table() {
    return connection_->run("SELECT to_regclass($1)", {cursors_.c_str()})[0][0].has_value();
  }

  /// Among the slots, or 0.
  TxId highest_cursor() {
    if (!has_cursor_table()) return 0;
    const SqlRows highest = connection_->run(
        fmt::format("SELECT coalesce(max(txid), 0) FROM {} WHERE (job_uuid, sink) = ($1, $2)",
                    cursors_),
        {options_.job_uuid.c_str(), options_.name.c_str()});
    return std::stoull(highest[0][0].value());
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

  /// In a cluster, any owner of the slot may end another's transaction. Otherwise a sink ends only
  /// its own, which a broken connection has left open.
  std::string transactions_name() const {
    return fmt::format("{}/{}/{}/{}/{}", cursors_, options_.job_uuid, slot_, options_.name,
                       clustered_ ? 0 : instance_);
  }

  /// A paused or unreachable process keeps its locks. No timeout ends them if it was sending a
  /// statement.
  void end_former_transactions() {
    try {
      transactions_->end_others();
    } catch (const SqlError& error) {
      log_warning(
          fmt::format("sink \"{}\" cannot end the transaction of its former writer, and may have "
                      "to wait for it: {}",
                      options_.name, error.what()));
    }
  }

  void create_cursor_table() {
    // Asking first lets a user who may not create tables use one that was made for it.
    if (has_cursor_table()) return;
    transactions_->begin();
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
    transactions_->commit();
  }

  /// Waits for an earlier writer's transaction to end, since that holds the row's lock.
  std::optional<TxId> claim_cursor() {
    // An explicit commit keeps an abandoned attempt from landing after a later one.
    transactions_->begin();
    // One that has begun since the others were ended is ended by the next attempt.
    connection_->run("SET LOCAL lock_timeout = '5s'");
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
    transactions_->commit();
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
  std::uint64_t instance_ = std::uint64_t{std::random_device()()} << 32 | std::random_device()();
  std::optional<Connection> connection_;
  // These two are valid while there is a connection.
  std::optional<MarkedTransactions> transactions_;
  std::optional<UndoLog> undo_;
  TargetTable table_;
  std::string cursors_;
  std::string writer_;
};

}  // namespace

bool postgres_upserts(std::string_view address) { return parse_postgres_address(address).upsert; }

std::unique_ptr<Sink> make_postgres_sink(std::string_view address, const SinkOptions& options,
                                         bool clustered) {
  return std::make_unique<PostgresSink>(address, options, clustered);
}

}  // namespace tine::detail
