#pragma once

#include "tine/sql/expr.hpp"

namespace tine::sql {

/// One form of a function or operator.
struct Function {
  /// Any number of names, with spaces between.
  std::string_view names;
  /// The arguments' types, a '>' and the result's, by the parser's names for them, as in
  /// "text int4 > text[]". There are a few more:
  ///   pattern     text that is tried out before the job runs, if it is a constant
  ///   zone        the job's time zone, which callers do not write
  ///   any         any type
  ///   T and T[]   one type throughout
  ///   ...         any more of the type before
  ///   whole       as a result, a numeric with no places
  std::string_view signature;
  Expr::Body body;
  Expr::Is is = Expr::Is::strict;
  /// Adds what the arguments tell of the result's type.
  void (*refine)(std::span<const Expr> args, Type& result) = nullptr;
};

std::span<const Function> number_functions();
std::span<const Function> text_functions();
std::span<const Function> pattern_functions();
std::span<const Function> time_functions();
std::span<const Function> formatting_functions();
std::span<const Function> json_functions();
std::span<const Function> array_functions();

/// + - * / or % on two numbers that are stored as `type` is.
Expr::Body arithmetic(char sign, const Type& type);

/// Text in lower or upper case, by Unicode's simple mappings.
std::string in_case(std::string_view text, bool is_upper);

}  // namespace tine::sql
