#include "numbers.hpp"

#include <fmt/core.h>

#include <array>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <cmath>

#include "tine/error.hpp"

namespace tine::sql {
namespace {

constexpr int kSignificantDigits = 16;

/// A decimal of any size that one step can make.
struct Exact {
  using Units = boost::multiprecision::int1024_t;

  Exact(Units whole, int places) : units(std::move(whole)), scale(places) {}
  Exact(const Decimal& number) : Exact(number.units(), number.scale()) {}  // NOLINT

  /// Of ten, as far as they fit.
  static const std::vector<Units>& powers() {
    static const std::vector<Units> kPowers = [] {
      std::vector<Units> all{1};
      while (all.size() < 300) all.emplace_back(all.back() * 10);
      return all;
    }();
    return kPowers;
  }
  static const Units& power(int exponent) {
    return powers().at(static_cast<std::size_t>(exponent));
  }
  static Units rounded_quotient(const Units& dividend, const Units& divisor) {
    const Units size = (2 * abs(dividend) + abs(divisor)) / (2 * abs(divisor));
    return (dividend < 0) != (divisor < 0) ? Units(-size) : size;
  }
  Units at_scale(int places) const { return units * power(places - scale); }
  int digits() const {
    return static_cast<int>(std::upper_bound(powers().begin(), powers().end(), Units(abs(units))) -
                            powers().begin());
  }

  /// PostgreSQL keeps digits in groups of four. This is the place of the first, and its value.
  std::pair<int, Units> leading_group() const {
    if (units == 0) return {0, 0};
    const int exponent = digits() - scale - 1;
    const int weight = (exponent - (exponent < 0 ? 3 : 0)) / 4;
    const int below = scale + 4 * weight;
    return {weight, below >= 0 ? Units(abs(units) / power(below)) : abs(units) * power(-below)};
  }

  Decimal narrowed() const {
    const int over = std::max({digits() - Decimal::kMaxDigits, scale - Decimal::kMaxDigits, 0});
    if (over > scale) throw Error("a numeric overflows its 38 digits");
    const Exact fitted(rounded_quotient(units, power(over)), scale - over);
    if (fitted.digits() > Decimal::kMaxDigits) return fitted.narrowed();
    return Decimal::from_units(static_cast<Decimal::Units>(fitted.units), fitted.scale);
  }

  Exact times(const Exact& other) const { return {units * other.units, scale + other.scale}; }
  Exact plus(const Exact& other) const {
    const int places = std::max(scale, other.scale);
    return {at_scale(places) + other.at_scale(places), places};
  }
  Exact over(const Exact& divisor) const {
    if (divisor.units == 0) throw_division_by_zero();
    const auto [weight, first] = leading_group();
    const auto [divisor_weight, divisor_first] = divisor.leading_group();
    const int groups = weight - divisor_weight - (first <= divisor_first ? 1 : 0);
    const int places = std::max({kSignificantDigits - 4 * groups, scale, divisor.scale});
    return {rounded_quotient(at_scale(places + divisor.scale), divisor.units), places};
  }
  Exact root(int places) const {
    return {rounded_quotient(sqrt(at_scale(2 * places + 2)), 10), places};
  }

  Units units;
  int scale;
};

}  // namespace

void throw_out_of_range(Kind kind) { throw Error(name_of(Type{kind}) + " out of range"); }

void throw_division_by_zero() { throw Error("division by zero"); }

double checked_float(double number, Kind kind, bool had_finite_inputs) {
  const double fitted = kind == Kind::real ? static_cast<float>(number) : number;
  if ((std::isinf(fitted) && had_finite_inputs) || (fitted == 0 && number != 0))
    throw_out_of_range(kind);
  return fitted;
}

Decimal sum_of(const Decimal& left, const Decimal& right) {
  Decimal sum = left;
  return sum.try_add(right) ? sum : Exact(left).plus(right).narrowed();
}

Decimal product_of(const Decimal& left, const Decimal& right) {
  const bool fits = digits_of(left) + digits_of(right) <= Decimal::kMaxDigits &&
                    left.scale() + right.scale() <= Decimal::kMaxDigits;
  return fits ? left * right : Exact(left).times(right).narrowed();
}

Decimal quotient_of(const Decimal& dividend, const Decimal& divisor) {
  return Exact(dividend).over(divisor).narrowed();
}

Decimal remainder_of(const Decimal& dividend, const Decimal& divisor) {
  if (divisor == 0) throw_division_by_zero();
  const int places = std::max(dividend.scale(), divisor.scale());
  return Exact(Exact(dividend).at_scale(places) % Exact(divisor).at_scale(places), places)
      .narrowed();
}

Decimal square_root_of(const Decimal& number) {
  if (number < 0) throw Error("cannot take the square root of a negative number");
  const Exact exact(number);
  const int whole_digits = 2 * exact.leading_group().first + 1;
  return exact.root(std::max(kSignificantDigits - whole_digits, number.scale())).narrowed();
}

Decimal rounded_to(const Decimal& number, std::int64_t places, Rounding rounding) {
  const int bounded =
      static_cast<int>(std::clamp<std::int64_t>(places, -Decimal::kMaxDigits, Decimal::kMaxDigits));
  if (bounded >= 0) return number.rounded(bounded, rounding);
  if (bounded == -Decimal::kMaxDigits) {
    const Decimal first = number.divided_by(Decimal::from_units(1, bounded + 1), 0, Rounding::down);
    if (places == bounded && first.divided_by(10, 0, rounding) != 0)
      throw Error("a numeric overflows its 38 digits");
    return 0;
  }
  const Decimal step = Decimal::from_units(1, bounded);
  return number.divided_by(step, 0, rounding) * step;
}

Decimal variance_of(std::int64_t count, const Decimal& sum, const Decimal& squares, bool is_sample,
                    bool is_root) {
  const Exact spread = Exact(squares).times(Decimal(count)).plus(Exact(sum).times(-sum));
  if (spread.units <= 0) return 0;
  const Exact variance = spread.over(Decimal(count) * (count - (is_sample ? 1 : 0)));
  return (is_root ? variance.root(variance.scale) : variance).narrowed();
}

std::string float_text(double number, Kind kind) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  const bool is_short = kind == Kind::real;
  const double size = std::abs(number);
  const bool is_plain =
      size == 0 || (size >= (is_short ? 1e-4F : 1e-4) && size < (is_short ? 1e6 : 1e15));
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 40> digits{};
  const auto written =
      is_short ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(number), format)
               : std::to_chars(digits.begin(), digits.end(), number, format);
  return {digits.begin(), written.ptr};
}

}  // namespace tine::sql
