#pragma once

#include <deque>

#include "tine/detail/json_read.hpp"
#include "tine/sql/value.hpp"

// Rows as the JSON of sources, sinks and queries.
namespace tine::sql {

/// Writes it as Tine does everywhere: bytes in base64, and a numeric in quotes unless it has no
/// places.
void write_json_value(const Type& type, Value value, std::string& out);

/// Writes objects with these fields.
class JsonRowWriter {
 public:
  /// `slots` has each field's index in a row.
  JsonRowWriter(std::vector<Type> fields, std::vector<std::size_t> slots);

  void write(const Value* row, std::string& out) const;

 private:
  std::vector<Type> fields_;
  std::vector<std::size_t> slots_;
  std::vector<std::string> labels_;
};

/// The values of a JSON object in order: a string as its text, and null as nothing.
std::vector<std::optional<std::string>> fields_in(std::string_view object);

/// What input leaves open about its times.
struct TimeReading {
  /// Of those that are numbers.
  TimeUnit unit = TimeUnit::milliseconds;
  /// Of a timestamptz that names none. If this is empty too, it is ambiguous.
  std::string zone;
};

/// A timestamp or timestamptz. Nothing if the text is not an ISO time.
std::optional<Value> time_in_text(const Type& type, std::string_view text, const TimeReading& how);

/// The `length` of an interval whose numbers are microseconds. Otherwise they are milliseconds.
inline constexpr int kCountsMicroseconds = 6;

/// Reads JSON as a value of one type. A missing field is NULL. A copy shares nothing that changes.
class JsonValueReader {
 public:
  /// For a record, a field that is not `wanted` is left NULL. `writer` is Tine for stored state,
  /// whose records may be arrays.
  JsonValueReader(const Type& type, const TimeReading& times, const std::vector<bool>& wanted = {},
                  JsonParser::Writer writer = JsonParser::Writer::anyone);

  Value read(std::string_view json, Arena& arena);
  /// For a record, which must be there. `fields` are NULL when it is called.
  void read_fields(std::string_view json, Value* fields, Arena& arena);

 private:
  struct Layout;
  struct Target;

  std::shared_ptr<const Layout> layout_;
  JsonParser parser_;
};

}  // namespace tine::sql
