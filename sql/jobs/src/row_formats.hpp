#pragma once

#include <filesystem>

#include "tine/detail/shape.hpp"
#include "tine/formats/csv.hpp"
#include "tine/source.hpp"
#include "tine/sql/row_functions.hpp"
#include "tine/sql/row_json.hpp"

namespace tine::sql {

/// Reads the columns that a record's value has. Each thread has a copy.
class RowFormat : public Functions {
 public:
  virtual void configure(SourceOptions& /*options*/) const {}
  /// `out` has a NULL for each column.
  virtual void read(const RawRecord& record, Value* out, Arena& arena) = 0;
};

/// By column, whether any query uses it. It is complete before the job runs.
using UsedColumns = std::shared_ptr<std::vector<bool>>;

// Each throws Error if it cannot have such columns.
Own<RowFormat> json_format(const std::string& source, const std::vector<Type>& columns,
                           const TimeReading& times, const UsedColumns& used);
Own<RowFormat> csv_format(const std::vector<Type>& columns, const TimeReading& times,
                          const CsvOptions& options);
Own<RowFormat> avro_format(const std::vector<Type>& columns, const TimeReading& times);
/// The one column is the whole value.
Own<RowFormat> plain_format(const std::vector<Type>& columns, Kind kind);
/// `proto` is in `folder`, as is what it imports. `message` may be empty if it has only one.
Own<RowFormat> protobuf_format(const std::vector<Type>& columns, const TimeReading& times,
                               const std::filesystem::path& folder, const std::string& proto,
                               const std::string& message);

/// Of a struct with these fields, whose values are in foreign form.
std::shared_ptr<const Shape> shape_for(const std::vector<Type>& fields, const std::string& name,
                                       std::optional<TimeUnit> unit);

}  // namespace tine::sql
