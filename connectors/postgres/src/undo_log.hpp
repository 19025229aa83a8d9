#pragma once

#include "target_table.hpp"
#include "tine/time.hpp"

namespace tine::detail {

/// The table tine_undo, for one sink's upsert table. For each mark, it has the row that each key
/// had before its first change after that mark. All but `create` is for use in a transaction.
class UndoLog {
 public:
  /// It keeps the first two.
  UndoLog(Connection& connection, const TargetTable& table, std::string job, std::string sink);

  void create();
  /// Each lasts until the transaction ends, and keeps the other out.
  void lock_to_write();
  void lock_to_mark();

  /// After a lock, and before these rows are written. They are as TargetTable's statements take
  /// them.
  void note(const std::string& rows, const std::string& gone);

  bool has_mark(Time mark);
  // These two follow `lock_to_mark`.
  void add_mark(Time mark);
  void rewind(Time mark);
  void forget_before(Time mark);

 private:
  void lock(std::string_view function);
  bool exists();
  /// Its parameters are $1 and $2, after which the job, sink and table come as $3 to $5.
  SqlRows run(const std::string& sql, const std::string& first, const std::string& second = "{}");
  /// Of the keys that the query gives, under the names of their columns.
  std::string note_sql(const std::string& keys) const;

  Connection& connection_;
  const TargetTable& table_;
  const std::string job_;
  const std::string sink_;
  const std::string name_;
  /// The latest, as of the lock.
  std::optional<std::int64_t> mark_;
};

}  // namespace tine::detail
