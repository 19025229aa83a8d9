#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "address.hpp"
#include "connection.hpp"
#include "tine/sink.hpp"

namespace tine::detail {

struct Column {
  std::string name;
  std::string quoted;
  /// As SQL spells it; for a domain, its base type.
  std::string type;
  /// The same without its length or precision.
  std::string kind;
  /// The server makes its values: always, or unless it is overridden by an insert.
  bool is_computed = false;
  bool is_identity = false;
  /// What the job says of its field, if anything.
  std::optional<SinkField> field;

  bool holds_times() const;
};

/// Some of a table's columns, as indexes in ascending order.
using ColumnSet = std::vector<std::size_t>;

/// A table as the catalog describes it, and the statements that write to it. Each statement takes a
/// JSON array of objects as $1. Those for upserts take a boolean array too, true for a tombstone.
struct TargetTable {
  /// Throws Error if the table is missing, or lacks the primary key that upserts need.
  static TargetTable load(Connection& connection, const PostgresAddress& address,
                          std::span<const SinkField> fields);

  /// Formats each column with its {name}, {own_type}, {alias}, {value} and the {type} that JSON is
  /// read as.
  std::string list(const ColumnSet& set, std::string_view pattern,
                   std::string_view joiner = ", ") const;

  /// Gives each key once.
  std::string keys_sql() const;
  std::string append_sql(const ColumnSet& fields) const;
  /// Deletes each key that has a tombstone.
  std::string delete_sql() const;
  /// Then writes each key's last row, unless that is a tombstone.
  std::string upsert_sql(const ColumnSet& fields) const;

  std::string quoted_schema;
  /// With its schema.
  std::string quoted;
  std::vector<Column> columns;
  ColumnSet key;
};

}  // namespace tine::detail
