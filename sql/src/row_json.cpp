#include "tine/sql/row_json.hpp"

#include <fmt/core.h>

#include "calendar.hpp"
#include "jsonb.hpp"
#include "time_spelling.hpp"
#include "tine/detail/json_write.hpp"
#include "tine/detail/schema_json.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {

void write_json_value(const Type& type, Value value, std::string& out) {
  if (value.is_null) {
    out += "null";
    return;
  }
  switch (type.kind) {
    case Kind::boolean:
      return write_json(value.whole != 0, out);
    case Kind::smallint:
    case Kind::integer:
    case Kind::bigint:
      return write_json_signed(value.whole, out);
    case Kind::real:
      return write_json_float(static_cast<float>(value.real), out);
    case Kind::double_precision:
      return write_json_double(value.real, out);
    case Kind::unknown:
    case Kind::text:
      return write_json_string(value.text(), out);
    case Kind::bytea:
      return write_json_base64(value.text(), out);
    case Kind::timestamp:
      return write_json_string(local_timestamp_text(Scalar<Timestamp>::from(value.whole)), out);
    case Kind::timestamptz:
      return write_json_timestamp(Scalar<Timestamp>::from(value.whole), out);
    case Kind::array:
    case Kind::record:
      out += type.kind == Kind::array ? '[' : '{';
      for (std::size_t at = 0; at < value.size; ++at) {
        if (type.kind == Kind::record) out += jsonb::of_string(type.parts[at].field) + ':';
        write_json_value(part_of(type, at), value.first[at], out);
        out += ',';
      }
      return close_json(type.kind == Kind::array ? ']' : '}', out);
    default:
      if (type.kind != Kind::jsonb && type.scale != 0)
        return write_json_string(text_of(type, value), out);
      out += text_of(type, value);
  }
}

JsonRowWriter::JsonRowWriter(std::vector<Type> fields, std::vector<std::size_t> slots)
    : fields_(std::move(fields)), slots_(std::move(slots)) {
  for (const Type& field : fields_)
    labels_.push_back((labels_.empty() ? '{' : ',') + jsonb::of_string(field.field) + ':');
}

void JsonRowWriter::write(const Value* row, std::string& out) const {
  for (std::size_t at = 0; at < fields_.size(); ++at)
    write_json_value(fields_[at], row[slots_[at]], out += labels_[at]);
  if (fields_.empty()) out += '{';
  out += '}';
}

std::vector<std::optional<std::string>> fields_in(std::string_view object) {
  using Fields = std::vector<std::optional<std::string>>;
  Fields fields;
  JsonParser().parse(
      object, JsonParser::Writer::tine,
      [](const JsonNode& root, void* target) {
        json_object(
            root,
            [](const JsonNode& field, void* all) {
              auto& text = static_cast<Fields*>(all)->emplace_back();
              if (json_kind(field) == JsonKind::number) {
                text = json_number_text(field);
              } else if (!json_is_null(field)) {
                text = jsonb::text_of(jsonb::of_node(field));
              }
            },
            target);
      },
      &fields);
  return fields;
}

std::optional<Value> time_in_text(const Type& type, std::string_view text, const TimeReading& how) {
  const auto time = read_time(text);
  if (!time) return std::nullopt;
  if (type.kind == Kind::timestamp) {
    if (time->offset.value_or(0) == 0) return whole_value(time->local);
    throw Error(fmt::format("{} has a zone, which a timestamp would lose; declare it timestamptz",
                            excerpt(text)));
  }
  if (time->offset) return whole_value(time->local - *time->offset);
  if (!how.zone.empty()) return whole_value(instant_of(how.zone, time->local));
  throw Error(fmt::format(
      "{} names no time zone, so it is ambiguous; give the source a time_zone, such as 'UTC'",
      excerpt(text)));
}

struct JsonValueReader::Target {
  const Layout& layout;
  Arena& arena;
  /// A record's fields, or else null.
  Value* fields = nullptr;
  std::vector<Value>* items = nullptr;
};

struct JsonValueReader::Layout {
  Layout(const Type& of, const TimeReading& how, const std::vector<bool>& wanted,
         JsonParser::Writer by)
      : type(of), times(how), writer(by) {
    for (const Type& part : type.parts) {
      const bool is_wanted = wanted.empty() || wanted[parts.size()];
      parts.emplace_back(part, how, std::vector<bool>(), by);
      const JsonRead skip = [](const JsonNode& /*node*/, void* /*target*/) {};
      const bool is_plain_text = part.kind == Kind::text && !part.length && !is_stored();
      const JsonRead read = part.kind == Kind::bigint ? read_field<&Layout::read_bigint>
                            : is_plain_text           ? read_field<&Layout::read_text>
                                                      : read_field<&Layout::read_present>;
      fields.push_back({part.field, is_wanted ? read : skip, part.field, false, how.unit});
    }
  }
  Layout(const Layout&) = delete;

  bool is_stored() const { return writer == JsonParser::Writer::tine; }

  template <Value (Layout::*kRead)(const JsonNode&, Arena&) const>
  static void read_field(const JsonNode& node, void* target) {
    if (json_is_null(node)) return;
    const Target& to = *static_cast<Target*>(target);
    const auto at = static_cast<std::size_t>(&json_field(node) - to.layout.fields.data());
    to.fields[at] = (to.layout.parts[at].*kRead)(node, to.arena);
  }

