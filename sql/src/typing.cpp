#include "tine/sql/typing.hpp"

#include <fmt/core.h>

#include "calendar.hpp"
#include "functions.hpp"
#include "overloads.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

/// Beyond so many places a product may have to be rounded, so its scale is not known beforehand.
constexpr int kMostKnownPlaces = 18;

// The outcomes that make a comparison true.
constexpr int kBelow = 1;
constexpr int kSame = 2;
constexpr int kAbove = 4;

int outcomes_of(std::string_view sign) {
  return (sign.find('<') != std::string_view::npos ? kBelow : 0) |
         (sign.find('=') != std::string_view::npos ? kSame : 0) |
         (sign.find('>') != std::string_view::npos ? kAbove : 0);
}

bool is_among_outcomes(int outcomes, int order) {
  return (outcomes & (order < 0 ? kBelow : order == 0 ? kSame : kAbove)) != 0;
}

template <int kOutcomes>
Value compared(const Call& x) {
  const Value left = x.evaluate(0);
  const Value right = x.evaluate(1);
  if (left.is_null || right.is_null) return {};
  const Type& type = x.type(0);
  if (type.is_whole())
    return flag_value(
        is_among_outcomes(kOutcomes, (left.whole > right.whole) - (left.whole < right.whole)));
  if ((kOutcomes == kSame || kOutcomes == (kBelow | kAbove)) && type.kind == Kind::text)
    return flag_value(same_bytes(left.text(), right.text()) == (kOutcomes == kSame));
  return flag_value(is_among_outcomes(kOutcomes, compare(type, left, right)));
}

/// Its arguments are the value, the array, the outcomes and whether all must hold.
Value compared_with_each(const Call& x) {
  if (x[1].is_null) return {};
  const bool is_all = x.whole(3) != 0;
  Value result = flag_value(is_all);
  for (const Value& item : x[1].items()) {
    if (item.is_null || x[0].is_null) {
      result = {};
    } else if (is_among_outcomes(static_cast<int>(x.whole(2)), compare(x.type(0), x[0], item)) !=
               is_all) {
      return flag_value(!is_all);
    }
  }
  return result;
}

template <int kSign>
Value extreme_of(const Call& x) {
  Value best;
  for (const Value& one : std::span(x.args, x.size())) {
    if (best.is_null || (!one.is_null && compare(x.expr.type, one, best) * kSign > 0)) best = one;
  }
  return best;
}

Type without_limits(Type type) {
  type.scale = type.length = std::nullopt;
  for (Type& part : type.parts) part = without_limits(part);
  return type;
}

/// What an operator takes both as. A `real` and another kind of number meet as double precision.
std::optional<Type> operand_type(const Type& left, const Type& right) {
  std::optional<Type> common = common_type(left, right);
  const bool has_literal = left.kind == Kind::unknown || right.kind == Kind::unknown;
  if (common && common->kind == Kind::unknown) return Type{Kind::text};
  if (common && common->kind == Kind::real && left.kind != right.kind && !has_literal)
    return Type{Kind::double_precision};
  return common && has_literal ? without_limits(*common) : common;
}

Expr stored_as(const Typing& typing, Expr value, const Type& type) {
  if (is_stored_alike(value.type, type)) return value;
  return typing.cast(std::move(value), type);
}

std::vector<Expr> comparable(const Typing& typing, std::string_view sign, std::vector<Expr> args) {
  const auto type = operand_type(args[0].type, args[1].type);
  if (!type) refuse_call(sign, args);
  if (sign != "=" && sign != "<>") require_order(*type);
  for (Expr& arg : args) arg = stored_as(typing, std::move(arg), *type);
  return args;
}

Expr comparison(const Typing& typing, std::string_view sign, std::vector<Expr> args) {
  static constexpr std::array<Expr::Body, 7> kBodies{
      nullptr, compared<1>, compared<2>, compared<3>, compared<4>, compared<5>, compared<6>};
  return applied(std::string(sign), {Kind::boolean},
                 kBodies.at(static_cast<std::size_t>(outcomes_of(sign))),
                 comparable(typing, sign, std::move(args)), Expr::Is::lazy);
}

