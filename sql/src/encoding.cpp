#include "tine/sql/encoding.hpp"

#include <fmt/core.h>

#include "calendar.hpp"
#include "jsonb.hpp"
#include "numbers.hpp"
#include "time_spelling.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

Schema bare_schema(const Type& type, Form form) {
  const auto noted = [](ValueKind kind, std::string_view note) {
    return Schema{.kind = kind, .codec = std::string(note)};
  };
  switch (type.kind) {
    case Kind::boolean:
      return {ValueKind::boolean};
    case Kind::smallint:
    case Kind::integer:
    case Kind::bigint:
      return {ValueKind::integer};
    case Kind::numeric:
      return noted(ValueKind::decimal,
                   type.scale ? fmt::format("{}{}", kScaleNote, *type.scale) : "");
    case Kind::real:
      return noted(ValueKind::real, kFloatNote);
    case Kind::double_precision:
      return {ValueKind::real};
    case Kind::bytea:
      return {ValueKind::binary};
    case Kind::date:
      return {ValueKind::date};
    case Kind::timestamp:
      return noted(ValueKind::timestamp, kLocalNote);
    case Kind::timestamptz:
      return {ValueKind::timestamp};
    case Kind::time:
      return noted(ValueKind::fine_duration, kTimeOfDayNote);
    case Kind::interval:
      return form == Form::value ? noted(ValueKind::text, kIntervalNote)
                                 : Schema{ValueKind::fine_duration};
    case Kind::jsonb:
      return noted(ValueKind::text, form == Form::foreign ? "" : kJsonNote);
    case Kind::array:
      return {.kind = ValueKind::list, .children = {schema_for(type.element(), form)}};
    case Kind::record:
      return schema_for(type.parts, form);
    default:
      return {ValueKind::text};
  }
}

/// Of a value that is neither NULL, an array nor a record.
void write_scalar_key(const Type& type, Value value, std::string& out, bool is_last) {
  switch (type.kind) {
    case Kind::boolean:
      return put_primitive(out, value.whole != 0);
    case Kind::numeric:
      return put_key_primitive(out, *value.decimal, is_last);
    case Kind::real:
    case Kind::double_precision:
      return put_key_real(out, value.real);
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
      return put_key_text(out, value.text(), is_last);
    case Kind::interval:
      return put_ordered_signed(out, checked_whole(value.interval->length()));
    case Kind::jsonb:
      return put_key_text(out, jsonb::identity_of(value.text()), is_last);
    default:
      return put_ordered_signed(out, value.whole);
  }
}

}  // namespace

Schema schema_for(const Type& type, Form form) {
  return {.kind = ValueKind::optional,
          .field = type.field,
          .children = {bare_schema(type, form)},
          .initial = type.field.empty() ? "" : encoded(false)};
}

Schema schema_for(std::span<const Type> fields, Form form) {
  Schema schema{ValueKind::structure};
  for (const Type& field : fields) schema.children.push_back(schema_for(field, form));
  return schema;
}

void write_value(const Type& type, Value value, std::string& out, Form form) {
  put_primitive(out, !value.is_null);
  if (value.is_null) return;
  switch (type.kind) {
    case Kind::boolean:
      return put_primitive(out, value.whole != 0);
    case Kind::numeric:
      return put_primitive(out, *value.decimal);
    case Kind::real:
    case Kind::double_precision:
      return put_primitive(out, value.real);
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
    case Kind::jsonb:
      return put_sized(out, value.text());
    case Kind::interval:
      if (form == Form::value) return put_sized(out, interval_text(*value.interval));
      if (value.interval->months != 0) throw Error("an interval with months has no fixed length");
      return put_signed(out, checked_whole(value.interval->length()));
    case Kind::array:
      put_varint(out, value.size);
      [[fallthrough]];
    case Kind::record:
      for (std::size_t at = 0; at < value.size; ++at)
        write_value(part_of(type, at), value.first[at], out, form);
      return;
    default:
      return put_signed(out, value.whole);
  }
}

