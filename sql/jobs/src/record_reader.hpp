#pragma once

#include "row_formats.hpp"

namespace tine::sql {

/// A column that is read from outside a record's value.
struct MetadataColumn {
  enum class Part { key, timestamp, headers, header, topic, partition, offset };

  /// Throws Error unless a column of that type can have what `name` says.
  MetadataColumn(const std::string& name, Type of);

  Part part = Part::key;
  std::string header;
  Type type;
};

/// How a source's records become rows: its value's columns, then its metadata, then those that are
/// generated. Columns are named by their indexes.
struct RecordLayout {
  /// Of them all.
  std::vector<Type> types;
  std::size_t from_value = 0;
  std::vector<MetadataColumn> metadata;
  std::vector<Expr> generated;
  std::vector<std::size_t> required;
  /// If it has one, a tombstone gives a row that has only these columns and a time, and that goes.
  std::vector<std::size_t> key;
  std::optional<std::size_t> time;
  TimeReading times;
};

Own<SourceFormatting> record_reader(const RecordLayout& layout, const Own<RowFormat>& format);

}  // namespace tine::sql
