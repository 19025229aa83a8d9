#include "shape_fill.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tine/detail/parse_number.hpp"
#include "tine/detail/time_text.hpp"
#include "tine/detail/wording.hpp"
#include "tine/formats/text.hpp"

namespace tine::detail {
namespace {

using What = Counting::What;

constexpr std::int64_t kMillis = 1'000;
constexpr std::int64_t kMicros = 1'000'000;
constexpr std::int64_t kNanos = 1'000'000'000;
constexpr std::int64_t kSecondsInDay = 86'400;

[[noreturn]] void misfit(const Shape& shape, std::string_view found) {
  throw Error(fmt::format("expected {}, found {}", type_text(shape), found));
}

std::int64_t times(std::int64_t count, std::int64_t factor) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(count, factor, &product)) {
    throw Error(fmt::format("{} is out of range for a time or duration", count));
  }
  return product;
}

/// Rounds down.
std::int64_t rescaled(std::int64_t count, std::int64_t per_second, std::int64_t wanted) {
  if (per_second <= wanted) return times(count, wanted / per_second);
  return count / (per_second / wanted) - (count % (per_second / wanted) < 0 ? 1 : 0);
}

template <class T>
std::int64_t count_of_time(const Shape& shape, std::int64_t number, Counting counting) {
  if (counting.what == What::days) return times(number, kSecondsInDay * T::period::den);
  if (counting.what == What::since_epoch)
    return rescaled(number, counting.per_second, T::period::den);
  if (counting.what == What::span) misfit(shape, "a time of day or a duration");
  try {
    return Scalar<T>::to(time_from<T>(number, shape.unit));
  } catch (const WrongUnit& wrong) {
    throw Error(wrong.with_remedy(shape.member));
  }
}

template <class T>
std::int64_t count_of_time(const Shape& shape, std::string_view written) {
  // As PostgreSQL spells them.
  if (written == "infinity") return Scalar<T>::to(T::max());
  if (written == "-infinity") return Scalar<T>::to(T::min());
  return Scalar<T>::to(parse_time<T>(written, {shape.unit}));
}

}  // namespace

Counting connect_counting(std::string_view name) {
  for (const std::string_view home : {"io.debezium.time.", "org.apache.kafka.connect.data."}) {
    if (!name.starts_with(home)) continue;
    name.remove_prefix(home.size());
    const std::int64_t per_second = name.starts_with("Micro")  ? kMicros
                                    : name.starts_with("Nano") ? kNanos
                                                               : kMillis;
    if (name == "Date") return {What::days};
    if (name.ends_with("Timestamp")) return {What::since_epoch, per_second};
    if (name.ends_with("Time") || name.ends_with("Duration")) return {What::span, per_second};
  }
  return {};
}

void fill_boolean(const Shape& shape, bool flag, std::string& out) {
  if (shape.kind != ValueKind::boolean) misfit(shape, "true or false");
  put_primitive(out, flag);
}

void fill_whole(const Shape& shape, std::int64_t number, Counting counting, std::string& out) {
  const bool is_plain = counting.what == What::plain;
  switch (shape.kind) {
    case ValueKind::enumeration:
      if (!shape.enumerators.empty()) break;
      [[fallthrough]];
    case ValueKind::integer:
    case ValueKind::unsigned_integer:
      if (number < shape.least || (number > 0 && static_cast<std::uint64_t>(number) > shape.most))
        break;
      if (shape.kind != ValueKind::unsigned_integer) return put_signed(out, number);
      return put_varint(out, static_cast<std::uint64_t>(number));
    case ValueKind::real:
      return put_primitive(out, static_cast<double>(number));
    case ValueKind::decimal:
      return put_primitive(out, Decimal(number));
    case ValueKind::time:
      return put_signed(out, count_of_time<Time>(shape, number, counting));
    case ValueKind::timestamp:
      return put_signed(out, count_of_time<Timestamp>(shape, number, counting));
    case ValueKind::date:
      // A larger count is plainly not of days.
      if (counting.what != What::days && (!is_plain || number > 5'000'000 || number < -5'000'000))
        break;
      return put_signed(out, number);
    case ValueKind::duration:
    case ValueKind::fine_duration: {
      const std::int64_t own = shape.kind == ValueKind::duration ? kMillis : kMicros;
      if (is_plain) return put_signed(out, times(number, shape.micros_per_count / (kMicros / own)));
      if (counting.what != What::span) break;
      return put_signed(out, rescaled(number, counting.per_second, own));
    }
    default:
      break;
  }
  misfit(shape, fmt::format("{}{}", is_plain ? "" : "a time or date of ", number));
}

void fill_real(const Shape& shape, double number, std::string& out) {
  const bool is_too_large = shape.is_float && std::isfinite(number) &&
                            std::abs(number) > std::numeric_limits<float>::max();
  if (shape.kind != ValueKind::real || is_too_large) {
    misfit(shape, fmt::format("the floating-point number {}", number));
  }
  put_primitive(out, number);
}