std::optional<Expr> number_arithmetic(const Typing& typing, std::string_view sign,
                                      std::vector<Expr> args) {
  if (args.size() != 2 || sign.size() != 1 ||
      std::string_view("+-*/%").find(sign) == std::string_view::npos)
    return {};
  const auto common = operand_type(args[0].type, args[1].type);
  if (!common || !common->is_number() || (common->is_float() && sign == "%")) return {};
  Type result{common->kind};
  for (Expr& arg : args) arg = stored_as(typing, std::move(arg), result);
  if (const auto left = args[0].type.scale, right = args[1].type.scale;
      left && right && sign != "/") {
    const int places = sign == "*" ? *left + *right : std::max(*left, *right);
    if (places <= kMostKnownPlaces) result.scale = places;
  }
  return applied(std::string(sign), result, arithmetic(sign.front(), result), std::move(args));
}

}  // namespace

std::string checked_zone(std::string_view name) { return zone_named(name).name(); }

bool is_comparison(std::string_view sign) {
  return sign == "=" || sign == "<>" || sign == "<" || sign == "<=" || sign == ">" || sign == ">=";
}

void require_order(const Type& type) {
  if (type.has(Kind::jsonb))
    throw Error("a jsonb has no order here; take a value out of it with ->>");
}

Expr Typing::cast(Expr value, const Type& to) const {
  Type type = named(to, "");
  const Type& from = value.type;
  if (from == type) return value;
  if (value.is_constant() && value.value.is_null) return constant(type, {});
  if (!can_cast(from, type))
    throw Error(fmt::format("{} cannot be cast to {}", name_of(from), name_of(type)));
  if (type.kind == Kind::numeric && !type.scale) type.scale = from.is_whole() ? 0 : from.scale;
  std::vector<Expr> args;
  const bool needs_zone = from.has(Kind::timestamptz) || type.has(Kind::timestamptz);
  args.push_back(std::move(value));
  if (needs_zone) args.push_back(text_constant(zone));
  const auto convert = [](const Call& x) {
    return cast_value(x.type(0), x.expr.type, x[0], x.size() > 1 ? x.zone() : "UTC", x.arena);
  };
  return applied(name_of(type), type, convert, std::move(args));
}

Expr Typing::promoted(Expr value, const Type& to) const {
  if (!is_promotable(value.type, to))
    throw Error(fmt::format("expected {}, not {}", name_of(to), name_of(value.type)));
  return cast(std::move(value), to);
}

Expr Typing::condition(Expr value, std::string_view what) const {
  if (!is_promotable(value.type, {Kind::boolean}))
    throw Error(fmt::format("{} needs a boolean, not {}", what, name_of(value.type)));
  return cast(std::move(value), {Kind::boolean});
}

Expr Typing::settled(Expr value) const {
  if (value.type.kind != Kind::unknown) return value;
  return cast(std::move(value), {Kind::text});
}

Type Typing::unify(std::span<Expr> values, std::string_view what) const {
  Type type;
  bool has_literal = false;
  for (const Expr& value : values) {
    const auto common = common_type(type, value.type);
    if (!common)
      throw Error(fmt::format("{} cannot mix {} and {}", what, name_of(type), name_of(value.type)));
    type = *common;
    has_literal |= value.type.kind == Kind::unknown && !value.value.is_null;
  }
  if (has_literal) type = without_limits(type);
  if (type.kind == Kind::unknown) type = {Kind::text};
  for (Expr& value : values) {
    value = cast(std::move(value), type);
    // A cast keeps a scale that the others may not have.
    value.type = type;
  }
  return type;
}

