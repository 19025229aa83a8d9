// Values as text.
#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <boost/algorithm/string.hpp>
#include <cmath>

#include "calendar.hpp"
#include "jsonb.hpp"
#include "numbers.hpp"
#include "time_spelling.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\v\f";

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

std::string_view without_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

/// In quotes if it needs them. Each level of nesting doubles the quotes inside it.
std::string item_text(std::string text, bool is_array) {
  const std::string special = std::string(kSpaces) + (is_array ? "\"\\,{}" : "\"\\,()");
  if (!text.empty() && text.find_first_of(special) == std::string::npos &&
      !(is_array && boost::iequals(text, "null"))) {
    return text;
  }
  const auto is_escaped = [](char letter) { return letter == '"' || letter == '\\'; };
  const std::size_t size = text.size() + std::ranges::count_if(text, is_escaped) + 2;
  check_size(size);
  std::string quoted(size, '"');
  for (char* next = &quoted[1]; const char letter : text) {
    if (is_escaped(letter)) *next++ = is_array ? '\\' : letter;
    *next++ = letter;
  }
  return quoted;
}

std::string composite_text(const Type& type, Value value, std::string_view zone) {
  const bool is_array = type.kind == Kind::array;
  TextParts parts;
  for (const Value& item : value.items()) {
    const Type& part = part_of(type, parts.all().size());
    parts.add(!item.is_null ? item_text(text_of(part, item, zone), is_array)
              : is_array    ? "NULL"
                            : "");
  }
  return (is_array ? '{' : '(') + parts.joined(",") + (is_array ? '}' : ')');
}

std::string instant_text(const Type& type, std::int64_t time, std::string_view zone, bool is_json) {
  if (time == std::numeric_limits<std::int64_t>::max()) return "infinity";
  if (time == std::numeric_limits<std::int64_t>::min()) return "-infinity";
  const char between = is_json ? 'T' : ' ';
  if (type.kind == Kind::timestamp) return local_text(time, between);
  const std::int64_t local = local_time(zone, time);
  return local_text(local, between) + offset_text(local - time, is_json);
}

template <class Number>
bool read_signed(std::string_view text, Number& number) {
  text = without_spaces(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number(text, number);
}

std::optional<bool> read_flag(std::string_view written) {
  const std::string word = boost::to_lower_copy(std::string(without_spaces(written)));
  const auto begins = [&](std::string_view whole) {
    return !word.empty() && whole.starts_with(word);
  };
  if (begins("true") || begins("yes") || word == "on" || word == "1") return true;
  if (begins("false") || begins("no") || word == "off" || word == "of" || word == "0") return false;
  return std::nullopt;
}

std::optional<std::string> read_bytes(std::string_view text) try {
  if (text.starts_with("\\x")) return boost::algorithm::unhex(std::string(text.substr(2)));
  if (text.find('\\') == std::string_view::npos) return std::string(text);
  return std::nullopt;
} catch (const boost::algorithm::hex_decode_error&) {
  return std::nullopt;
}

std::optional<Value> read_array(const Type& type, std::string_view text, std::string_view zone,
                                Arena& arena) {
  text = without_spaces(text);
  if (!text.starts_with('{') || !text.ends_with('}')) return std::nullopt;
  std::vector<Value> items;
  std::string_view rest = without_spaces(text.substr(1, text.size() - 2));
  for (bool has_more = !rest.empty(); has_more;) {
    std::string item;
    const bool is_quoted = rest.starts_with('"');
    std::size_t at = is_quoted ? 1 : 0;
    for (; at < rest.size() && rest[at] != (is_quoted ? '"' : ','); ++at) {
      if (!is_quoted && std::string_view("{}\"").find(rest[at]) != std::string_view::npos)
        return {};
      if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
      item += rest[at];
    }
    if (is_quoted ? at++ == rest.size() : (item = std::string(without_spaces(item))).empty())
      return {};
    const bool is_null = !is_quoted && boost::iequals(item, "null");
    items.push_back(is_null ? Value() : from_text(type.element(), item, zone, arena));
    rest = without_spaces(rest.substr(at));
    if ((has_more = !rest.empty()) && !rest.starts_with(',')) return {};
    if (has_more) rest = without_spaces(rest.substr(1));
  }
  return kept(items, arena);
}

std::optional<Value> read_instant(Kind kind, std::string_view text, std::string_view zone) {
  const auto time = read_time(text);
  if (!time) return std::nullopt;
  if (kind == Kind::date) return whole_value(floor_quotient(time->local, kMicrosInDay));
  if (kind == Kind::timestamp) return whole_value(time->local);
  return whole_value(time->offset ? time->local - *time->offset : instant_of(zone, time->local));
}

std::optional<Value> read_value_text(const Type& type, std::string_view text, std::string_view zone,
                                     Arena& arena) {
  std::int64_t whole = 0;
  float single = 0;
  double real = 0;
  switch (type.kind) {
    case Kind::boolean:
      if (const auto flag = read_flag(text)) return flag_value(*flag);
      break;
    case Kind::smallint:
    case Kind::integer:
    case Kind::bigint:
      if (read_signed(text, whole)) return whole_value(checked_whole(whole, type.kind));
      break;
    case Kind::numeric:
      return kept(Decimal(without_spaces(text)), arena);
    case Kind::real:
      if (read_signed(text, single)) return real_value(single);
      break;
    case Kind::double_precision:
      if (read_signed(text, real)) return real_value(real);
      break;
    case Kind::unknown:
    case Kind::text:
      return kept(text, arena);
    case Kind::bytea:
      if (const auto bytes = read_bytes(text)) return kept(*bytes, arena);
      break;
    case Kind::date:
    case Kind::timestamp:
    case Kind::timestamptz:
      return read_instant(type.kind, text, zone);
    case Kind::time:
      if (const auto micros = read_time_of_day(text)) return whole_value(*micros);
      break;
    case Kind::interval:
      if (const auto interval = read_interval(text)) return kept(*interval, arena);
      break;
    case Kind::jsonb:
      return kept(jsonb::of_text(text), arena);
    case Kind::array:
      return read_array(type, text, zone, arena);
    case Kind::record:
      break;
  }
  return std::nullopt;
}

}  // namespace

