#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tine::detail {}

namespace tine::sql {

using namespace detail;

/// Numbers are in the order in which one is promoted to another.
enum class Kind {
  /// A quoted literal or NULL, which takes the type that its place asks for.
  unknown,
  boolean,
  smallint,
  integer,
  bigint,
  numeric,
  real,
  double_precision,
  text,
  bytea,
  date,
  timestamp,
  timestamptz,
  time,
  interval,
  jsonb,
  array,
  record,
};

struct Type {
  Kind kind = Kind::unknown;
  /// An array's one element, or a record's fields.
  std::vector<Type> parts;
  /// Its name in the record or row that holds it.
  std::string field;
  /// If set, every numeric of this type has exactly so many places.
  std::optional<int> scale;
  /// The most digits of a numeric, or characters of a text.
  std::optional<int> length;

  bool is_whole() const { return kind >= Kind::smallint && kind <= Kind::bigint; }
  bool is_float() const { return kind == Kind::real || kind == Kind::double_precision; }
  bool is_number() const { return kind >= Kind::smallint && kind <= Kind::double_precision; }
  bool is_instant() const { return kind >= Kind::date && kind <= Kind::timestamptz; }
  /// Whether it or any part of it is of that kind.
  bool has(Kind wanted) const;
  const Type& element() const { return parts.front(); }

  bool operator==(const Type&) const = default;
};

/// Throws Error for an array of arrays.
Type array_of(Type element);
Type named(Type type, std::string field);
/// How many parts it has in all, and how many lie one inside another.
std::pair<std::size_t, std::size_t> extent_of(const Type& type);

/// As it is written in SQL.
std::string name_of(const Type& type);
/// By any of PostgreSQL's own names for it, such as "int8".
std::optional<Kind> kind_named(std::string_view name);

/// Whether a value is converted without a CAST.
bool is_promotable(const Type& from, const Type& to);
/// The type that both are promoted to, if there is one.
std::optional<Type> common_type(const Type& left, const Type& right);
/// Whether equal values of the two have the same Value and the same key.
bool is_stored_alike(const Type& left, const Type& right);

}  // namespace tine::sql
