#include <cmath>
#include <numbers>

#include "functions.hpp"
#include "numbers.hpp"

namespace tine::sql {
namespace {

template <char kSign>
Value whole_arithmetic(const Call& x) {
  const Int128 left = x.whole(0);
  const std::int64_t right = x.whole(1);
  const auto fit = [&](Int128 result) {
    return whole_value(checked_whole(result, x.expr.type.kind));
  };
  if (kSign == '+') return fit(left + right);
  if (kSign == '-') return fit(left - right);
  if (kSign == '*') return fit(left * right);
  if (right == 0) throw_division_by_zero();
  if (right == -1) return fit(kSign == '/' ? -left : 0);
  return fit(kSign == '/' ? x.whole(0) / right : x.whole(0) % right);
}

template <char kSign>
Value float_arithmetic(const Call& x) {
  const double left = x.real(0);
  const double right = x.real(1);
  if (kSign == '/' && right == 0 && !std::isnan(left)) throw_division_by_zero();
  const double result = kSign == '+'   ? left + right
                        : kSign == '-' ? left - right
                        : kSign == '*' ? left * right
                                       : left / right;
  if ((kSign == '*' || kSign == '/') && result == 0 && left != 0 && right != 0 &&
      !std::isinf(right))
    throw_out_of_range(x.expr.type.kind);
  return real_value(
      checked_float(result, x.expr.type.kind, std::isfinite(left) && std::isfinite(right)));
}

template <char kSign>
Value numeric_arithmetic(const Call& x) {
  const auto compute = kSign == '*'   ? product_of
                       : kSign == '/' ? quotient_of
                       : kSign == '%' ? remainder_of
                                      : sum_of;
  const Decimal result = compute(x.decimal(0), kSign == '-' ? -x.decimal(1) : x.decimal(1));
  if (result.scale() != x.expr.type.scale.value_or(result.scale()))
    throw Error("a numeric overflows its 38 digits");
  return x.give(result);
}

template <char kSign>
Expr::Body arithmetic_on(const Type& type) {
  return type.is_whole()   ? whole_arithmetic<kSign>
         : type.is_float() ? float_arithmetic<kSign>
                           : numeric_arithmetic<kSign>;
}

Value negative_whole(const Call& x) {
  return whole_value(checked_whole(-Int128{x.whole(0)}, x.expr.type.kind));
}
Value absolute_whole(const Call& x) { return x.whole(0) < 0 ? negative_whole(x) : x[0]; }

/// The result of a function of finite numbers that has none, or none that fits.
Value defined(const Call& x, double result) {
  const auto args = std::span(x.args, x.size());
  if (!std::isfinite(result) &&
      std::ranges::all_of(args, [](Value one) { return std::isfinite(one.real); }))
    throw Error("the input of " + x.expr.name + " is out of range");
  return real_value(result);
}

template <double (*kFunction)(double)>
Value of_float(const Call& x) {
  return defined(x, kFunction(x.real(0)));
}

template <Rounding kRounding>
Value rounded_numeric(const Call& x) {
  return x.give(rounded_to(x.decimal(0), x.size() > 1 ? x.whole(1) : 0, kRounding));
}

Value whole_quotient(const Call& x) {
  const Decimal multiple = sum_of(x.decimal(0), -remainder_of(x.decimal(0), x.decimal(1)));
  return x.give(rounded_to(quotient_of(multiple, x.decimal(1)), 0, Rounding::half_up));
}

void same_scale(std::span<const Expr> args, Type& result) { result.scale = args[0].type.scale; }

void given_scale(std::span<const Expr> args, Type& result) {
  if (args[1].is_constant())
    result.scale =
        static_cast<int>(std::clamp<std::int64_t>(args[1].value.whole, 0, Decimal::kMaxDigits));
}

/// Its arguments are the count, the sum, the sum of squares, and two flags.
Value numeric_variance(const Call& x) {
  if (x.whole(0) <= x.whole(3)) return {};
  return x.give(
      variance_of(x.whole(0), x.decimal(1), x.decimal(2), x.whole(3) != 0, x.whole(4) != 0));
}

/// The same from the count, and the count times the squares less the square of the sum.
Value float_variance(const Call& x) {
  if (x.whole(0) <= x.whole(2)) return {};
  const auto count = static_cast<double>(x.whole(0));
  const double variance = x.real(1) / (count * (count - static_cast<double>(x.whole(2))));
  return real_value(x.whole(3) != 0 ? std::sqrt(variance) : variance);
}

}  // namespace

Expr::Body arithmetic(char sign, const Type& type) {
  switch (sign) {
    case '+':
      return arithmetic_on<'+'>(type);
    case '-':
      return arithmetic_on<'-'>(type);
    case '*':
      return arithmetic_on<'*'>(type);
    case '/':
      return arithmetic_on<'/'>(type);
    default:
      return arithmetic_on<'%'>(type);
  }
}

std::span<const Function> number_functions() {
  using X = const Call&;
  constexpr auto kStrict = Expr::Is::strict;
  static constexpr Function kAll[] = {
      {"-", "int2 > int2", negative_whole},
      {"-", "int4 > int4", negative_whole},
      {"-", "int8 > int8", negative_whole},
      {"-", "numeric > numeric", [](X x) { return x.give(-x.decimal(0)); }, kStrict, same_scale},
      {"-", "float4 > float4", [](X x) { return real_value(-x.real(0)); }},
      {"-", "float8 > float8", [](X x) { return real_value(-x.real(0)); }},
      {"abs", "int2 > int2", absolute_whole},
      {"abs", "int4 > int4", absolute_whole},
      {"abs", "int8 > int8", absolute_whole},
      {"abs", "numeric > numeric",
       [](X x) { return x.decimal(0) < 0 ? x.give(-x.decimal(0)) : x[0]; }, kStrict, same_scale},
      {"abs", "float4 > float4", of_float<std::fabs>},
      {"abs", "float8 > float8", of_float<std::fabs>},
      {"&", "int4 int4 > int4", [](X x) { return whole_value(x.whole(0) & x.whole(1)); }},
      {"&", "int8 int8 > int8", [](X x) { return whole_value(x.whole(0) & x.whole(1)); }},
      {"|", "int4 int4 > int4", [](X x) { return whole_value(x.whole(0) | x.whole(1)); }},
      {"|", "int8 int8 > int8", [](X x) { return whole_value(x.whole(0) | x.whole(1)); }},
      {"#", "int4 int4 > int4", [](X x) { return whole_value(x.whole(0) ^ x.whole(1)); }},
      {"#", "int8 int8 > int8", [](X x) { return whole_value(x.whole(0) ^ x.whole(1)); }},
      {"~", "int4 > int4", [](X x) { return whole_value(~x.whole(0)); }},
      {"~", "int8 > int8", [](X x) { return whole_value(~x.whole(0)); }},
      {"<<", "int4 int4 > int4",
       [](X x) { return whole_value(static_cast<std::int32_t>(x.whole(0) << (x.whole(1) & 31))); }},
      {"<<", "int8 int4 > int8", [](X x) { return whole_value(x.whole(0) << (x.whole(1) & 63)); }},
      {">>", "int4 int4 > int4", [](X x) { return whole_value(x.whole(0) >> (x.whole(1) & 31)); }},
      {">>", "int8 int4 > int8", [](X x) { return whole_value(x.whole(0) >> (x.whole(1) & 63)); }},
      {"div", "numeric numeric > whole", whole_quotient},
      {"sign", "numeric > whole",
       [](X x) { return x.give(Decimal((x.decimal(0) > 0) - (x.decimal(0) < 0))); }},
      {"sign", "float8 > float8",
       [](X x) { return real_value((x.real(0) > 0) - (x.real(0) < 0)); }},
      {"round", "numeric > whole", rounded_numeric<Rounding::half_up>},
      {"round", "numeric int4 > numeric", rounded_numeric<Rounding::half_up>, kStrict, given_scale},
      {"round", "float8 > float8", of_float<std::rint>},
      {"trunc", "numeric > whole", rounded_numeric<Rounding::down>},
      {"trunc", "numeric int4 > numeric", rounded_numeric<Rounding::down>, kStrict, given_scale},
      {"trunc", "float8 > float8", of_float<std::trunc>},
      {"floor", "numeric > whole", rounded_numeric<Rounding::floor>},
      {"floor", "float8 > float8", of_float<std::floor>},
      {"ceil ceiling", "numeric > whole", rounded_numeric<Rounding::ceiling>},
      {"ceil ceiling", "float8 > float8", of_float<std::ceil>},
      {"trim_scale", "numeric > numeric", [](X x) { return x.give(x.decimal(0).trimmed()); }},
      {"sqrt", "numeric > numeric", [](X x) { return x.give(square_root_of(x.decimal(0))); }},
      {"sqrt", "float8 > float8", of_float<std::sqrt>},
      {"cbrt", "float8 > float8", of_float<std::cbrt>},
      {"exp", "float8 > float8", of_float<std::exp>},
      {"ln", "float8 > float8", of_float<std::log>},
      {"log log10", "float8 > float8", of_float<std::log10>},
      {"log", "float8 float8 > float8",
       [](X x) { return defined(x, std::log2(x.real(1)) / std::log2(x.real(0))); }},
      {"power pow ^", "float8 float8 > float8",
       [](X x) { return defined(x, std::pow(x.real(0), x.real(1))); }},
      {"pi", "> float8", [](X) { return real_value(std::numbers::pi); }},
      {"radians", "float8 > float8",
       [](X x) { return real_value(x.real(0) * (std::numbers::pi / 180)); }},
      {"degrees", "float8 > float8",
       [](X x) { return defined(x, x.real(0) / (std::numbers::pi / 180)); }},
      {"sin", "float8 > float8", of_float<std::sin>},
      {"cos", "float8 > float8", of_float<std::cos>},
      {"tan", "float8 > float8", of_float<std::tan>},
      {"asin", "float8 > float8", of_float<std::asin>},
      {"acos", "float8 > float8", of_float<std::acos>},
      {"atan", "float8 > float8", of_float<std::atan>},
      {"atan2", "float8 float8 > float8",
       [](X x) { return real_value(std::atan2(x.real(0), x.real(1))); }},
      {"tine.variance", "int8 numeric numeric bool bool > numeric", numeric_variance},
      {"tine.variance", "int8 float8 bool bool > float8", float_variance},
  };
  return kAll;
}

}  // namespace tine::sql
