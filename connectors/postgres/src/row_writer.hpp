#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "connection.hpp"
#include "target_table.hpp"
#include "tine/sink.hpp"
#include "undo_log.hpp"

namespace tine::detail {

class JsonDocument;

/// Gathers consecutive rows that have the same fields into one statement, inside the caller's
/// transaction. Both calls throw RowRefused for the first row that cannot be written.
class RowWriter {
 public:
  /// It upserts if it has an `undo`, which is locked, and otherwise appends.
  RowWriter(Connection& connection, const TargetTable& table, UndoLog* undo,
            std::size_t buffer_bytes);
  ~RowWriter();

  void add(TxId txid, const RawRecord& record);
  void flush();

 private:
  struct Row {
    TxId txid;
    std::int64_t number;
    /// Its object in `json_`. A tombstone's holds the key.
    std::size_t begin;
    std::size_t end;
    bool gone;
  };

  // These throw Error if the row does not suit the table.
  void read_fields(std::string_view json, ColumnSet& fields);
  std::string key_object(const RawRecord& tombstone);

  void write(std::span<const Row> rows);
  void send(std::span<const Row> rows);

  Connection& connection_;
  const TargetTable& table_;
  UndoLog* undo_;
  std::size_t flush_bytes_;

  std::unique_ptr<JsonDocument> parser_;
  ColumnSet row_fields_;
  ColumnSet fields_;
  std::vector<Row> rows_;
  std::string json_;
};

}  // namespace tine::detail
