#pragma once

#include "tine/sql/typing.hpp"

namespace tine::sql {

/// Calls the form of the function that fits the arguments best. Nothing if none does.
std::optional<Expr> call_overload(const Typing& typing, std::string_view name,
                                  const std::vector<Expr>& args);

/// Throws an Error that says which forms there are, if any.
[[noreturn]] void refuse_call(std::string_view name, const std::vector<Expr>& args);

}  // namespace tine::sql
