#include "record_reader.hpp"

#include <fmt/format.h>

#include "tine/detail/avro_codec.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

using Part = MetadataColumn::Part;

Value bytes_as(const Type& type, const std::optional<std::string_view>& bytes, Arena& arena) {
  if (!bytes) return {};
  if (type.kind == Kind::bytea) return text_value(*bytes);
  require_utf8(*bytes);
  return from_text(type, *bytes, "UTC", arena);
}

Value headers_of(const RawRecord& record, Arena& arena) {
  std::string json = "{";
  for (const RawHeader& header : record.headers) {
    write_json_string(header.name, json);
    json += ':';
    dump_json(header.value, json);
    json += ',';
  }
  close_json('}', json);
  return from_text({Kind::jsonb}, json, {}, arena);
}

Value metadata_of(const MetadataColumn& column, const RawRecord& record, const Partition& from,
                  Arena& arena) try {
  switch (column.part) {
    case Part::key:
      return bytes_as(column.type, record.key, arena);
    case Part::timestamp:
      return record.timestamp ? whole_value(1000 * record.timestamp->time_since_epoch().count())
                              : Value();
    case Part::headers:
      return headers_of(record, arena);
    case Part::topic:
      return text_value(from.topic);
    case Part::partition:
      return whole_value(from.number);
    case Part::offset:
      return whole_value(record.offset);
    case Part::header:
      break;
  }
  const auto last = std::ranges::find(record.headers.rbegin(), record.headers.rend(), column.header,
                                      &RawHeader::name);
  return last == record.headers.rend() ? Value() : bytes_as(column.type, last->value, arena);
} catch (const Error& error) {
  throw Error(fmt::format("the column \"{}\": {}", column.type.field, error.what()));
}

/// Reads the columns of a primary key from a tombstone's key.
class KeyReader {
 public:
  KeyReader(std::vector<Type> types, const TimeReading& times)
      : types_(std::move(types)),
        object_({Kind::record, types_}, times),
        single_(types_.empty() ? Type() : types_[0], times),
        avro_(shape_for(types_, "Key", times.unit)) {}

  void configure(SourceOptions& options) const { avro_.configure(options); }

  void read(const RawRecord& record, Value* out, Arena& arena) try {
    if (!record.key) throw Error("it has none");
    const std::string_view key = *record.key;
    if (key.starts_with('\0') && avro_.is_avro(key, record)) {
      ByteReader in(kept(avro_.decode(key, record), arena).text());
      read_values(types_, in, out, arena, Form::foreign);
    } else if (types_.size() > 1 || key.starts_with('{')) {
      object_.read_fields(key, out, arena);
    } else {
      *out = key.starts_with('"') ? single_.read(key, arena) : bytes_as(types_[0], key, arena);
    }
  } catch (const Misconfigured&) {
    throw;
  } catch (const Error& error) {
    throw Error(
        fmt::format("a tombstone's key must be the primary key, by itself or as a JSON object: {}",
                    error.what()));
  }

 private:
  std::vector<Type> types_;
  JsonValueReader object_;
  JsonValueReader single_;
  AvroDecoder avro_;
};

class RecordReader final : public Implementing<RecordReader, SourceFormatting> {
 public:
  RecordReader(const RecordLayout& layout, const Own<RowFormat>& format)
      : layout_(layout), format_(format) {
    std::vector<Type> types;
    for (const std::size_t at : layout.key) {
      if (at < layout.from_value || at >= layout.from_value + layout.metadata.size())
        types.push_back(layout.types[keyed_.emplace_back(at)]);
    }
    if (!types.empty()) key_reader_.emplace(types, layout.times);
  }

  void configure(SourceOptions& options) const override {
    for (const MetadataColumn& column : layout_.metadata)
      options.headers |= column.part == Part::headers || column.part == Part::header;
    if (key_reader_) key_reader_->configure(options);
    format_->configure(options);
  }
  ItemType output() const override { return item_type<Row>(); }

