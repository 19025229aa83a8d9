#include "row_formats.hpp"

#include <fmt/core.h>

#include "missing_columns.hpp"
#include "tine/detail/avro_codec.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

class JsonRows final : public Implementing<JsonRows, RowFormat> {
 public:
  JsonRows(const std::string& source, std::vector<Type> columns, TimeReading times,
           UsedColumns used)
      : row_{Kind::record, std::move(columns)},
        times_(std::move(times)),
        used_(std::move(used)),
        missing_(std::make_shared<MissingColumns>(source)) {}

  void read(const RawRecord& record, Value* out, Arena& arena) override {
    if (!reader_) [[unlikely]] {
      reader_.emplace(row_, times_, *used_);
    }
    reader_->read_fields(*record.value, out, arena);
    if (missing_ && !missing_->note(*record.value, row_.parts, *used_)) [[unlikely]] {
      missing_.reset();
    }
  }

 private:
  Type row_;
  TimeReading times_;
  UsedColumns used_;
  std::shared_ptr<MissingColumns> missing_;
  std::optional<JsonValueReader> reader_;
};

class CsvRows final : public Implementing<CsvRows, RowFormat> {
 public:
  CsvRows(const std::vector<Type>& columns, const TimeReading& times, const CsvOptions& options)
      : layout_(std::make_shared<Layout>(columns, times)), decoder_(layout_->cells, options) {}

  void configure(SourceOptions& options) const override { decoder_.configure(options); }
  void read(const RawRecord& record, Value* out, Arena& arena) override {
    Target target{*layout_, out, arena};
    decoder_.decode(record, &target);
  }

 private:
  struct Layout {
    Layout(std::vector<Type> columns, TimeReading how)
        : types(std::move(columns)), times(std::move(how)) {
      for (const Type& type : types)
        cells.push_back({type.field, type.field, true, times.unit, read_cell});
    }

    std::vector<Type> types;
    TimeReading times;
    std::vector<CsvColumn> cells;
  };
  struct Target {
    const Layout& layout;
    Value* out;
    Arena& arena;
  };

  static void read_cell(const CsvCell& cell, void* target) {
    const auto& [layout, out, arena] = *static_cast<Target*>(target);
    const auto at = static_cast<std::size_t>(&cell.column - layout.cells.data());
    if (!cell.text.empty()) out[at] = value_in(cell, layout.types[at], layout.times, arena);
  }

  static Value value_in(const CsvCell& cell, const Type& type, const TimeReading& times,
                        Arena& arena) {
    switch (type.kind) {
      case Kind::boolean:
        return flag_value(cell.to_bool());
      case Kind::smallint:
        return whole_value(read_csv<std::int16_t>(cell));
      case Kind::integer:
        return whole_value(read_csv<std::int32_t>(cell));
      case Kind::bigint:
        return whole_value(read_csv<std::int64_t>(cell));
      case Kind::numeric:
        return fitted(type, kept(cell.to_decimal(), arena), arena);
      case Kind::real:
        return real_value(cell.to_float());
      case Kind::double_precision:
        return real_value(cell.to_double());
      case Kind::bytea:
        return kept(cell.to_bytes().data, arena);
      case Kind::date:
        return whole_value(Scalar<Date>::to(cell.to_date()));
      case Kind::timestamp:
      case Kind::timestamptz: {
        if (const auto time = time_in_text(type, cell.text, times)) return *time;
        // With no unit, the cell refuses digits that could be a date.
        CsvColumn unstated = cell.column;
        unstated.unit.reset();
        if (times.unit != TimeUnit::milliseconds)
          return whole_value(Scalar<Timestamp>::to(cell.to_time<Timestamp>()));
        return whole_value(Scalar<Timestamp>::to(
            CsvCell{cell.text, cell.separator, cell.options, unstated}.to_time<Time>()));
      }
      default:
        return from_text(type, cell.to_string(), "UTC", arena);
    }
  }

