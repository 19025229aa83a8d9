#pragma once

#include "tine/sql/flow.hpp"

namespace tine::sql {

/// Something that FROM can name, and that is in the plan once however often it is read. What it
/// gives is in the terms of its own `columns`.
class Input {
 public:
  virtual ~Input() = default;

  /// A flow with no steps. It may lack the values that are not `needed`, and rows that fail a
  /// filter.
  virtual Flow read(const ColumnSet& needed, std::span<const Expr> filters) = 0;
  virtual std::optional<Flow> inserts() { return std::nullopt; }
  /// If its rows can be looked up by a key.
  virtual std::optional<StoredTable> table() { return std::nullopt; }
  /// If the rows of that table have times: each key with an optional value, from its time on.
  virtual std::optional<KeyedInput> versions() { return std::nullopt; }

  std::string name;
  std::vector<NamedColumn> columns;
  /// Of those that are generated.
  std::map<ColumnId, std::string> formulas;
  /// A version that comes too late is dropped.
  bool drops_late = false;
};

}  // namespace tine::sql