  void decode(Walk& walk, const Partition& from, Output& out) override {
    constexpr std::size_t kMostHeldBytes = std::size_t{1} << 20;
    const std::size_t width = layout_.types.size();
    if (walk.at == 0) arena_.reset();
    do {
      const auto& [meta, record] = walk.item<const RawRecord*>();
      if (record->fault != nullptr) throw Error(record->fault);
      if (arena_.bytes() > kMostHeldBytes) {
        out.flush();
        arena_.reset();
      }
      Value* const row = arena_.make<Value>(width);
      std::fill_n(row, width, Value());
      Value* next = row + layout_.from_value;
      for (const MetadataColumn& column : layout_.metadata)
        *next++ = metadata_of(column, *record, from, arena_);
      if (record->value) [[likely]] {
        format_->read(*record, row, arena_);
        for (const Expr& value : layout_.generated) *next++ = value(row, arena_);
        if (key_reader_ && walk.at == 0) compare_key(*record, row);
      } else {
        read_tombstone(*record, row);
      }
      for (const std::size_t at : record->value ? layout_.required : layout_.key) {
        if (row[at].is_null) refuse_null(at);
      }
      out.add<Row>(Row{row, record->value ? 1 : -1}, meta);
    } while (walk.next());
  }

 private:
  /// A tombstone would delete nothing, or the wrong row, in a topic that has other keys.
  void compare_key(const RawRecord& record, const Value* row) {
    std::vector<Value> key(keyed_.size());
    if (!record.key) return;
    try {
      key_reader_->read(record, key.data(), arena_);
    } catch (const Error&) {
      return;  // Nor can a tombstone's be read.
    }
    has_other_keys_ = false;
    for (std::size_t at = 0; at < key.size(); ++at) {
      const Value own = row[keyed_[at]];
      has_other_keys_ |= !own.is_null && compare(layout_.types[keyed_[at]], key[at], own) != 0;
    }
  }

  void read_tombstone(const RawRecord& record, Value* row) {
    if (has_other_keys_)
      throw Error(
          "a tombstone names no row, since the records before it have other keys than the PRIMARY "
          "KEY; make that a column with METADATA FROM 'key'");
    std::vector<Value> key(keyed_.size());
    if (key_reader_) key_reader_->read(record, key.data(), arena_);
    for (std::size_t at = 0; at < key.size(); ++at) row[keyed_[at]] = key[at];
    if (!layout_.time || !row[*layout_.time].is_null) return;
    if (!record.timestamp)
      throw Error("a tombstone needs a timestamp, which is the time of the delete");
    row[*layout_.time] = whole_value(1000 * record.timestamp->time_since_epoch().count());
  }

  [[noreturn]] void refuse_null(std::size_t at) const {
    throw Error(fmt::format("the column \"{}\" is missing or null, but {}", layout_.types[at].field,
                            at == layout_.time                        ? "it has the WATERMARK"
                            : std::ranges::count(layout_.key, at) > 0 ? "it is in the PRIMARY KEY"
                                                                      : "it is declared NOT NULL"));
  }

  RecordLayout layout_;
  Own<RowFormat> format_;
  /// The columns of the key that are not metadata.
  std::vector<std::size_t> keyed_;
  std::optional<KeyReader> key_reader_;
  bool has_other_keys_ = false;
  Arena arena_;
};

}  // namespace

MetadataColumn::MetadataColumn(const std::string& name, Type of) : type(std::move(of)) {
  constexpr std::string_view kHeader = "header.";
  // In the order of Part.
  const std::vector<std::string> names{"key",   "timestamp", "headers", "header.NAME",
                                       "topic", "partition", "offset"};
  constexpr std::array kKinds{Kind::unknown, Kind::timestamptz, Kind::jsonb, Kind::unknown,
                              Kind::text,    Kind::integer,     Kind::bigint};
  if (name.starts_with(kHeader)) header = name.substr(kHeader.size());
  const auto at = static_cast<std::size_t>(
      std::ranges::find(names, header.empty() ? name : "header.NAME") - names.begin());
  if (at == names.size())
    throw Error(fmt::format("a record has no \"{}\"; write METADATA FROM and one of '{}'", name,
                            fmt::join(names, "', '")));
  part = static_cast<Part>(at);
  const Type own{kKinds.at(at)};
  if (own.kind == Kind::unknown ? !can_cast({Kind::text}, type)
                                : !is_stored_alike(own, type) || !is_promotable(own, type))
    throw Error(fmt::format(
        "a record's {} is {}", name,
        own.kind == Kind::unknown ? "bytea, text or what text can be cast to" : name_of(own)));
}

Own<SourceFormatting> record_reader(const RecordLayout& layout, const Own<RowFormat>& format) {
  return new RecordReader(layout, format);
}

}  // namespace tine::sql
