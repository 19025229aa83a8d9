// Values as those of other types.
#include <fmt/core.h>

#include <cmath>

#include "calendar.hpp"
#include "jsonb.hpp"
#include "numbers.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/formats/text.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

Decimal decimal_from(const Type& from, Value value) {
  if (from.kind == Kind::numeric) return *value.decimal;
  if (!from.is_float()) return value.whole;
  if (!std::isfinite(value.real)) throw Error("a numeric cannot be NaN or infinite");
  // Only the digits that a float is sure to have, and no more places than a numeric has.
  const std::string digits = fmt::format("{:.{}g}", value.real, from.kind == Kind::real ? 6 : 15);
  constexpr double kHasTooManyPlaces = 1e-23;
  if (std::abs(value.real) >= kHasTooManyPlaces) return Decimal(digits);
  return Decimal(fmt::format("{:.38f}", value.real)).trimmed();
}

Value cast_number(const Type& from, const Type& to, Value value, Arena& arena) {
  if (to.kind == Kind::numeric) return fitted(to, kept(decimal_from(from, value), arena), arena);
  if (to.is_float()) {
    if (from.is_float())
      return real_value(checked_float(value.real, to.kind, std::isfinite(value.real)));
    if (from.is_whole()) {
      return real_value(to.kind == Kind::real ? static_cast<float>(value.whole)
                                              : static_cast<double>(value.whole));
    }
    return from_text(to, value.decimal->to_string(), {}, arena);
  }
  if (from.kind == Kind::numeric)
    return whole_value(
        checked_whole(value.decimal->rounded(0, Rounding::half_up).units(), to.kind));
  if (!from.is_float()) return whole_value(checked_whole(value.whole, to.kind));
  if (!(std::abs(value.real) < 1e30)) throw_out_of_range(to.kind);
  return whole_value(checked_whole(static_cast<Int128>(std::rint(value.real)), to.kind));
}

Value cast_instant(Kind from, Kind to, std::int64_t time, std::string_view zone) {
  if (from == to) return whole_value(time);
  const std::int64_t local = from == Kind::date          ? checked_date(time) * kMicrosInDay
                             : from == Kind::timestamptz ? local_time(zone, time)
                                                         : time;
  if (to == Kind::date) return whole_value(Civil(local).epoch_day);
  if (to == Kind::time) return whole_value(Civil(local).micros);
  return whole_value(to == Kind::timestamptz ? instant_of(zone, local) : local);
}

Value cast_jsonb(const Type& to, std::string_view json, Arena& arena) {
  const bool is_flag = to.kind == Kind::boolean;
  if (jsonb::kind_of(json) != (is_flag ? "boolean" : "number"))
    throw Error(fmt::format("cannot cast a jsonb {} to {}", jsonb::kind_of(json), name_of(to)));
  if (is_flag || to.is_float()) return from_text(to, json, {}, arena);
  return cast_number({Kind::numeric}, to, kept(Decimal(json), arena), arena);
}

}  // namespace

Value fitted(const Type& type, Value value, Arena& arena) {
  if (type.kind == Kind::numeric && type.scale) {
    if (value.decimal->scale() != *type.scale)
      value = kept(value.decimal->rounded(*type.scale, Rounding::half_up), arena);
    if (type.length && digits_of(*value.decimal) > *type.length)
      throw Error(fmt::format("{} overflows a {}", value.decimal->to_string(), name_of(type)));
  } else if (type.kind == Kind::text && type.length &&
             std::cmp_greater(length_of(value.text()), *type.length)) {
    throw Error(fmt::format("{} is too long for a {}", excerpt(value.text()), name_of(type)));
  }
  return value;
}

bool can_cast(const Type& from, const Type& to) {
  const auto is = [&](Kind one, Kind other) {
    return (from.kind == one && to.kind == other) || (from.kind == other && to.kind == one);
  };
  if (from.kind == to.kind) return std::ranges::equal(from.parts, to.parts, can_cast);
  if (from.kind == Kind::unknown || from.kind == Kind::text) return !to.has(Kind::record);
  return to.kind == Kind::text || (from.is_number() && to.is_number()) ||
         (from.is_instant() && to.is_instant()) || is(Kind::boolean, Kind::integer) ||
         is(Kind::time, Kind::interval) ||
         (from.is_instant() && from.kind != Kind::date && to.kind == Kind::time) ||
         (from.kind == Kind::jsonb && (to.is_number() || to.kind == Kind::boolean));
}

Value cast_value(const Type& from, const Type& to, Value value, std::string_view zone,
                 Arena& arena) {
  if (value.is_null) return value;
  const bool is_from_text = from.kind == Kind::text || from.kind == Kind::unknown;
  if (to.kind == Kind::text) {
    if (from.kind == Kind::boolean) {
      value = text_value(value.whole != 0 ? "true" : "false");
    } else if (!is_from_text) {
      value = kept(text_of(from, value, zone), arena);
    }
    return to.length ? text_value(first_characters(value.text(), *to.length)) : value;
  }
  if (is_from_text) return from_text(to, value.text(), zone, arena);
  if (from.is_number() && to.is_number()) return cast_number(from, to, value, arena);
  if (from.is_instant()) return cast_instant(from.kind, to.kind, value.whole, zone);
  if (!to.parts.empty()) {
    Value* const items = arena.make<Value>(value.size);
    for (std::size_t at = 0; at < value.size; ++at)
      items[at] = cast_value(part_of(from, at), part_of(to, at), value.first[at], zone, arena);
    return items_value(items, value.size);
  }
  if (from.kind == to.kind) return value;
  if (from.kind == Kind::jsonb) return cast_jsonb(to, value.text(), arena);
  if (from.kind == Kind::time) return kept(Interval{0, 0, value.whole}, arena);
  if (to.kind == Kind::time)
    return whole_value(floor_remainder(value.interval->micros, kMicrosInDay));
  return flag_value(value.whole != 0);
}

}  // namespace tine::sql
