#include "tine/detail/change_decoder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "connect_json.hpp"
#include "tine/detail/buffer.hpp"
#include "tine/detail/registration.hpp"
#include "tine/detail/schema_walk.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/debezium.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

/// The part of an event that says where in the database's log it is from.
struct ChangeOrigin {
  std::int64_t ts_ms = 0;
  std::optional<std::int64_t> ts_us;
  std::optional<std::int64_t> lsn;

  BOOST_DESCRIBE_CLASS(ChangeOrigin, (), (ts_ms, ts_us, lsn), (), ())
};

/// Enough to find where each value ends. A row is stored, so it does not hold itself.
Schema bare_schema(const Shape& shape) {
  Schema schema{shape.kind};
  for (const ShapePart& part : shape.parts) schema.children.push_back(bare_schema(*part.shape));
  return schema;
}

/// The encodings of what Debezium puts in the place of a large value that has not changed.
std::vector<std::string> placeholders_of(const Shape& shape) {
  constexpr std::string_view kText = "__debezium_unavailable_value";
  constexpr std::string_view kUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  const auto prefixed = [](const std::string& prefix, std::vector<std::string> all) {
    for (std::string& one : all) one.insert(0, prefix);
    return all;
  };
  if (primitive_of(shape.kind) == Primitive::bytes) return {encoded(kText)};
  if (shape.parts.empty()) return {};
  const Shape& inner = *shape.parts.back().shape;
  if (shape.kind == ValueKind::optional) return prefixed(encoded(true), placeholders_of(inner));
  if (shape.kind == ValueKind::map)
    return prefixed(encoded(std::pair(1U, kText)), placeholders_of(inner));
  if (shape.kind != ValueKind::list) return {};

  const bool may_lack = inner.kind == ValueKind::optional;
  const ValueKind item = may_lack ? inner.parts.front().shape->kind : inner.kind;
  const std::string before_item = may_lack ? encoded(true) : "";
  if (item == ValueKind::text || item == ValueKind::binary) {
    return prefixed(encoded(1U) + before_item, {encoded(kText), encoded(kUuid)});
  }
  std::string letters = encoded(kText.size());
  for (const char letter : kText) letters += before_item + encoded(std::int64_t{letter});
  return item == ValueKind::integer ? std::vector{letters} : std::vector<std::string>();
}

}  // namespace

struct ChangeDecoder::Layout {
  Layout(std::shared_ptr<const Shape> whole, std::vector<std::size_t> indexes)
      : row(std::move(whole)), key_fields(std::move(indexes)), row_schema(bare_schema(*row)) {
    envelope = make_shape([&](Shapes& all) -> const Shape& {
      Shape& fields = add_shape(all, ValueKind::structure);
      fields.name = "of the primary key";
      for (const std::size_t at : key_fields)
        fields.parts.emplace_back(row->parts.at(at)).initial.reset();
      Shape& whole_key = add_shape(all, ValueKind::structure) = fields;
      whole_key.is_closed = true;
      key = &whole_key;
      Shape& before = add_shape(all, ValueKind::optional);
      add_part(before, fields);
      Shape& after = add_shape(all, ValueKind::optional);
      add_part(after, *row);
      Shape& event = add_shape(all, ValueKind::structure);
      event.name = "of a change event";
      const std::string absent = encoded(false);
      event.parts = {{&before, "before", {}, absent},
                     {&after, "after", {}, absent},
                     {&add_shape_of<std::optional<ChangeOrigin>>(all), "source", {}, absent},
                     {&add_shape_of<std::optional<std::string>>(all), "op", {}, absent}};
      return event;
    });
    key_schema = bare_schema(*key);
    for (const ShapePart& field : row->parts) placeholders.push_back(placeholders_of(*field.shape));
  }

  std::shared_ptr<const Shape> row;
  std::vector<std::size_t> key_fields;
  Schema row_schema;
  std::shared_ptr<const Shape> envelope;
  const Shape* key = nullptr;
  Schema key_schema;
  /// By the row's field.
  std::vector<std::vector<std::string>> placeholders;
};

ChangeDecoder::ChangeDecoder(const std::shared_ptr<const Shape>& row,
                             const std::vector<std::size_t>& key)
    : layout_(std::make_shared<Layout>(row, key)),
      avro_values_({layout_, layout_->envelope.get()}),
      avro_keys_({layout_, layout_->key}) {}

void ChangeDecoder::configure(SourceOptions& options) const {
  options.avro_files = AvroFiles::accepted;
  avro_values_.configure(options);
  avro_keys_.configure(options);
}

