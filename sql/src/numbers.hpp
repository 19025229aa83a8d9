#pragma once

#include "tine/sql/value.hpp"

// PostgreSQL's arithmetic. A numeric has 38 digits, so places beyond those are rounded away. Each
// function throws Error where PostgreSQL would.
namespace tine::sql {

[[noreturn]] void throw_out_of_range(Kind kind);
[[noreturn]] void throw_division_by_zero();

/// Unless it is beyond the range of that kind of integer.
inline std::int64_t checked_whole(Int128 number, Kind kind = Kind::bigint) {
  const bool fits = kind == Kind::bigint    ? number == static_cast<std::int64_t>(number)
                    : kind == Kind::integer ? number == static_cast<std::int32_t>(number)
                                            : number == static_cast<std::int16_t>(number);
  if (!fits) throw_out_of_range(kind);
  return static_cast<std::int64_t>(number);
}

/// As a `real` or a `double precision`. An infinite result is an overflow if its inputs were
/// finite.
double checked_float(double number, Kind kind, bool had_finite_inputs);

Decimal sum_of(const Decimal& left, const Decimal& right);
Decimal product_of(const Decimal& left, const Decimal& right);
/// With at least 16 significant digits.
Decimal quotient_of(const Decimal& dividend, const Decimal& divisor);
Decimal remainder_of(const Decimal& dividend, const Decimal& divisor);
Decimal square_root_of(const Decimal& number);
/// `places` may be negative.
Decimal rounded_to(const Decimal& number, std::int64_t places, Rounding rounding);
/// From the count, the sum and the sum of squares. With `is_root` it is the standard deviation.
Decimal variance_of(std::int64_t count, const Decimal& sum, const Decimal& squares, bool is_sample,
                    bool is_root);

/// The shortest that reads back the same.
std::string float_text(double number, Kind kind);

}  // namespace tine::sql
