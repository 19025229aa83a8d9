#pragma once

#include <map>

#include "tine/sql/relation.hpp"
#include "tine/sql/syntax.hpp"
#include "tine/sql/typing.hpp"

namespace tine::sql {

/// What a query can name.
struct Declarations {
  /// Of sources, materialized views and plain views.
  std::vector<std::string> names() const;
  /// Throws Mistake.
  Type type_of(const Node& type_name) const;

  Typing typing;
  Columns columns;
  std::map<std::string, std::shared_ptr<Input>> inputs;
  /// Each is a query and the names of its columns, and is bound anew wherever it is used.
  std::map<std::string, std::pair<const Node*, const Node*>> views;
  std::map<std::string, Type> types;
  /// The constant that $name stands for. Throws Error.
  std::function<Expr(const std::string& name)> parameter;
  /// Only a one-off query has a time of its own.
  std::optional<Timestamp> now;
};

// Each throws Mistake.
/// `names` is a list that renames its first columns.
Result bind_query(Declarations& declared, const Node& query, const Node& names = {});
/// Of a row that has these columns. `clause` is for messages.
Expr bind_expression(Declarations& declared, const Node& expression,
                     std::span<const NamedColumn> row, std::string_view clause);

}  // namespace tine::sql