std::size_t length_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string_view first_characters(std::string_view text, std::int64_t count) {
  std::size_t end = 0;
  while (end < text.size() && (!starts_character(text[end]) || count-- > 0)) ++end;
  return text.substr(0, end);
}

std::string text_of(const Type& type, Value value, std::string_view zone) {
  switch (type.kind) {
    case Kind::boolean:
      return value.whole != 0 ? "t" : "f";
    case Kind::smallint:
    case Kind::integer:
    case Kind::bigint:
      return std::to_string(value.whole);
    case Kind::numeric:
      return value.decimal->to_string();
    case Kind::real:
    case Kind::double_precision:
      return float_text(value.real, type.kind);
    case Kind::bytea:
      return "\\x" + boost::algorithm::hex_lower(std::string(value.text()));
    case Kind::date:
      return date_text(Date(std::chrono::days(value.whole)));
    case Kind::timestamp:
    case Kind::timestamptz:
      return instant_text(type, value.whole, zone, false);
    case Kind::time:
      return time_of_day_text(value.whole);
    case Kind::interval:
      return interval_text(*value.interval);
    case Kind::array:
    case Kind::record:
      return composite_text(type, value, zone);
    default:
      return std::string(value.text());
  }
}

Value from_text(const Type& type, std::string_view text, std::string_view zone, Arena& arena) {
  if (const auto value = read_value_text(type, text, zone, arena))
    return fitted(type, *value, arena);
  const char* const hint = type.kind == Kind::date ? "; write it like 2024-01-31"
                           : type.is_instant()     ? "; write it like 2024-01-31 12:00:00"
                                                   : "";
  throw Error(fmt::format("{} is not a valid {}{}", excerpt(text), name_of(type), hint));
}

std::string jsonb_of(const Type& type, Value value, std::string_view zone) {
  if (value.is_null) return "null";
  if (type.kind == Kind::boolean) return value.whole != 0 ? "true" : "false";
  if (type.kind == Kind::timestamp || type.kind == Kind::timestamptz)
    return jsonb::of_string(instant_text(type, value.whole, zone, true));
  if (type.kind == Kind::array) {
    TextParts elements;
    for (const Value& item : value.items()) elements.add(jsonb_of(type.element(), item, zone));
    return jsonb::of_elements(elements.all());
  }
  if (type.kind == Kind::record) {
    std::vector<std::pair<std::string, std::string>> members;
    std::size_t bytes = 0;
    for (const Type& part : type.parts) {
      members.emplace_back(part.field, jsonb_of(part, value.first[members.size()], zone));
      check_size(bytes += members.back().second.size());
    }
    return jsonb::of_members(std::move(members));
  }
  std::string text = text_of(type, value, zone);
  if (type.is_float() && std::isfinite(value.real)) return jsonb::of_text(text);
  const bool is_bare = type.kind == Kind::jsonb || (type.is_number() && !type.is_float());
  return is_bare ? text : jsonb::of_string(text);
}

}  // namespace tine::sql
