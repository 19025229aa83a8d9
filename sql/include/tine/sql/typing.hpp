#pragma once

#include "tine/sql/expr.hpp"

namespace tine::sql {

/// Makes expressions by PostgreSQL's rules of types. Each function throws Error if they do not fit.
struct Typing {
  Expr cast(Expr value, const Type& to) const;
  /// A cast that need not be written.
  Expr promoted(Expr value, const Type& to) const;
  /// `what` is for messages: "WHERE".
  Expr condition(Expr value, std::string_view what) const;
  /// A literal whose place has not given it a type is text.
  Expr settled(Expr value) const;
  /// Promotes them all to one type, and returns it.
  Type unify(std::span<Expr> values, std::string_view what) const;

  /// A function or an operator, by its name or sign.
  Expr call(std::string_view name, std::vector<Expr> args) const;
  Expr is_null(Expr value, bool wanted) const;
  Expr is_distinct(Expr left, Expr right) const;
  Expr is_among(Expr value, std::vector<Expr> list) const;
  /// `value sign ANY (array)`, or ALL.
  Expr quantified(std::string_view sign, Expr value, Expr array, bool is_all) const;
  Expr extreme(std::vector<Expr> values, bool is_greatest) const;
  Expr array(std::vector<Expr> elements) const;

  /// Of local times.
  std::string zone = "UTC";
};

/// Its name as Typing::zone has it. Throws Error if there is no such zone.
std::string checked_zone(std::string_view name);

bool is_comparison(std::string_view sign);
/// Whether the function of that name gives rows. `call` gives them as an array.
bool gives_rows(std::string_view function);
/// Those that a user can call.
std::vector<std::string> function_names();
/// Throws unless values of the type have an order.
void require_order(const Type& type);

}  // namespace tine::sql