Value read_value(const Type& type, ByteReader& in, Arena& arena, Form form) {
  if (in.byte() == 0) return {};
  switch (type.kind) {
    case Kind::boolean:
      return flag_value(in.byte() != 0);
    case Kind::numeric:
      return fitted(type, kept(detail::read_value<Decimal>(in), arena), arena);
    case Kind::real:
      return real_value(static_cast<float>(in.raw<double>()));
    case Kind::double_precision:
      return real_value(in.raw<double>());
    case Kind::jsonb:
      if (form == Form::foreign) return kept(jsonb::of_text(in.sized()), arena);
      [[fallthrough]];
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
      return text_value(in.sized());
    case Kind::interval:
      return form == Form::value ? from_text(type, in.sized(), {}, arena)
                                 : kept(interval_of(in.signed_varint()), arena);
    case Kind::array:
    case Kind::record: {
      const std::uint64_t count = type.kind == Kind::array ? in.varint() : type.parts.size();
      if (count > in.rest().size()) throw_damaged("it ends early");
      Value* const items = arena.make<Value>(count);
      for (std::size_t at = 0; at < count; ++at)
        items[at] = read_value(part_of(type, at), in, arena, form);
      return items_value(items, count);
    }
    default:
      return whole_value(in.signed_varint());
  }
}

void write_key(const Type& type, Value value, std::string& out, bool is_last) {
  put_primitive(out, !value.is_null);
  if (value.is_null) return;
  if (type.kind < Kind::array) return write_scalar_key(type, value, out, is_last);
  const bool is_array = type.kind == Kind::array;
  for (std::size_t at = 0; at < value.size; ++at) {
    if (is_array) put_primitive(out, true);
    write_key(part_of(type, at), value.first[at], out,
              is_last && !is_array && at + 1 == value.size);
  }
  if (is_array) put_primitive(out, false);
}

Value read_key(const Type& type, ByteReader& in, Arena& arena, bool is_last) {
  if (in.byte() == 0) return {};
  switch (type.kind) {
    case Kind::boolean:
      return flag_value(in.byte() != 0);
    case Kind::numeric:
      return fitted(type, kept(read_key_primitive(in, is_last, Decimal()), arena), arena);
    case Kind::real:
    case Kind::double_precision:
      return real_value(read_key_real(in));
    case Kind::unknown:
    case Kind::text:
    case Kind::bytea:
    case Kind::jsonb:
      return is_last ? text_value(in.take(in.rest().size()))
                     : kept(read_key_text(in, false), arena);
    case Kind::interval:
      return kept(interval_of(in.ordered_signed()), arena);
    case Kind::array: {
      std::vector<Value> items;
      while (in.byte() != 0) items.push_back(read_key(type.element(), in, arena, false));
      return kept(items, arena);
    }
    case Kind::record: {
      const std::size_t count = type.parts.size();
      Value* const fields = arena.make<Value>(count);
      for (std::size_t at = 0; at < count; ++at)
        fields[at] = read_key(type.parts[at], in, arena, is_last && at + 1 == count);
      return items_value(fields, count);
    }
    default:
      return whole_value(in.ordered_signed());
  }
}

void write_sort_key(const Type& type, Value value, SortOrder order, std::string& out) {
  out += !value.is_null ? '\2' : order.has_nulls_first ? '\1' : '\3';
  if (value.is_null) return;
  const std::size_t start = out.size();
  if (type.kind < Kind::array) {
    write_scalar_key(type, value, out, false);
  } else {
    for (std::size_t at = 0; at < value.size; ++at)
      write_sort_key(part_of(type, at), value.first[at], {}, out);
    out += '\0';
  }
  if (!order.is_descending) return;
  for (std::size_t at = start; at < out.size(); ++at) out[at] = static_cast<char>(~out[at]);
}

}  // namespace tine::sql