Expr Typing::call(std::string_view name, std::vector<Expr> args) const {
  if (name == "!~~" || name == "!~~*" || name == "!~" || name == "!~*")
    return negated(call(name.substr(1), std::move(args)));
  if (args.size() == 1 && name == "+" && args[0].type.is_number()) return std::move(args[0]);
  if (args.size() == 1 && name == "date") return cast(std::move(args[0]), {Kind::date});
  if (args.size() == 2 && is_comparison(name)) return comparison(*this, name, std::move(args));
  if (auto result = number_arithmetic(*this, name == "mod" ? "%" : name, args))
    return std::move(*result);
  if (auto result = call_overload(*this, name, args)) return std::move(*result);
  const auto is_text = [](const Expr& arg) {
    return arg.type.kind == Kind::text || arg.type.kind == Kind::unknown;
  };
  const auto is_array = [](const Expr& arg) { return arg.type.kind == Kind::array; };
  if (name == "||" && args.size() == 2 && std::ranges::any_of(args, is_text) &&
      std::ranges::none_of(args, is_array))
    return call(name, {cast(args[0], {Kind::text}), cast(args[1], {Kind::text})});
  refuse_call(name == "mod" && !args.empty() ? "%" : name, args);
}

Expr Typing::is_null(Expr value, bool wanted) const {
  if (value.type.kind != Kind::record)
    return wanted ? is_missing(std::move(value)) : is_there(std::move(value));
  // It holds of a record if it holds of all its fields.
  const auto test = [](const Call& x) {
    const auto fits = [&](Value one) { return one.is_null == (x.whole(1) != 0); };
    return flag_value(x[0].is_null ? fits(x[0]) : std::ranges::all_of(x[0].items(), fits));
  };
  return applied("all_null", {Kind::boolean}, test, {std::move(value), flag_constant(wanted)},
                 Expr::Is::total);
}

Expr Typing::is_distinct(Expr left, Expr right) const {
  return applied(
      "is_distinct", {Kind::boolean},
      [](const Call& x) { return flag_value(compare(x.type(0), x[0], x[1]) != 0); },
      comparable(*this, "=", {std::move(left), std::move(right)}), Expr::Is::total);
}

Expr Typing::is_among(Expr value, std::vector<Expr> list) const {
  const auto differs = [&](const Expr& item) {
    return !common_type(value.type, item.type) || item.type.kind == Kind::array;
  };
  if (list.size() == 1 || std::ranges::any_of(list, differs)) {
    check_parts(value.size * list.size());
    for (Expr& item : list) item = call("=", {value, std::move(item)});
    return any_of(std::move(list));
  }
  list.push_back(std::move(value));
  unify(list, "IN");
  Expr unified = std::move(list.back());
  list.pop_back();
  return quantified("=", std::move(unified), array(std::move(list)), false);
}

Expr Typing::quantified(std::string_view sign, Expr value, Expr array, bool is_all) const {
  if (!is_comparison(sign)) throw Error("ANY and ALL take only =, <>, <, <=, > and >=");
  if (array.type.kind == Kind::unknown)
    array = cast(std::move(array), array_of(without_limits(settled(value).type)));
  if (array.type.kind != Kind::array) throw Error("ANY and ALL need an array or a subquery");
  const auto type = operand_type(value.type, array.type.element());
  if (!type) refuse_call(sign, {value, constant(array.type.element(), {})});
  if (sign != "=" && sign != "<>") require_order(*type);
  return applied("quantified", {Kind::boolean}, compared_with_each,
                 {stored_as(*this, std::move(value), *type),
                  stored_as(*this, std::move(array), array_of(*type)),
                  whole_constant(outcomes_of(sign)), flag_constant(is_all)},
                 Expr::Is::total);
}

Expr Typing::extreme(std::vector<Expr> values, bool is_greatest) const {
  const char* const name = is_greatest ? "greatest" : "least";
  const Type type = unify(values, name);
  require_order(type);
  return applied(name, type, is_greatest ? extreme_of<1> : extreme_of<-1>, std::move(values),
                 Expr::Is::total);
}

Expr Typing::array(std::vector<Expr> elements) const {
  const Type type = array_of(unify(elements, "ARRAY"));
  return applied(
      "array", type, [](const Call& x) { return x.give(std::span(x.args, x.size())); },
      std::move(elements), Expr::Is::total);
}

}  // namespace tine::sql