  static void read_item(const JsonNode& node, void* target) {
    const Target& to = *static_cast<Target*>(target);
    const std::size_t at = to.layout.type.kind == Kind::array ? 0 : to.items->size();
    to.items->push_back(to.layout.parts.at(at).read(node, to.arena));
  }

  Value read(const JsonNode& node, Arena& arena) const {
    return json_is_null(node) ? Value() : read_present(node, arena);
  }

  template <class Whole>
  static Value read_whole(const JsonNode& node) {
    return whole_value(
        json_signed(node, std::numeric_limits<Whole>::min(), std::numeric_limits<Whole>::max()));
  }
  Value read_bigint(const JsonNode& node, Arena& /*arena*/) const {
    return read_whole<std::int64_t>(node);
  }
  Value read_text(const JsonNode& node, Arena& arena) const {
    return kept(json_string(node), arena);
  }

  /// Has an error name the node.
  template <class Make>
  static auto at_node(const JsonNode& node, Make make) try {
    return make();
  } catch (const Error& error) {
    json_refuse(node, error.what());
  }

  Value read_instant(const JsonNode& node) const {
    const JsonKind kind = json_kind(node);
    if (kind == JsonKind::string) {
      const std::string_view text = json_string(node);
      if (const auto time = at_node(node, [&] { return time_in_text(type, text, times); }))
        return *time;
    }
    // State has a tine::Time as a number, and a tine::Timestamp as text.
    const Timestamp time =
        is_stored() && kind == JsonKind::number
            ? Timestamp(std::clamp(json_time(node), floor<Duration>(Timestamp::min()) + Duration(1),
                                   floor<Duration>(Timestamp::max())))
            : json_timestamp(node);
    return whole_value(Scalar<Timestamp>::to(time));
  }

  Value read_composite(const JsonNode& node, Arena& arena) const {
    if (type.kind == Kind::array || (is_stored() && json_kind(node) == JsonKind::array)) {
      std::vector<Value> items;
      Target target{*this, arena, nullptr, &items};
      json_array(node, read_item, &target);
      return kept(items, arena);
    }
    Target target{*this, arena, arena.make<Value>(parts.size())};
    std::fill_n(target.fields, parts.size(), Value());
    if (!fields.empty()) json_struct(node, fields, &target);
    return items_value(target.fields, parts.size());
  }

  Value read_present(const JsonNode& node, Arena& arena) const {
    const auto fit = [&](Value value) {
      return at_node(node, [&] { return fitted(type, value, arena); });
    };
    switch (type.kind) {
      case Kind::boolean:
        return flag_value(json_bool(node));
      case Kind::smallint:
        return read_whole<std::int16_t>(node);
      case Kind::integer:
        return read_whole<std::int32_t>(node);
      case Kind::bigint:
        return read_bigint(node, arena);
      case Kind::numeric:
        return fit(kept(json_decimal(node), arena));
      case Kind::real:
        return real_value(static_cast<float>(json_double(node, std::numeric_limits<float>::max())));
      case Kind::double_precision:
        return real_value(json_double(node, std::numeric_limits<double>::max()));
      case Kind::unknown:
      case Kind::text:
        // State shows text that is not UTF-8 as an object, and an unnamed enumerator as a number.
        if (is_stored() && json_kind(node) != JsonKind::string)
          return kept(jsonb::of_node(node), arena);
        return fit(read_text(node, arena));
      case Kind::bytea:
        return kept(json_base64(node), arena);
      case Kind::timestamp:
      case Kind::timestamptz:
        return read_instant(node);
      case Kind::jsonb:
        return kept(jsonb::of_node(node), arena);
      case Kind::array:
      case Kind::record:
        return read_composite(node, arena);
      case Kind::interval:
        if (json_kind(node) == JsonKind::number) {
          const Int128 micros_in_count = type.length == kCountsMicroseconds ? 1 : 1000;
          return kept(interval_of(micros_in_count * read_bigint(node, arena).whole), arena);
        }
        [[fallthrough]];
      case Kind::date:
      case Kind::time:
        break;
    }
    const std::string_view text = json_string(node);
    return at_node(node, [&] { return from_text(type, text, "UTC", arena); });
  }

  Type type;
  TimeReading times;
  JsonParser::Writer writer;
  std::deque<Layout> parts;
  std::vector<JsonField> fields;
};

JsonValueReader::JsonValueReader(const Type& type, const TimeReading& times,
                                 const std::vector<bool>& wanted, JsonParser::Writer writer)
    : layout_(std::make_shared<Layout>(type, times, wanted, writer)) {}

Value JsonValueReader::read(std::string_view json, Arena& arena) {
  Value value;
  Target target{*layout_, arena, &value};
  parser_.parse(
      json, layout_->writer,
      [](const JsonNode& root, void* given) {
        const Target& to = *static_cast<Target*>(given);
        *to.fields = to.layout.read(root, to.arena);
      },
      &target);
  return value;
}

void JsonValueReader::read_fields(std::string_view json, Value* fields, Arena& arena) {
  Target target{*layout_, arena, fields};
  parser_.parse(
      json, layout_->writer,
      [](const JsonNode& root, void* given) {
        json_struct(root, static_cast<Target*>(given)->layout.fields, given);
      },
      &target);
}

}  // namespace tine::sql
