#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

namespace tine {

/// `half_up` and `up` go away from zero, and `down` towards it.
enum class Rounding { half_even, half_up, up, down, ceiling, floor };

/// An exact number of up to 38 digits, of which `scale` are after the point. 1.5 and 1.50 are
/// equal, and each is printed as it is. A result that needs more digits throws tine::Error.
class Decimal {
 public:
  __extension__ using Units = __int128;
  static constexpr int kMaxDigits = 38;

  constexpr Decimal() = default;
  constexpr Decimal(std::integral auto whole) : units_(whole) {}  // NOLINT
  template <std::floating_point Real>
  Decimal(Real /*number*/) {  // NOLINT(google-explicit-constructor)
    static_assert(sizeof(Real) == 0,
                  "tine: a double has lost its digits already; write tine::Decimal(\"0.1\")");
  }
  /// Such as "-12.50" or "1e-3".
  explicit Decimal(std::string_view text);
  /// `units` / 10^`scale`: from_units(1250, 2) is 12.50.
  static Decimal from_units(Units units, int scale);

  Units units() const { return units_; }
  int scale() const { return scale_; }

  /// With exactly that scale, from 0 to 38.
  Decimal rounded(int scale, Rounding rounding = Rounding::half_even) const;
  /// The exact quotient, rounded once.
  Decimal divided_by(const Decimal& divisor, int scale,
                     Rounding rounding = Rounding::half_even) const;
  /// Without trailing zeros beyond `least_scale`.
  Decimal trimmed(int least_scale = 0) const;
  std::string to_string() const;
  double to_double() const;

  /// False, with no change, if the sum needs more than 38 digits.
  bool try_add(const Decimal& other);
  Decimal& operator+=(const Decimal& other);
  Decimal& operator-=(const Decimal& other) { return *this += -other; }
  Decimal& operator*=(const Decimal& other);
  Decimal operator-() const { return {-units_, scale_}; }

  friend Decimal operator+(Decimal left, const Decimal& right) { return left += right; }
  friend Decimal operator-(Decimal left, const Decimal& right) { return left -= right; }
  friend Decimal operator*(Decimal left, const Decimal& right) { return left *= right; }
  template <class Divisor>
  Decimal operator/(const Divisor& /*divisor*/) const {
    static_assert(sizeof(Divisor) == 0,
                  "tine: a quotient must be rounded; write divided_by(divisor, places)");
    return {};
  }
  friend bool operator==(const Decimal& left, const Decimal& right) {
    return left.compare(right) == 0;
  }
  friend std::weak_ordering operator<=>(const Decimal& left, const Decimal& right) {
    return left.compare(right) <=> 0;
  }

 private:
  constexpr Decimal(Units units, int scale) : units_(units), scale_(scale) {}
  int compare(const Decimal& other) const;

  Units units_ = 0;
  int scale_ = 0;
};

std::ostream& operator<<(std::ostream& out, const Decimal& number);

namespace detail {

/// How many digits its units have.
int digits_of(const Decimal& number);

/// To 18 places or as many as fit, without the zeros that go beyond the sum's own scale.
Decimal mean_of(const Decimal& sum, std::int64_t count);

}  // namespace detail
}  // namespace tine
