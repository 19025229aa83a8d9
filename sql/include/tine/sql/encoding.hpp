#pragma once

#include "tine/detail/schema.hpp"
#include "tine/sql/value.hpp"

// Values in the engine's encodings. Every one is an optional there.
namespace tine::sql {

enum class Form {
  /// An interval is its text.
  value,
  /// An interval is its length, and a jsonb its identity, so that equal values are one key.
  key,
  /// A value as formats with schemas have it. An interval is its length, a jsonb is any JSON text,
  /// and a numeric has any scale.
  foreign,
};

Schema schema_for(const Type& type, Form form);
/// Of a struct that has these fields, and is not itself an optional.
Schema schema_for(std::span<const Type> fields, Form form);

void write_value(const Type& type, Value value, std::string& out, Form form = Form::value);
/// The result may point into the reader's bytes.
Value read_value(const Type& type, ByteReader& in, Arena& arena, Form form = Form::value);

void write_key(const Type& type, Value value, std::string& out, bool is_last);
Value read_key(const Type& type, ByteReader& in, Arena& arena, bool is_last);

struct SortOrder {
  bool is_descending = false;
  bool has_nulls_first = false;

  bool operator==(const SortOrder&) const = default;
};

/// Bytes that sort as ORDER BY does, and that more may follow.
void write_sort_key(const Type& type, Value value, SortOrder order, std::string& out);

}  // namespace tine::sql
