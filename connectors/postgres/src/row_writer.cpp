#include "row_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "tine/detail/json_document.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/time_text.hpp"

namespace tine::detail {
namespace {

/// A job may write deeper JSON than it reads.
constexpr std::size_t kMaxRowDepth = 1023;

std::string names(const TargetTable& table, const ColumnSet& set) {
  std::vector<std::string_view> all;
  for (const std::size_t index : set) all.push_back(table.columns[index].name);
  return fmt::to_string(fmt::join(all, ", "));
}

void check_milliseconds(const Column& column, std::int64_t count) {
  try {
    time_from(count, std::nullopt);
  } catch (const WrongUnit& wrong) {
    throw Error(fmt::format("for the column {}, {}; write a tine::Time, or ISO 8601 text",
                            column.quoted, wrong.what()));
  }
}

}  // namespace

RowWriter::RowWriter(Connection& connection, const TargetTable& table, UndoLog* undo,
                     std::size_t buffer_bytes)
    : connection_(connection),
      table_(table),
      undo_(undo),
      // The rows are held here, in the statement's parameter, and in libpq.
      flush_bytes_(std::min(buffer_bytes / 4, std::size_t{2} << 20)),
      parser_(std::make_unique<JsonDocument>(kMaxRowDepth)) {}

RowWriter::~RowWriter() = default;

void RowWriter::add(TxId txid, const RawRecord& record) {
  std::string key;
  try {
    if (record.value) {
      read_fields(*record.value, row_fields_);
    } else {
      key = key_object(record);
    }
  } catch (const Error& error) {
    flush();
    throw RowRefused(txid, record.offset, error.what());
  }
  if (record.value && row_fields_ != fields_) {
    flush();
    fields_ = row_fields_;
  }
  const std::size_t begin = json_.size();
  json_ += record.value.value_or(key);
  rows_.push_back({txid, record.offset, begin, json_.size(), !record.value});
  json_ += ',';
  if (json_.size() + rows_.size() * sizeof(Row) >= flush_bytes_) flush();
}

void RowWriter::flush() {
  if (!rows_.empty()) write(rows_);
  rows_.clear();
  json_.clear();
}

void RowWriter::read_fields(std::string_view json, ColumnSet& fields) {
  simdjson::dom::object object;
  if (parser_->parse(json).get(object) != simdjson::SUCCESS || object.size() == 0) {
    throw Error(
        fmt::format("the value {} is not a JSON object with fields; write a struct with "
                    "tine::json()",
                    excerpt(json)));
  }
  fields.clear();
  const auto& columns = table_.columns;
  for (const auto field : object) {
    const auto found = std::ranges::find(columns, field.key, &Column::name);
    if (found == columns.end()) {
      throw Error(fmt::format(
          "the table {} has no column for the field {}; add one, or rename the field to one of: {}",
          table_.quoted, excerpt(field.key),
          fmt::join(columns | std::views::transform(&Column::name), ", ")));
    }
    if (std::int64_t count = 0;
        field.value.get(count) == simdjson::SUCCESS && found->holds_times()) {
      check_milliseconds(*found, count);
    }
    fields.push_back(static_cast<std::size_t>(found - columns.begin()));
  }
  std::ranges::sort(fields);
  if (const auto twice = std::ranges::adjacent_find(fields); twice != fields.end()) {
    throw Error(fmt::format("the field {} appears twice", columns[*twice].quoted));
  }
  if (undo_ != nullptr && !std::ranges::includes(fields, table_.key)) {
    throw Error(fmt::format("the value {} lacks a field of the primary key ({})", excerpt(json),
                            names(table_, table_.key)));
  }
}

std::string RowWriter::key_object(const RawRecord& tombstone) {
  if (undo_ == nullptr)
    throw Error("a tombstone cannot be appended; use mode=upsert to delete its row");
  if (!tombstone.key) throw Error("a tombstone has no key, so it names no row to delete");
  const std::string_view key = *tombstone.key;

  simdjson::dom::object object;
  if (parser_->parse(key).get(object) == simdjson::SUCCESS && object.size() == table_.key.size() &&
      std::ranges::all_of(table_.key, [&](std::size_t index) {
        return object[table_.columns[index].name].error() == simdjson::SUCCESS;
      })) {
    return std::string(key);
  }
  if (table_.key.size() > 1) {
    throw Error(fmt::format("the tombstone's key {} is not a JSON object of the primary key ({})",
                            excerpt(key), names(table_, table_.key)));
  }
  // PostgreSQL reads a JSON string as the text of any type.
  std::string json = "{";
  const Column& column = table_.columns[table_.key.front()];
  write_json_string(column.name, json);
  json += ':';
  // A date, a decimal and their like have their quotes already.
  const bool is_text = column.kind == "text" || column.kind.starts_with("character");
  if (!is_text && key.starts_with('"') && parser_->parse(key).is_string()) {
    json += key;
  } else {
    write_json_string(key, json);
  }
  return json + '}';
}

void RowWriter::write(std::span<const Row> rows) {
  connection_.run("SAVEPOINT tine");
  try {
    send(rows);
  } catch (const SqlError& error) {
    if (!error.blames_data()) throw;
    if (rows.size() == 1) {
      const bool collides = undo_ == nullptr && error.state() == "23505";
      throw RowRefused(
          rows[0].txid, rows[0].number,
          fmt::format("{}{}", error.what(), collides ? "; mode=upsert would replace the row" : ""));
    }
    // The server does not say which row it refused, so halving finds it.
    connection_.run("ROLLBACK TO tine");
    write(rows.first(rows.size() / 2));
    write(rows.subspan(rows.size() / 2));
  }
  connection_.run("RELEASE tine");
}

void RowWriter::send(std::span<const Row> rows) {
  const std::size_t begin = rows.front().begin;
  const auto array =
      fmt::format("[{}]", std::string_view(json_).substr(begin, rows.back().end - begin));
  if (undo_ == nullptr) {
    connection_.run(table_.append_sql(fields_), {array.c_str()});
    return;
  }
  std::string gone = "{";
  for (const Row& row : rows) gone += row.gone ? "t," : "f,";
  gone.back() = '}';
  undo_->note(array, gone);
  if (std::ranges::any_of(rows, &Row::gone)) {
    connection_.run(table_.delete_sql(), {array.c_str(), gone.c_str()});
  }
  if (!std::ranges::all_of(rows, &Row::gone)) {
    connection_.run(table_.upsert_sql(fields_), {array.c_str(), gone.c_str()});
  }
}

}  // namespace tine::detail