  std::shared_ptr<const Layout> layout_;
  CsvDecoder decoder_;
};

class AvroRows final : public Implementing<AvroRows, RowFormat> {
 public:
  AvroRows(std::vector<Type> columns, const TimeReading& times)
      : columns_(std::move(columns)), decoder_(shape_for(columns_, "Row", times.unit)) {}

  void configure(SourceOptions& options) const override {
    options.avro_files = AvroFiles::required;
    decoder_.configure(options);
  }
  void read(const RawRecord& record, Value* out, Arena& arena) override {
    ByteReader in(kept(decoder_.decode(*record.value, record), arena).text());
    read_values(columns_, in, out, arena, Form::foreign);
  }

 private:
  std::vector<Type> columns_;
  AvroDecoder decoder_;
};

class PlainRows final : public Implementing<PlainRows, RowFormat> {
 public:
  explicit PlainRows(Type type) : type_(std::move(type)) {}

  void read(const RawRecord& record, Value* out, Arena& arena) override {
    *out = text_value(*record.value);
    if (type_.kind == Kind::bytea) return;
    require_utf8(*record.value);
    if (type_.kind != Kind::text || type_.length) *out = from_text(type_, *record.value, {}, arena);
  }

 private:
  Type type_;
};

Shape& bare_shape(Shapes& all, const Type& type, const std::string& name,
                  std::optional<TimeUnit> unit) {
  Shape& shape =
      add_shape(all,
                schema_for(Type{type.kind == Kind::array ? Kind::record : type.kind}, Form::foreign)
                    .children.front()
                    .kind,
                type.field, {.unit = unit, .scale = type.scale});
  shape.is_float = type.kind == Kind::real;
  if (type.kind == Kind::smallint || type.kind == Kind::integer) {
    shape.most = type.kind == Kind::smallint ? std::numeric_limits<std::int16_t>::max()
                                             : std::numeric_limits<std::int32_t>::max();
    shape.least = -static_cast<std::int64_t>(shape.most) - 1;
  }
  if (type.kind == Kind::array) shape.kind = ValueKind::list;
  if (type.kind == Kind::record) shape.name = name;
  const std::string absent = encoded(false);
  for (const Type& part : type.parts) {
    Shape& optional = add_shape(all, ValueKind::optional);
    add_part(optional,
             bare_shape(all, part, part.field.empty() ? name : name + "_" + part.field, unit));
    type.kind == Kind::array ? add_part(shape, optional)
                             : add_field(shape, optional, part.field, {}, &absent);
  }
  return shape;
}

}  // namespace

Own<RowFormat> json_format(const std::string& source, const std::vector<Type>& columns,
                           const TimeReading& times, const UsedColumns& used) {
  return new JsonRows(source, columns, times, used);
}

Own<RowFormat> csv_format(const std::vector<Type>& columns, const TimeReading& times,
                          const CsvOptions& options) {
  for (const Type& column : columns) {
    if (column.has(Kind::record))
      throw Error(fmt::format("CSV cannot hold the record \"{}\"; declare it jsonb", column.field));
  }
  return new CsvRows(columns, times, options);
}

Own<RowFormat> avro_format(const std::vector<Type>& columns, const TimeReading& times) {
  return new AvroRows(columns, times);
}

Own<RowFormat> plain_format(const std::vector<Type>& columns, Kind kind) {
  if (columns.size() != 1 ||
      (columns[0].kind != kind && !(kind == Kind::text && columns[0].kind == Kind::jsonb)))
    throw Error(fmt::format("this format needs one column of type {}, besides any METADATA",
                            kind == Kind::text ? "text or jsonb" : "bytea"));
  return new PlainRows(columns.front());
}

std::shared_ptr<const Shape> shape_for(const std::vector<Type>& fields, const std::string& name,
                                       std::optional<TimeUnit> unit) {
  return make_shape([&](Shapes& all) -> const Shape& {
    return bare_shape(all, {Kind::record, fields}, name, unit);
  });
}

}  // namespace tine::sql
