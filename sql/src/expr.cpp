#include "tine/sql/expr.hpp"

#include <fmt/format.h>

#include <array>

#include "tine/detail/shard.hpp"
#include "tine/sql/conversions.hpp"

namespace tine::sql {
namespace {

/// BETWEEN and CASE repeat an operand, so a short text can stand for a large expression.
constexpr std::size_t kMaxExprSize = 50'000;
/// A comparison of rows and a run of subscripts are as deep as they are long.
constexpr std::size_t kMaxExprDepth = 1000;
/// Each query can double a row. These leave room around the largest type that can be declared, and
/// a state's schema, which has two levels for each, may have 128.
constexpr std::size_t kMaxRowParts = 10'000;
constexpr std::size_t kMaxRowDepth = 48;

template <bool kDecisive>
Value connective(const Call& call) {
  Value result = flag_value(!kDecisive);
  for (std::size_t at = 0; at < call.size(); ++at) {
    const Value one = call.evaluate(at);
    if (one.is_null) {
      result = one;
    } else if ((one.whole != 0) == kDecisive) {
      return one;
    }
  }
  return result;
}

template <bool kDecisive>
Expr connected(const char* name, std::vector<Expr> conditions) {
  if (conditions.size() == 1) return std::move(conditions.front());
  return applied(name, {Kind::boolean}, connective<kDecisive>, std::move(conditions),
                 Expr::Is::lazy);
}

}  // namespace

Value Expr::call(const Value* row, Arena& arena) const {
  if (is == Is::lazy) return body({*this, nullptr, row, arena});
  std::array<Value, 3> few;
  Value* const values = args.size() <= few.size() ? few.data() : arena.make<Value>(args.size());
  Value* next = values;
  for (const Expr& arg : args) {
    if ((*next++ = arg(row, arena)).is_null && is == Is::strict) return {};
  }
  return body({*this, values, row, arena});
}

bool Expr::operator==(const Expr& other) const {
  if (is_column() || other.is_column()) return is == other.is && column == other.column;
  return is == other.is && name == other.name && type == other.type && args == other.args;
}

Expr constant(Type type, Value value) {
  // This refuses an array that is too large once its elements share no bytes.
  std::string name = value.is_null ? "NULL" : text_of(type, value);
  const auto storage = std::make_shared<Arena>();
  value = kept(type, value, *storage);
  if (!value.is_null && !type.is_number()) name = "'" + name + "'";
  return {.type = named(std::move(type), ""),
          .name = std::move(name),
          .value = value,
          .storage = storage};
}

Expr flag_constant(bool flag) { return constant({Kind::boolean}, flag_value(flag)); }
Expr whole_constant(std::int64_t whole, Kind kind) { return constant({kind}, whole_value(whole)); }
Expr text_constant(std::string_view text) { return constant({Kind::text}, text_value(text)); }

Expr column_ref(ColumnId id, Type type, std::string lineage) {
  return {.is = Expr::Is::column,
          .type = named(std::move(type), ""),
          .name = std::move(lineage),
          .column = id};
}

void check_parts(std::size_t count) {
  if (count > kMaxExprSize)
    throw Error(fmt::format("the expression has more than {} parts", kMaxExprSize));
}

Expr applied(std::string name, Type type, Expr::Body body, std::vector<Expr> args, Expr::Is is) {
  Expr call{is, named(std::move(type), ""), std::move(name), std::move(args), body};
  for (const Expr& arg : call.args) {
    call.size += arg.size;
    call.depth = std::max(call.depth, arg.depth + 1);
  }
  check_parts(call.size);
  if (call.depth > kMaxExprDepth) {
    throw Error(
        fmt::format("the expression is nested too deeply; written out, it has more than {} levels",
                    kMaxExprDepth));
  }
  if (!std::ranges::all_of(call.args, &Expr::is_constant)) return call;
  Arena arena;
  return constant(call.type, call(nullptr, arena));
}

Expr all_of(std::vector<Expr> conditions) { return connected<false>("and", std::move(conditions)); }
Expr any_of(std::vector<Expr> conditions) { return connected<true>("or", std::move(conditions)); }

Expr negated(Expr condition) {
  if (condition.calls("not")) return std::move(condition.args.front());
  return applied("not", {Kind::boolean}, [](const Call& x) { return flag_value(x.whole(0) == 0); },
                 {std::move(condition)});
}

Expr is_missing(Expr value) {
  return applied(
      "is_null", {Kind::boolean}, [](const Call& x) { return flag_value(x[0].is_null); },
      {std::move(value)}, Expr::Is::total);
}

Expr is_there(Expr value) { return negated(is_missing(std::move(value))); }

Expr first_case(std::vector<Expr> branches) {
  const Type type = branches.back().type;
  const auto choose = [](const Call& x) {
    std::size_t at = 0;
    while (at + 1 < x.size() && !x.evaluate(at).is_true()) at += 2;
    return x.evaluate(std::min(at + 1, x.size() - 1));
  };
  return applied("case", type, choose, std::move(branches), Expr::Is::lazy);
}

Expr only_if(Expr condition, Expr value) {
  Expr otherwise = constant(value.type, {});
  return first_case({std::move(condition), std::move(value), std::move(otherwise)});
}

Expr first_present(std::vector<Expr> values) {
  const Type type = values.front().type;
  const auto choose = [](const Call& x) {
    Value found;
    for (std::size_t at = 0; at < x.size() && found.is_null; ++at) found = x.evaluate(at);
    return found;
  };
  return applied("coalesce", type, choose, std::move(values), Expr::Is::lazy);
}

Expr record_of(std::vector<Expr> fields) {
  Type type{Kind::record};
  for (const Expr& field : fields)
    type.parts.push_back(named(field.type, fmt::format("f{}", type.parts.size() + 1)));
  if (const auto [parts, depth] = extent_of(type); parts > kMaxRowParts || depth > kMaxRowDepth) {
    throw Error(fmt::format("a row may have at most {} fields in all, at most {} deep",
                            kMaxRowParts, kMaxRowDepth));
  }
  return applied(
      "row", type, [](const Call& x) { return x.give(std::span(x.args, x.size())); },
      std::move(fields), Expr::Is::total);
}

Expr field_of(Expr record, std::size_t index) {
  const Type type = record.type.parts.at(index);
  return applied("." + type.field, type, [](const Call& x) { return x[0].first[x.whole(1)]; },
                 {std::move(record), whole_constant(static_cast<std::int64_t>(index))});
}

std::vector<Expr> conjuncts_of(const Expr& condition) {
  if (condition.is_constant() && condition.value.is_true()) return {};
  if (!condition.calls("and")) return {condition};
  std::vector<Expr> all;
  for (const Expr& arg : condition.args)
    std::ranges::move(conjuncts_of(arg), std::back_inserter(all));
  return all;
}

void add_columns(const Expr& expr, ColumnSet& columns) {
  if (expr.is_column()) columns.insert(expr.column);
  for (const Expr& arg : expr.args) add_columns(arg, columns);
}

bool is_within(const Expr& expr, const ColumnSet& columns) {
  if (expr.is_column()) return columns.contains(expr.column);
  return std::ranges::all_of(expr.args, [&](const Expr& arg) { return is_within(arg, columns); });
}

Expr rewritten(const Expr& expr,
               const std::function<std::optional<Expr>(const Expr&)>& replacement) {
  if (auto replaced = replacement(expr)) return std::move(*replaced);
  Expr copy{expr.is,    expr.type,    expr.name, {},         expr.body, expr.column,
            expr.value, expr.storage, expr.size, expr.depth, expr.place};
  for (const Expr& arg : expr.args) copy.args.push_back(rewritten(arg, replacement));
  return copy;
}

std::string text_of(const Expr& expr) {
  if (expr.is <= Expr::Is::column) return expr.name;
  if (expr.name.starts_with('.')) return text_of(expr.args.front()) + expr.name;
  std::vector<std::string> args;
  for (const Expr& arg : expr.args) args.push_back(text_of(arg));
  if (args.size() == 2 && std::ispunct(static_cast<unsigned char>(expr.name.front())) != 0)
    return fmt::format("({} {} {})", args[0], expr.name, args[1]);
  return fmt::format("{}({})", expr.name, fmt::join(args, ", "));
}

std::string abridged(std::string text, std::size_t most) {
  if (text.size() <= most) return text;
  return fmt::format("{}... #{:016x}", first_characters(text, static_cast<std::int64_t>(most / 2)),
                     stable_hash(text));
}

}  // namespace tine::sql
