#include "tine/decimal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/multiprecision/cpp_int.hpp>
#include <optional>
#include <ostream>

#include "tine/detail/in_quotes.hpp"
#include "tine/detail/key_codec.hpp"
#include "tine/detail/parse_number.hpp"
#include "tine/detail/uint128.hpp"
#include "tine/detail/wording.hpp"
#include "tine/error.hpp"

namespace tine {
namespace {

using Units = Decimal::Units;
using detail::Uint128;
/// Holds any units times 10^76.
using Wide = boost::multiprecision::int512_t;

constexpr int kMaxDigits = Decimal::kMaxDigits;
constexpr auto kPowers = [] {
  std::array<Units, kMaxDigits + 1> powers{1};
  for (std::size_t at = 1; at < powers.size(); ++at) powers[at] = powers[at - 1] * 10;
  return powers;
}();
constexpr Units kLimit = kPowers.back();

bool fits(Units units) { return units > -kLimit && units < kLimit; }

Wide widened(Units units, int places) {
  return Wide(units) * kPowers[std::min(places, kMaxDigits)] *
         kPowers[std::max(places - kMaxDigits, 0)];
}

/// Gives up trailing zeros if it must.
std::optional<Decimal> narrowed(Wide units, int scale) {
  const auto is_over = [&] { return scale > kMaxDigits || abs(units) >= kLimit; };
  for (; is_over() && scale > 0 && units % 10 == 0; --scale) units /= 10;
  if (is_over()) return std::nullopt;
  return Decimal::from_units(static_cast<Units>(units), scale);
}

[[noreturn]] void overflow(std::string_view what) {
  throw Error(fmt::format("{} overflows the 38 digits of a {}", what,
                          detail::worded("tine::Decimal", "numeric")));
}

template <class Integer>
Integer quotient(const Integer& dividend, const Integer& divisor, Rounding rounding) {
  const Integer whole = dividend / divisor;
  const Integer rest = dividend % divisor;
  if (rest == 0) return whole;
  const auto size = [](const Integer& number) { return number < 0 ? Integer(-number) : number; };
  const bool is_negative = (dividend < 0) != (divisor < 0);
  const Integer past_half = size(rest) - (size(divisor) - size(rest));
  const bool goes_away = rounding == Rounding::half_even
                             ? past_half > 0 || (past_half == 0 && whole % 2 != 0)
                         : rounding == Rounding::half_up
                             ? past_half >= 0
                             : rounding == Rounding::up ||
                                   rounding == (is_negative ? Rounding::floor : Rounding::ceiling);
  return goes_away ? Integer(whole + (is_negative ? -1 : 1)) : whole;
}

void check_scale(int scale) {
  if (scale < 0 || scale > kMaxDigits) {
    throw Error(fmt::format("a tine::Decimal has a scale from 0 to 38, not {}", scale));
  }
}

}  // namespace

Decimal::Decimal(std::string_view text) {
  constexpr std::size_t kLongestText = 200;
  const auto shown = [&] { return detail::in_quotes(text.substr(0, 60)); };
  std::string_view digits = text.substr(0, text.find_first_of("eE"));
  std::string_view power = text.substr(std::min(digits.size() + 1, text.size()));
  if (power.starts_with('+') && !power.starts_with("+-")) power.remove_prefix(1);
  std::int16_t exponent = 0;
  const bool has_sound_exponent =
      digits.size() == text.size() || detail::parse_number(power, exponent);
  const bool is_negative = digits.starts_with('-');
  if (is_negative || digits.starts_with('+')) digits.remove_prefix(1);
  const std::size_t point = digits.find('.');
  if (!has_sound_exponent || digits.empty() || digits == "." || point != digits.rfind('.') ||
      digits.find_first_not_of("0123456789.") != std::string_view::npos) {
    throw Error(shown() + " is not a decimal number, such as 12.50");
  }
  if (digits.size() > kLongestText) overflow(shown());

  int scale = (point < digits.size() ? static_cast<int>(digits.size() - point - 1) : 0) - exponent;
  for (const char digit : digits) {
    if (digit == '.') continue;
    if (units_ < kLimit / 10) {
      units_ = units_ * 10 + (digit - '0');
    } else if (digit == '0') {
      --scale;
    } else {
      overflow(shown());
    }
  }
  if (is_negative) units_ = -units_;
  if (scale >= 0 && scale <= kMaxDigits) {
    scale_ = scale;
  } else if (units_ != 0) {
    *this = from_units(units_, scale);
  }
}

Decimal Decimal::from_units(Units units, int scale) {
  if (fits(units) && scale >= 0 && scale <= kMaxDigits) [[likely]] {
    return {units, scale};
  }
  if (units == 0) return {};
  if (scale >= -kMaxDigits) {
    const auto fitted = narrowed(widened(units, std::max(-scale, 0)), std::max(scale, 0));
    if (fitted) return *fitted;
  }
  overflow(fmt::format("{}e{}", units, -std::int64_t{scale}));
}

Decimal Decimal::rounded(int scale, Rounding rounding) const {
  check_scale(scale);
  if (scale > scale_) return divided_by(1, scale);
  return {quotient(units_, kPowers[scale_ - scale], rounding), scale};
}

Decimal Decimal::divided_by(const Decimal& divisor, int scale, Rounding rounding) const {
  check_scale(scale);
  if (divisor.units_ == 0) throw Error(to_string() + " is divided by zero");
  const Wide units =
      quotient(widened(units_, scale + divisor.scale_), widened(divisor.units_, scale_), rounding);
  if (abs(units) >= kLimit) {
    overflow(fmt::format("{}{} to {} places", to_string(),
                         divisor == 1 ? "" : " / " + divisor.to_string(), scale));
  }
  return {static_cast<Units>(units), scale};
}

Decimal Decimal::trimmed(int least_scale) const {
  Decimal result = *this;
  for (; result.scale_ > std::max(least_scale, 0) && result.units_ % 10 == 0; --result.scale_) {
    result.units_ /= 10;
  }
  return result;
}

std::string Decimal::to_string() const {
  std::string text = fmt::format("{:0{}}", units_ < 0 ? -units_ : units_, scale_ + 1);
  if (scale_ > 0) text.insert(text.end() - scale_, '.');
  return units_ < 0 ? '-' + text : text;
}

double Decimal::to_double() const {
  double number = 0;
  detail::parse_number(to_string(), number);
  return number;
}

bool Decimal::try_add(const Decimal& other) {
  if (Units sum = 0; scale_ == other.scale_ &&
                     !__builtin_add_overflow(units_, other.units_, &sum) && fits(sum)) [[likely]] {
    units_ = sum;
    return true;
  }
  if (units_ == 0 && scale_ <= other.scale_) {
    *this = other;
    return true;
  }
  const int scale = std::max(scale_, other.scale_);
  const auto sum = narrowed(
      widened(units_, scale - scale_) + widened(other.units_, scale - other.scale_), scale);
  if (sum) *this = *sum;
  return sum.has_value();
}

Decimal& Decimal::operator+=(const Decimal& other) {
  if (!try_add(other)) overflow(to_string() + " + " + other.to_string());
  return *this;
}

Decimal& Decimal::operator*=(const Decimal& other) {
  const int scale = scale_ + other.scale_;
  if (Units product = 0; scale <= kMaxDigits &&
                         !__builtin_mul_overflow(units_, other.units_, &product) && fits(product)) {
    return *this = {product, scale};
  }
  const auto product = narrowed(Wide(units_) * other.units_, scale);
  if (!product) overflow(to_string() + " * " + other.to_string());
  return *this = *product;
}

int Decimal::compare(const Decimal& other) const {
  if (scale_ == other.scale_) return (units_ > other.units_) - (units_ < other.units_);
  if (scale_ > other.scale_) return -other.compare(*this);
  Units scaled = 0;
  if (__builtin_mul_overflow(units_, kPowers[other.scale_ - scale_], &scaled)) {
    return units_ < 0 ? -1 : 1;
  }
  return (scaled > other.units_) - (scaled < other.units_);
}

std::ostream& operator<<(std::ostream& out, const Decimal& number) {
  return out << number.to_string();
}

namespace detail {
namespace {

/// The first byte of zero as a key. That of a positive number is above it.
constexpr int kZeroMark = 0x80;
constexpr int kMarkOfOne = kZeroMark + kMaxDigits + 1;

}  // namespace

int digits_of(const Decimal& number) {
  const Units size = number.units() < 0 ? -number.units() : number.units();
  return static_cast<int>(std::ranges::upper_bound(kPowers, size) - kPowers.begin());
}

Decimal mean_of(const Decimal& sum, std::int64_t count) {
  constexpr int kPlaces = 18;
  const int room = kMaxDigits - digits_of(sum.divided_by(count, 0, Rounding::down));
  return sum.divided_by(count, std::min(std::max(kPlaces, sum.scale()), room)).trimmed(sum.scale());
}

void put_primitive(std::string& out, const Decimal& number) {
  out.push_back(static_cast<char>(number.scale()));
  const Uint128 folded =
      (static_cast<Uint128>(number.units()) << 1) ^ static_cast<Uint128>(number.units() >> 127);
  put_varint(out, static_cast<std::uint64_t>(folded));
  put_varint(out, static_cast<std::uint64_t>(folded >> 64));
}

void read_primitive(ByteReader& in, Decimal& number) {
  const int scale = in.byte();
  Uint128 folded = in.varint();
  folded |= Uint128{in.varint()} << 64;
  const auto units = static_cast<Units>((folded >> 1) ^ (0 - (folded & 1)));
  if (scale > kMaxDigits || !fits(units)) throw_damaged("a decimal has too many digits");
  number = Decimal::from_units(units, scale);
}

void put_key_primitive(std::string& out, const Decimal& number, bool /*last*/) {
  if (number.units() == 0) return out.push_back(static_cast<char>(kZeroMark));
  const int digits = digits_of(number);
  const int mark = kMarkOfOne + digits - number.scale() - 1;
  out.push_back(static_cast<char>(number.units() < 0 ? 2 * kZeroMark - mark : mark));
  const auto padded = static_cast<Uint128>(number.units() * kPowers[kMaxDigits - digits]);
  put_ordered(out, static_cast<std::uint64_t>(padded >> 64));
  put_ordered(out, static_cast<std::uint64_t>(padded));
}

Decimal read_key_primitive(ByteReader& in, bool /*last*/, const Decimal&) {
  const int mark = kZeroMark + std::abs(in.byte() - kZeroMark);
  if (mark == kZeroMark) return {};
  Uint128 padded = Uint128{in.ordered()} << 64;
  padded |= in.ordered();
  const int scale = kMaxDigits - (mark - kMarkOfOne + 1);
  const auto number = scale < 0 ? std::nullopt : narrowed(static_cast<Units>(padded), scale);
  if (!number) throw_damaged("a decimal has too many digits");
  return number->trimmed();
}

}  // namespace detail
}  // namespace tine
