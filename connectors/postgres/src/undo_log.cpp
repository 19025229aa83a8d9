#include "undo_log.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tine::detail {
namespace {

constexpr std::string_view kUndoVersion = "1";
/// PostgreSQL must know the type of every parameter, even of one that a statement has no use for.
constexpr std::string_view kIsOwn =
    "(job, sink, target) = ($3, $4, $5) AND $1::text IS NOT NULL AND $2::text IS NOT NULL";

std::string number_of(Time mark) { return std::to_string(mark.time_since_epoch().count()); }

ColumnSet columns_where(const TargetTable& table, const std::function<bool(std::size_t)>& holds) {
  ColumnSet set;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    if (holds(index)) set.push_back(index);
  }
  return set;
}

}  // namespace

UndoLog::UndoLog(Connection& connection, const TargetTable& table, std::string job,
                 std::string sink)
    : connection_(connection),
      table_(table),
      job_(std::move(job)),
      sink_(std::move(sink)),
      name_(table.quoted_schema + ".tine_undo") {}

void UndoLog::create() {
  if (exists()) return;
  // A row with an empty key_hash is a mark.
  connection_.run_together(fmt::format(
      "SET LOCAL client_min_messages = warning; CREATE TABLE IF NOT EXISTS {} (job text, sink "
      "text, target text, key_hash text, mark bigint, version integer NOT NULL, noted timestamptz, "
      "key jsonb, before jsonb, PRIMARY KEY (job, sink, target, key_hash, mark))",
      name_));
}

bool UndoLog::exists() {
  return connection_.run("SELECT has_table_privilege(to_regclass($1), 'SELECT')",
                         {name_.c_str()})[0][0] == "t";
}

SqlRows UndoLog::run(const std::string& sql, const std::string& first, const std::string& second) {
  return connection_.run(
      sql, {first.c_str(), second.c_str(), job_.c_str(), sink_.c_str(), table_.quoted.c_str()});
}

void UndoLog::lock_to_write() { lock("pg_advisory_xact_lock_shared"); }
void UndoLog::lock_to_mark() { lock("pg_advisory_xact_lock"); }

void UndoLog::lock(std::string_view function) {
  const std::string name = fmt::format("{}/{}/{}", table_.quoted, job_, sink_);
  connection_.run(fmt::format("SELECT {}(hashtextextended($1, 3))", function), {name.c_str()});
  mark_.reset();
  if (!exists()) return;
  const SqlRows latest =
      run(fmt::format("SELECT mark, version FROM {} WHERE {} AND key_hash = '' ORDER BY mark DESC "
                      "LIMIT 1",
                      name_, kIsOwn),
          "");
  if (latest.empty()) return;
  if (latest[0][1] != kUndoVersion)
    throw Error(fmt::format("{} is from a newer version of Tine; run that version", name_));
  mark_ = std::stoll(latest[0][0].value());
}

std::string UndoLog::note_sql(const std::string& keys) const {
  return fmt::format(
      "INSERT INTO {} SELECT $3::text, $4::text, $5::text, md5(to_jsonb(keys.*)::text), {}, {}, "
      "clock_timestamp(), to_jsonb(keys.*), to_jsonb(target.*) FROM ({}) AS keys LEFT JOIN {} AS "
      "target ON {} ON CONFLICT DO NOTHING",
      name_, mark_.value(), kUndoVersion, keys, table_.quoted,
      table_.list(table_.key, "target.{name} = keys.{name}", " AND "));
}

void UndoLog::note(const std::string& rows, const std::string& gone) {
  if (mark_) run(note_sql(table_.keys_sql()), rows, gone);
}

bool UndoLog::has_mark(Time mark) {
  return exists() && !run(fmt::format("SELECT 1 FROM {} WHERE {} AND key_hash = '' AND mark = {}",
                                      name_, kIsOwn, number_of(mark)),
                          "")
                          .empty();
}

void UndoLog::add_mark(Time mark) {
  if (mark_ >= mark.time_since_epoch().count())
    throw Error(fmt::format("{} has a later mark; check this machine's clock", name_));
  connection_.run(
      fmt::format("INSERT INTO {} VALUES ($1, $2, $3, '', $4, {})", name_, kUndoVersion),
      {job_.c_str(), sink_.c_str(), table_.quoted.c_str(), number_of(mark).c_str()});
}

void UndoLog::forget_before(Time mark) {
  run(fmt::format("DELETE FROM {} WHERE {} AND mark < {}", name_, kIsOwn, number_of(mark)), "");
}

void UndoLog::rewind(Time mark) {
  const std::string key = table_.list(table_.key, "k.{name}");
  const std::string first = fmt::format(
      "(SELECT DISTINCT ON ({0}) {1}, u.before FROM (SELECT * FROM {2} WHERE {3} AND key_hash <> "
      "'' "
      "AND mark >= {4}) AS u, jsonb_to_record(u.key) AS k({5}) ORDER BY {0}, u.mark, u.noted) AS "
      "first",
      key, table_.list(table_.key, "k.{name} AS {alias}"), name_, kIsOwn, number_of(mark),
      table_.list(table_.key, "{name} {own_type}"));
  const std::string same_key = table_.list(table_.key, "target.{name} = first.{alias}", " AND ");
  // It is a change like any other, so that a later savepoint can still be gone back to.
  run(note_sql(
          fmt::format("SELECT {} FROM {}", table_.list(table_.key, "{alias} AS {name}"), first)),
      "");
  run(fmt::format("DELETE FROM {} AS target USING {} WHERE first.before IS NULL AND {}",
                  table_.quoted, first, same_key),
      "");

  const ColumnSet stored =
      columns_where(table_, [&](std::size_t at) { return !table_.columns[at].is_computed; });
  const ColumnSet updated = columns_where(table_, [&](std::size_t at) {
    const Column& column = table_.columns[at];
    return !column.is_computed && !column.is_identity && std::ranges::count(table_.key, at) == 0;
  });
  // A column that has been added since keeps its value.
  run(fmt::format(
          "INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT {2} FROM {3} LEFT JOIN {0} "
          "AS target ON {4}, jsonb_to_record(coalesce(to_jsonb(target.*), '{{}}') || "
          "first.before) AS r({5}) WHERE first.before IS NOT NULL ON CONFLICT ({6}) DO {7}",
          table_.quoted, table_.list(stored, "{name}"), table_.list(stored, "r.{name}"), first,
          same_key, table_.list(stored, "{name} {own_type}"), table_.list(table_.key, "{name}"),
          updated.empty() ? "NOTHING"
                          : "UPDATE SET " + table_.list(updated, "{name} = excluded.{name}")),
      "");
}

}  // namespace tine::detail
