#include "tine/sql/type.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tine/error.hpp"

namespace tine::sql {
namespace {

/// By Kind: the name that is shown, and the parser's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 16> kKindNames{
    {{"unknown", ""},
     {"boolean", "bool"},
     {"smallint", "int2"},
     {"integer", "int4"},
     {"bigint", "int8"},
     {"numeric", "numeric"},
     {"real", "float4"},
     {"double precision", "float8"},
     {"text", "varchar"},
     {"bytea", "bytea"},
     {"date", "date"},
     {"timestamp", "timestamp"},
     {"timestamptz", "timestamptz"},
     {"time", "time"},
     {"interval", "interval"},
     {"jsonb", "json"}}};

}  // namespace

bool Type::has(Kind wanted) const {
  return kind == wanted ||
         std::ranges::any_of(parts, [&](const Type& part) { return part.has(wanted); });
}

Type array_of(Type element) {
  if (element.kind == Kind::array)
    throw Error("an array of arrays is not supported; use jsonb, or an array of records");
  return {Kind::array, {named(std::move(element), "")}};
}

Type named(Type type, std::string field) {
  type.field = std::move(field);
  return type;
}

std::pair<std::size_t, std::size_t> extent_of(const Type& type) {
  std::pair<std::size_t, std::size_t> extent{1, 1};
  for (const Type& part : type.parts) {
    const auto [parts, depth] = extent_of(part);
    extent = {extent.first + parts, std::max(extent.second, depth + 1)};
  }
  return extent;
}

std::string name_of(const Type& type) {
  if (type.kind == Kind::array) return name_of(type.element()) + "[]";
  if (type.kind == Kind::record) {
    std::vector<std::string> fields;
    for (const Type& part : type.parts) fields.push_back(part.field + " " + name_of(part));
    return fmt::format("record({})", fmt::join(fields, ", "));
  }
  if (!type.length) return std::string(kKindNames.at(static_cast<std::size_t>(type.kind)).first);
  return type.scale ? fmt::format("numeric({}, {})", *type.length, *type.scale)
                    : fmt::format("varchar({})", *type.length);
}

std::optional<Kind> kind_named(std::string_view name) {
  for (std::size_t at = 1; at < kKindNames.size(); ++at) {
    if (kKindNames[at].first == name || kKindNames[at].second == name) return static_cast<Kind>(at);
  }
  return std::nullopt;
}

bool is_promotable(const Type& from, const Type& to) {
  if (from.kind == Kind::unknown) return true;
  if (from.kind == to.kind) return std::ranges::equal(from.parts, to.parts, is_promotable);
  const bool is_of_a_family =
      (from.is_number() && to.is_number()) || (from.is_instant() && to.is_instant());
  return is_of_a_family && from.kind < to.kind;
}

std::optional<Type> common_type(const Type& left, const Type& right) {
  if (left.kind == Kind::unknown) return named(right, "");
  if (right.kind == Kind::unknown) return named(left, "");
  Type common{std::max(left.kind, right.kind)};
  if (left.parts.size() != right.parts.size()) return std::nullopt;
  for (std::size_t at = 0; at < left.parts.size(); ++at) {
    const auto part = common_type(left.parts[at], right.parts[at]);
    if (!part) return std::nullopt;
    common.parts.push_back(named(*part, left.parts[at].field));
  }
  if (!is_promotable(left, common) || !is_promotable(right, common)) return std::nullopt;
  const auto scale = [](const Type& type) { return type.is_whole() ? 0 : type.scale; };
  if (common.kind == Kind::numeric && scale(left) == scale(right)) common.scale = scale(left);
  return common;
}

bool is_stored_alike(const Type& left, const Type& right) {
  return (left.is_whole() && right.is_whole()) || (left.is_float() && right.is_float()) ||
         (left.kind == right.kind && std::ranges::equal(left.parts, right.parts, is_stored_alike));
}

}  // namespace tine::sql