std::optional<std::string_view> ChangeDecoder::read(std::string_view bytes, const RawRecord& record,
                                                    AvroDecoder& avro, const Shape& shape) {
  if (avro.is_avro(bytes, record)) return avro.decode(bytes, record);
  clear_scratch(encoded_);
  if (!read_connect_json(json_, bytes, shape, decimal_strings, encoded_)) return std::nullopt;
  return encoded_;
}

std::span<ChangeEvent> ChangeDecoder::decode(const RawRecord& record) {
  using Op = ChangeEvent::Op;
  events_.clear();
  const auto envelope =
      record.value ? read(*record.value, record, avro_values_, *layout_->envelope) : std::nullopt;
  if (!envelope) {
    add_tombstone(record);
    return events_;
  }

  ByteReader in(*envelope);
  ChangeEvent event;
  std::optional<std::string_view> former_key;
  if (in.byte() != 0) former_key = take_value(layout_->key_schema, in);
  const bool has_after = in.byte() != 0;
  if (has_after) take_row(in, event);
  const auto origin = read_value<std::optional<ChangeOrigin>>(in);
  const auto op = read_value<std::optional<std::string_view>>(in);
  if (!op || !origin) {
    throw Error(
        "the record lacks the \"op\" and \"source\" of a change event. Read a table's own topic, "
        "without the transform ExtractNewRecordState");
  }
  if (record.key && *op != "m" && !has_checked_key_) check_key(record);
  // A message in the database's log changes no row.
  if (*op == "m") return {};
  const std::size_t letter =
      op->size() == 1 ? std::string_view("rcudt").find(*op) : std::string::npos;
  if (letter == std::string::npos)
    throw Error(fmt::format("the event's op is {}, not r, c, u, d or t", excerpt(*op)));
  event.op = std::array{Op::snapshot, Op::create, Op::update, Op::erase, Op::truncate}.at(letter);
  if (event.op == Op::erase ? !former_key : event.has_row() && !has_after) {
    throw Error(fmt::format("the event's op is {}, but its \"{}\" is null", *op,
                            event.has_row() ? "after" : "before"));
  }
  constexpr std::int64_t kFarthestMillis = std::int64_t{1} << 50;
  event.committed = Scalar<Timestamp>::from(
      origin->ts_us.value_or(1000 * std::clamp(origin->ts_ms, -kFarthestMillis, kFarthestMillis)));
  event.sequence = origin->lsn.value_or(0);

  if (event.op == Op::erase || (event.op == Op::update && former_key && former_key != event.key)) {
    events_.push_back({Op::erase, event.committed, event.sequence, std::string(*former_key)});
  }
  if (event.op != Op::erase) events_.push_back(std::move(event));
  return events_;
}

/// Rows that differ only in another column of the key would overwrite each other.
void ChangeDecoder::check_key(const RawRecord& record) try {
  if (!record.key->starts_with('{') && !framed_id(*record.key)) return;
  // The event is still in `encoded_`.
  ChangeDecoder other = *this;
  other.read(*record.key, record, other.avro_keys_, *layout_->key);
  has_checked_key_ = true;
} catch (const Error& error) {
  throw Misconfigured(fmt::format(
      "{} the columns of the primary key, but the record's "
      "key has others: {}",
      worded("tine::debezium must be given", "the source's PRIMARY KEY must have"), error.what()));
}

/// Compaction may have left only this of a delete.
void ChangeDecoder::add_tombstone(const RawRecord& record) try {
  const auto key = record.key ? read(*record.key, record, avro_keys_, *layout_->key) : std::nullopt;
  if (!key) return;
  events_.push_back({.op = ChangeEvent::Op::tombstone,
                     .committed = record.timestamp.value_or(Time()),
                     .key = std::string(*key)});
} catch (const Misconfigured&) {
  throw;
} catch (const Error& error) {
  throw Error(fmt::format("a tombstone's key must have the columns {}: {}",
                          worded("that tine::debezium was given", "of the PRIMARY KEY"),
                          error.what()));
}

void ChangeDecoder::take_row(ByteReader& in, ChangeEvent& event) const {
  const std::string_view start = in.rest();
  std::vector<std::string_view> fields;
  fields.reserve(layout_->placeholders.size());
  for (const Schema& field : layout_->row_schema.children) {
    const std::string_view value = take_value(field, in);
    if (std::ranges::count(layout_->placeholders[fields.size()], value) > 0) {
      event.unavailable.push_back(static_cast<std::uint32_t>(fields.size()));
    }
    fields.push_back(value);
  }
  event.row = start.substr(0, start.size() - in.rest().size());
  for (const std::size_t at : layout_->key_fields) event.key += fields[at];
}

std::size_t checked_key_index(std::optional<std::size_t> found) {
  if (!found) throw Error("tine::debezium takes members that the row's struct describes");
  return *found;
}

}  // namespace tine::detail
