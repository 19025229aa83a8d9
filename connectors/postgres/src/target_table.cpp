#include "target_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace tine::detail {
namespace {

constexpr const char* kDescribe = R"(
  SELECT n.nspname, a.attname,
         format_type(coalesce(nullif(t.typbasetype, 0), t.oid), greatest(a.atttypmod, t.typtypmod)),
         format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL),
         a.attnum = ANY (k.conkey), a.attgenerated <> '', a.attidentity = 'a'
  FROM pg_attribute a
  JOIN pg_class c ON c.oid = a.attrelid
  JOIN pg_namespace n ON n.oid = c.relnamespace
  JOIN pg_type t ON t.oid = a.atttypid
  LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
  WHERE c.oid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped
  ORDER BY a.attnum)";

/// Text as a value of the column's type, or of its elements'. Empty if JSON is read as that
/// already. Numbers are milliseconds where time is meant, unless they are of a duration with
/// another unit.
std::string converted(const Column& column, std::string_view text) {
  const std::string_view kind = std::string_view(column.kind).substr(0, column.kind.find('['));
  if (column.holds_times()) {
    // The first two cases are Time::max() and Time::min().
    return fmt::format(
        "CASE WHEN {0} = '9223372036854775807' THEN 'infinity' "
        "WHEN {0} = '-9223372036854775808' THEN '-infinity' "
        "WHEN ltrim({0}, '-0123456789') = '' AND strpos(substr({0}, 2), '-') = 0 "
        "THEN (to_timestamp({0}::int8 / 1000) + {0}::int8 % 1000 * interval '1 ms')::{1} "
        "ELSE {0}::timestamptz::{1} END",
        text, column.type);
  }
  const bool is_duration = column.field && column.field->micros_per_count > 0;
  if (column.kind == "interval" ||
      (is_duration && (kind == "interval" || kind == "time without time zone"))) {
    return fmt::format(
        "CASE WHEN ltrim({0}, '-.0123456789') = '' THEN round({0}::numeric * {1}) || ' us' "
        "ELSE {0} END::interval::{2}",
        text, is_duration ? column.field->micros_per_count : 1000, kind);
  }
  const bool is_bytes = column.field && column.field->is_bytes;
  return is_bytes && kind == "bytea" ? fmt::format("decode({}, 'base64')", text) : "";
}

/// The type that a column's JSON is read as, and the value that is then made of `alias`.
std::pair<std::string, std::string> reading_of(const Column& column, const std::string& alias) {
  const bool is_array = column.kind.ends_with("[]");
  const std::string value = converted(column, is_array ? "item" : alias);
  if (value.empty()) return {column.type, alias};
  if (!is_array) return {"text", value};
  return {
      "text[]",
      fmt::format("CASE WHEN {0} IS NOT NULL THEN ARRAY(SELECT {1} FROM unnest({0}) AS item) END",
                  alias, value)};
}

/// The rows of $1 and $2, as typed columns, `gone`, and their order `n`.
std::string changes_sql(const TargetTable& table, const ColumnSet& fields) {
  return fmt::format(
      "(SELECT {}, gone, n FROM ROWS FROM (json_to_recordset($1) AS ({}), unnest($2::bool[])) "
      "WITH ORDINALITY AS r({}, gone, n)) AS changes",
      table.list(fields, "{value} AS {alias}"), table.list(fields, "{name} {type}"),
      table.list(fields, "{alias}"));
}

}  // namespace

bool Column::holds_times() const {
  return kind == "timestamp with time zone" || kind == "timestamp without time zone" ||
         kind == "date";
}

