#pragma once

#include "tine/sql/syntax.hpp"

namespace tine::sql {

struct Token {
  std::string text;
  /// In the script, of the token or of the clause that it stands for.
  std::size_t offset = 0;

  /// In any letter case.
  bool is(std::string_view word) const;
};

using Tokens = std::vector<Token>;

/// Without comments. Throws Mistake.
Tokens scan_tokens(const Script& script);

/// The byte at which PostgreSQL's error in that text begins, from its count of characters.
std::size_t offset_of_cursor(std::string_view text, int cursor);

}  // namespace tine::sql
