#pragma once

#include <initializer_list>

#include "tine/sql/script.hpp"

namespace tine::sql {

/// A node of PostgreSQL's parse tree, a list, or a word. One that is absent is empty.
struct Node {
  /// Such as "SelectStmt". It is empty where PostgreSQL knows it from the field.
  std::string kind;
  /// The field of its parent that holds it.
  std::string name;
  /// Of a word, a number or a flag.
  std::string text;
  std::vector<Node> children;
  Place place;
  bool is_present = false;

  explicit operator bool() const { return is_present; }
  const Node& operator[](std::string_view field) const;
  auto begin() const { return children.begin(); }
  auto end() const { return children.end(); }
  std::size_t size() const { return children.size(); }
  const Node& at(std::size_t index) const { return children.at(index); }
  /// Of a name in parts, such as pg_catalog.int4.
  const std::string& last_word() const { return children.back().text; }

  /// Refuses any other field, so that no clause is passed over.
  void allow_only(std::initializer_list<std::string_view> fields) const;
  [[noreturn]] void fail(std::string_view what) const { fail_at(place, what); }
};

// Tine's own clauses are parsed as calls of these functions.
/// In a CHECK: the column, and the expression.
inline constexpr std::string_view kWatermarkCall = "tine.watermark";
/// In a DEFAULT: the name of what the column has, if that is not its own.
inline constexpr std::string_view kMetadataCall = "tine.metadata";
/// As a TABLESAMPLE method: the time.
inline constexpr std::string_view kAsOfCall = "tine.as_of";
/// Its name.
inline constexpr std::string_view kParameterCall = "tine.parameter";

struct Statement {
  /// The word after CREATE, if PostgreSQL lacks it. A source is parsed as a table, a sink as a
  /// view, and a parameter as a domain.
  enum class Creates { other, source, sink, parameter } creates = Creates::other;
  Node tree;
  /// Its tokens, without comments and layout.
  std::string words;
};

/// The script must outlast the trees. Throws Mistake.
std::vector<Statement> parse_script(const Script& script);

/// The text of each statement, with its semicolon. Throws Mistake.
std::vector<std::string> split_statements(const std::string& text);
/// Whether the text ends with a semicolon that is outside any quote or comment.
bool is_complete(const std::string& text);

}  // namespace tine::sql