TargetTable TargetTable::load(Connection& connection, const PostgresAddress& address,
                              std::span<const SinkField> fields) {
  const std::string own_name = connection.quote_name(address.table);
  const std::string asked =
      address.schema.empty() ? own_name : connection.quote_name(address.schema) + "." + own_name;
  const SqlRows rows = connection.run(kDescribe, {asked.c_str()});
  if (rows.empty()) {
    throw Error(fmt::format(
        "PostgreSQL has no table {}; create it, or check the name, whose letter case matters",
        asked));
  }
  TargetTable table{.quoted_schema = connection.quote_name(*rows[0][0])};
  table.quoted = table.quoted_schema + "." + own_name;
  for (const auto& row : rows) {
    if (row[4] == "t") table.key.push_back(table.columns.size());
    table.columns.push_back(
        {*row[1], connection.quote_name(*row[1]), *row[2], *row[3], row[5] == "t", row[6] == "t"});
    const auto field = std::ranges::find(fields, *row[1], &SinkField::name);
    if (field != fields.end()) table.columns.back().field = *field;
  }
  if (address.upsert && table.key.empty()) {
    throw Error(fmt::format(
        "the table {} has no primary key to upsert by; add one, or use mode=append", table.quoted));
  }
  std::set<std::string_view> wanted;
  std::set<std::string_view> primary;
  for (const SinkField& field : fields) {
    if (field.is_key) wanted.insert(field.name);
    if (std::ranges::count(table.columns, field.name, &Column::name) > 0) continue;
    throw Error(
        fmt::format("the table {} has no column for the field \"{}\"; add one, or rename the field "
                    "to one of: {}",
                    table.quoted, field.name,
                    fmt::join(table.columns | std::views::transform(&Column::name), ", ")));
  }
  for (const std::size_t index : table.key) primary.insert(table.columns[index].name);
  if (!wanted.empty() && wanted != primary) {
    throw Error(fmt::format(
        "the primary key of the table {} is ({}), but the sink's key is ({}); make them the same",
        table.quoted, fmt::join(primary, ", "), fmt::join(wanted, ", ")));
  }
  return table;
}

std::string TargetTable::list(const ColumnSet& set, std::string_view pattern,
                              std::string_view joiner) const {
  std::vector<std::string> items;
  for (const std::size_t index : set) {
    const Column& column = columns[index];
    const std::string alias = fmt::format("c{}", index);
    const auto [type, value] = reading_of(column, alias);
    items.push_back(fmt::format(fmt::runtime(pattern), fmt::arg("name", column.quoted),
                                fmt::arg("alias", alias), fmt::arg("value", value),
                                fmt::arg("type", type), fmt::arg("own_type", column.type)));
  }
  return fmt::to_string(fmt::join(items, joiner));
}

std::string TargetTable::keys_sql() const {
  return fmt::format("SELECT DISTINCT {} FROM {}", list(key, "{alias} AS {name}"),
                     changes_sql(*this, key));
}

std::string TargetTable::append_sql(const ColumnSet& fields) const {
  return fmt::format(
      "INSERT INTO {} ({}) SELECT {} FROM ROWS FROM (json_to_recordset($1) AS ({})) AS r({})",
      quoted, list(fields, "{name}"), list(fields, "{value}"), list(fields, "{name} {type}"),
      list(fields, "{alias}"));
}

std::string TargetTable::delete_sql() const {
  return fmt::format("DELETE FROM {} AS target USING {} WHERE changes.gone AND {}", quoted,
                     changes_sql(*this, key),
                     list(key, "target.{name} = changes.{alias}", " AND "));
}

std::string TargetTable::upsert_sql(const ColumnSet& fields) const {
  ColumnSet updated;
  std::ranges::set_difference(fields, key, std::back_inserter(updated));
  const std::string latest = fmt::format(
      "SELECT * FROM (SELECT DISTINCT ON ({0}) * FROM {1} ORDER BY {0}, n DESC) AS last "
      "WHERE NOT gone",
      list(key, "{alias}"), changes_sql(*this, fields));
  const auto insert = [&](std::string_view rows) {
    return fmt::format(
        "INSERT INTO {} ({}) SELECT {} FROM {} ON CONFLICT ({}) DO {}", quoted,
        list(fields, "{name}"), list(fields, "{alias}"), rows, list(key, "{name}"),
        updated.empty() ? "NOTHING" : "UPDATE SET " + list(updated, "{name} = excluded.{name}"));
  };
  if (fields.size() == columns.size()) return insert("(" + latest + ") AS latest");

  // An INSERT checks its row before it looks for a conflict, so it would refuse the defaults of the
  // other columns even where the row exists. NOT IN is hashed, however few rows the planner
  // expects.
  const std::string same_key = list(key, "target.{name} = latest.{alias}", " AND ");
  const std::string existing =
      updated.empty()
          ? fmt::format("SELECT latest.n FROM {} AS target, latest WHERE {}", quoted, same_key)
          : fmt::format("UPDATE {} AS target SET {} FROM latest WHERE {} RETURNING latest.n",
                        quoted, list(updated, "{name} = latest.{alias}"), same_key);
  return fmt::format("WITH latest AS ({}), existing AS ({}) {}", latest, existing,
                     insert("latest WHERE n NOT IN (SELECT n FROM existing)"));
}

}  // namespace tine::detail