void fill_decimal(const Shape& shape, const Decimal& number, std::string& out) {
  if (shape.kind == ValueKind::decimal) return put_primitive(out, number);
  if (shape.kind == ValueKind::text) return put_sized(out, number.to_string());
  std::int64_t whole = 0;
  if (shape.kind == ValueKind::real || !parse_number(number.trimmed().to_string(), whole)) {
    misfit(shape, fmt::format("the decimal {}; read it into a {}", number.to_string(),
                              worded("tine::Decimal", "numeric")));
  }
  fill_whole(shape, whole, {}, out);
}

void fill_text(const Shape& shape, std::string_view written, std::string& out) {
  using Named = std::pair<std::string, std::int64_t>;
  switch (shape.kind) {
    case ValueKind::text:
      require_utf8(written);
      [[fallthrough]];
    case ValueKind::binary:
      return put_sized(out, written);
    case ValueKind::enumeration: {
      const auto found = std::ranges::find(shape.enumerators, written, &Named::first);
      if (found != shape.enumerators.end()) return put_signed(out, found->second);
      if (!shape.fallback || shape.enumerators.empty()) break;
      out += *shape.fallback;
      return;
    }
    case ValueKind::decimal:
      return put_primitive(out, Decimal(written));
    case ValueKind::time:
      return put_signed(out, count_of_time<Time>(shape, written));
    case ValueKind::timestamp:
      return put_signed(out, count_of_time<Timestamp>(shape, written));
    case ValueKind::date:
      return put_signed(out, Scalar<Date>::to(parse_date(written)));
    default:
      break;
  }
  misfit(shape, "the text " + excerpt(written));
}

void fill_bytes(const Shape& shape, std::string_view bytes, std::string& out) {
  if (primitive_of(shape.kind) != Primitive::bytes) misfit(shape, "bytes");
  if (shape.kind == ValueKind::text && !is_utf8(bytes)) {
    misfit(shape, fmt::format("bytes that are not UTF-8; read them into a {}",
                              worded("tine::Bytes", "bytea")));
  }
  put_sized(out, bytes);
}

void fill_map_key(const Shape& shape, std::string_view written, std::string& out) {
  const bool is_whole =
      shape.kind == ValueKind::integer || shape.kind == ValueKind::unsigned_integer;
  if (std::int64_t number = 0; is_whole && parse_number(written, number)) {
    return fill_whole(shape, number, {}, out);
  }
  fill_text(shape, written, out);
}

Decimal decimal_of(std::string_view units, std::int64_t scale) {
  const char sign = !units.empty() && (units.front() & 0x80) != 0 ? '\xff' : '\0';
  while (units.size() > sizeof(Decimal::Units) && units[0] == sign &&
         (units[1] & 0x80) == (sign & 0x80)) {
    units.remove_prefix(1);
  }
  if (units.size() > sizeof(Decimal::Units)) {
    throw Error(
        fmt::format("a decimal of {} bytes overflows the 38 digits of a {}; give its "
                    "column a scale, or leave it out of the {}",
                    units.size(), worded("tine::Decimal", "numeric"), worded("struct", "source")));
  }
  Decimal::Units number = sign == 0 ? 0 : -1;
  for (const char byte : units) number = number << 8 | static_cast<unsigned char>(byte);
  return Decimal::from_units(number,
                             static_cast<int>(std::clamp<std::int64_t>(scale, -1000, 1000)));
}

int fit_of_name(const ShapePart& field, std::string_view name) {
  if (field.name == name) return 3;
  if (std::ranges::count(field.aliases, name) > 0) return 2;
  return same_name(field.name, name) ? 1 : 0;
}

std::string type_text(const Shape& shape) {
  switch (shape.kind) {
    case ValueKind::enumeration:
      if (!shape.enumerators.empty()) {
        return fmt::format("one of {}", fmt::join(shape.enumerators | std::views::keys, ", "));
      }
      [[fallthrough]];
    case ValueKind::integer:
    case ValueKind::unsigned_integer:
      return fmt::format("an integer from {} to {}", shape.least, shape.most);
    case ValueKind::structure:
      return std::string(worded("the struct ", "the record ")) + shape.name;
    case ValueKind::tuple:
      return fmt::format("a tuple of {}", shape.parts.size());
    case ValueKind::nothing:
      return "null";
    case ValueKind::binary:
    case ValueKind::opaque:
      return "bytes";
    case ValueKind::fine_duration:
      return "a duration";
    default: {
      const std::string_view name = kKinds.at(static_cast<std::size_t>(shape.kind)).name;
      return fmt::format("a {}", shape.is_float ? "float" : name.substr(0, name.find('<')));
    }
  }
}

std::string missing_text(const ShapePart& field) {
  return fmt::format("the field {} is missing{}", field.name,
                     worded("; only a std::optional member may be, or one whose tine::field "
                            "has_default",
                            ""));
}

}  // namespace tine::detail
