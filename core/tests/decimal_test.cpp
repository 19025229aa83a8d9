#include "tine/decimal.hpp"

#include <gmock/gmock.h>

#include <boost/multiprecision/cpp_int.hpp>
#include <random>

#include "scratch.hpp"
#include "tine/detail/key_codec.hpp"

namespace tine {
namespace {

using Big = boost::multiprecision::cpp_int;
using test::error_of;
using testing::HasSubstr;

/// A number as its text says, in units of 10^-76.
Big exactly(const Decimal& number) {
  std::string text = number.to_string();
  const std::size_t point = std::min(text.find('.'), text.size());
  text += std::string(76 - (text.size() - std::min(point + 1, text.size())), '0');
  Big units = 0;
  for (const char digit : text) {
    if (digit >= '0') units = units * 10 + (digit - '0');
  }
  return text.front() == '-' ? Big(-units) : units;
}

Big power_of_ten(int exponent) { return pow(Big(10), exponent); }

bool has_38_digits(const Big& units) {
  for (int scale = 0; scale <= 38; ++scale) {
    const Big step = power_of_ten(76 - scale);
    if (units % step == 0) return abs(units / step) < power_of_ten(38);
  }
  return false;
}

Decimal random_decimal(std::mt19937& random) {
  Decimal::Units units = 0;
  const bool is_round = random() % 3 == 0;
  for (auto digits = random() % 39; digits > 0; --digits) {
    units = units * 10 + (is_round && digits % 19 != 0 ? 9 * (random() % 2) : random() % 10);
  }
  return Decimal::from_units(random() % 2 == 0 ? units : -units, static_cast<int>(random() % 39));
}

TEST(Decimal, KeepsItsDigitsAndItsScale) {
  EXPECT_EQ((Decimal("0.1") + Decimal("0.20")).to_string(), "0.30");
  EXPECT_EQ((Decimal("19.99") * 3).to_string(), "59.97");
  EXPECT_EQ(Decimal("-1.5E3").to_string(), "-1500");
  EXPECT_EQ(Decimal("+.5e-2").to_string(), "0.005");
  EXPECT_EQ(Decimal("1." + std::string(60, '0')), 1);
  EXPECT_EQ(Decimal(std::string(38, '9')).to_string(), std::string(38, '9'));
  EXPECT_EQ(Decimal(~std::uint64_t{0}).to_string(), "18446744073709551615");
  EXPECT_EQ(detail::mean_of(Decimal("10.00"), 4).to_string(), "2.50");
  EXPECT_EQ(detail::mean_of(2, 3).to_string(), "0.666666666666666667");
  for (const char* text : {"", ".", "1.2.3", "1e", "--1", "1 ", "NaN", "0x1", "1e+-2"}) {
    EXPECT_THAT(error_of([&] { Decimal{text}; }), HasSubstr("is not a decimal")) << text;
  }
  for (const std::string& text :
       {std::string(39, '1'), std::string("1e38"), std::string("1e-39")}) {
    EXPECT_THAT(error_of([&] { Decimal{text}; }), HasSubstr("overflows")) << text;
  }
  EXPECT_THAT(error_of([] { Decimal(1).divided_by(0, 2); }), HasSubstr("by zero"));
}

TEST(Decimal, RoundsInEachWay) {
  using enum Rounding;
  const auto all = [](Rounding way) {
    std::string texts;
    for (const char* text : {"2.5", "3.5", "-2.5", "2.1", "-2.1", "2.9", "2.0"}) {
      texts += Decimal(text).rounded(0, way).to_string() + " ";
    }
    return texts;
  };
  EXPECT_EQ(all(half_even), "2 4 -2 2 -2 3 2 ");
  EXPECT_EQ(all(half_up), "3 4 -3 2 -2 3 2 ");
  EXPECT_EQ(all(up), "3 4 -3 3 -3 3 2 ");
  EXPECT_EQ(all(down), "2 3 -2 2 -2 2 2 ");
  EXPECT_EQ(all(ceiling), "3 4 -2 3 -2 3 2 ");
  EXPECT_EQ(all(floor), "2 3 -3 2 -3 2 2 ");
  EXPECT_EQ(Decimal("2.5").rounded(3).to_string(), "2.500");
}

TEST(Decimal, IsExactOrOverflows) {
  std::mt19937 random(1);
  int overflows = 0;
  const auto expect = [&](const Big& wanted, auto compute) {
    if (has_38_digits(wanted)) {
      EXPECT_EQ(exactly(compute()), wanted);
    } else {
      EXPECT_THAT(error_of(compute), HasSubstr("overflows"));
      ++overflows;
    }
  };
  for (int round = 0; round < 1500 && !HasFailure(); ++round) {
    const Decimal a = random_decimal(random);
    const Decimal b = round % 9 == 0 ? a.trimmed() : random_decimal(random);
    SCOPED_TRACE(a.to_string() + " and " + b.to_string());
    const Big x = exactly(a);
    const Big y = exactly(b);
    expect(x + y, [&] { return a + b; });
    expect(x - y, [&] { return a - b; });
    expect(x * y / power_of_ten(76), [&] { return a * b; });
    EXPECT_EQ(a < b, x < y);
    EXPECT_EQ(detail::encoded_key(a) < detail::encoded_key(b), x < y);
    EXPECT_EQ(detail::encoded_key(a) == detail::encoded_key(b), x == y);
    EXPECT_EQ(detail::decoded_key<Decimal>(detail::encoded_key(a)), a);
    EXPECT_EQ(detail::decoded<Decimal>(detail::encoded(a)).to_string(), a.to_string());
    EXPECT_EQ(Decimal(a.to_string()).to_string(), a.to_string());
    if (y != 0 && abs(x * 10'000 / y) < power_of_ten(38)) {
      EXPECT_EQ(exactly(a.divided_by(b, 4, Rounding::down)), x * 10'000 / y * power_of_ten(72));
    }
  }
  EXPECT_GT(overflows, 500);
  EXPECT_LT(overflows, 4000);
}

}  // namespace
}  // namespace tine
