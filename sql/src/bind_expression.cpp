// Expressions, apart from calls and subqueries.
#include <fmt/core.h>

#include "binder.hpp"
#include "tine/detail/parse_number.hpp"

namespace tine::sql {
namespace {

/// An operand may be bound or copied once for each item of a list, and again at each level.
constexpr std::size_t kMaxStatementParts = 1'000'000;

Expr literal(const Node& node) {
  const Node& held = node.at(0);
  if (held.name == "isnull") return constant({}, {});
  if (held.name == "boolval") return flag_constant(held.text == "true");
  if (held.name == "sval") return constant({}, text_value(held.text));
  if (held.name == "bsval")
    node.fail("bit strings are not supported; write bytes as '\\x01ff'::bytea");
  if (std::int64_t whole = 0; parse_number(held.text, whole))
    return whole_constant(whole, std::in_range<std::int32_t>(whole) ? Kind::integer : Kind::bigint);
  Arena arena;
  const Decimal number(held.text);
  return constant({.kind = Kind::numeric, .scale = number.scale()}, kept(number, arena));
}

Expr field_named(Expr record, const std::string& name) {
  if (record.type.kind != Kind::record) {
    throw Error(fmt::format(
        "a {} has no fields{}", name_of(record.type),
        record.type.kind == Kind::jsonb ? fmt::format("; write -> '{0}' or ->> '{0}'", name) : ""));
  }
  std::vector<std::string> names;
  for (const Type& field : record.type.parts) names.push_back(field.field);
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw Error(fmt::format("the record has no field \"{}\"{}", name, suggestion(name, names)));
  return field_of(std::move(record), static_cast<std::size_t>(found - names.begin()));
}

/// The nearest scope that has it decides. An empty `table` is any.
const ScopeColumn* find_column(const Scope& innermost, const std::string& table,
                               const std::string& name) {
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    const ScopeColumn* found = nullptr;
    for (const ScopeColumn& column : scope->columns) {
      if (column.name != name || (table.empty() ? column.is_merged : column.table != table))
        continue;
      if (found != nullptr) {
        throw Error(found->table == column.table
                        ? fmt::format("two columns are called \"{}\"", name)
                        : fmt::format("the column \"{0}\" is ambiguous; write {1}.{0} or {2}.{0}",
                                      name, found->table, column.table));
      }
      found = &column;
    }
    if (found != nullptr ||
        (!table.empty() && std::ranges::count(scope->columns, table, &ScopeColumn::table) > 0))
      return found;
  }
  return nullptr;
}

/// The `field` of each column that is in sight and, unless `table` is empty, of that table.
std::vector<std::string> names_in(const Scope& innermost, std::string ScopeColumn::*field,
                                  const std::string& table = "") {
  std::vector<std::string> names;
  for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
    for (const ScopeColumn& column : scope->columns) {
      if (table.empty() || column.table == table) names.push_back(column.*field);
    }
  }
  return names;
}

/// For INTERVAL '5' SECOND, in which the field gives a bare number its unit. Empty otherwise.
std::string_view unit_of_field(const Node& cast) {
  const Node& fields = cast["typeName"]["typmods"];
  std::int64_t count = 0;
  if (cast["typeName"]["names"].last_word() != "interval" || fields.size() != 1 ||
      !parse_number(cast["arg"]["sval"].text, count))
    return {};
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kUnits{
      {{"4", "year"},
       {"2", "month"},
       {"8", "day"},
       {"1024", "hour"},
       {"2048", "minute"},
       {"4096", "second"}}};
  for (const auto& [mask, unit] : kUnits) {
    if (fields.at(0)["ival"].text == mask) return unit;
  }
  return {};
}

}  // namespace

std::string default_name(const Node& expression) {
  const std::string& kind = expression.kind;
  if (kind == "ColumnRef") return expression["fields"].last_word();
  if (kind == "FuncCall") {
    const std::string& function = expression["funcname"].last_word();
    return function == kParameterCall ? expression["args"].at(0)["sval"].text : function;
  }
  if (kind == "A_Indirection" && !expression["indirection"].last_word().empty())
    return expression["indirection"].last_word();
  if (kind == "A_Indirection" || kind == "CollateClause") return default_name(expression["arg"]);
  if (kind == "TypeCast") {
    const std::string inner = default_name(expression["arg"]);
    return inner == "?column?" || inner == "case" ? expression["typeName"]["names"].last_word()
                                                  : inner;
  }
  if (kind == "SubLink" && expression["subLinkType"].text == "EXPR_SUBLINK" &&
      expression["subselect"]["targetList"]) {
    const Node& target = expression["subselect"]["targetList"].at(0);
    return target["name"] ? target["name"].text : default_name(target["val"]);
  }
  if (expression["subLinkType"].text == "EXISTS_SUBLINK") return "exists";
  if (expression["kind"].text == "AEXPR_NULLIF") return "nullif";
  if (kind == "MinMaxExpr") return expression["op"].text == "IS_GREATEST" ? "greatest" : "least";
  return kind == "CaseExpr"       ? "case"
         : kind == "CoalesceExpr" ? "coalesce"
         : kind == "A_ArrayExpr"  ? "array"
         : kind == "RowExpr"      ? "row"
                                  : "?column?";
}

Expr Binder::expression(const Node& node, const Clause& clause) {
  Expr made = placed(node.place, [&] { return untyped_expression(node, clause); });
  made.place = node.place;
  return counted(std::move(made), node);
}

Expr Binder::counted(Expr made, const Node& node) {
  if ((expression_parts_ += made.size) > kMaxStatementParts) {
    node.fail(fmt::format("written out, a statement's expressions may have at most {} parts in all",
                          kMaxStatementParts));
  }
  return made;
}

Expr Binder::untyped_expression(const Node& node, const Clause& clause) {
  const std::string& kind = node.kind;
  if (kind == "A_Const") return literal(node);
  if (kind == "ColumnRef") return column(node, clause.scope);
  if (kind == "A_Expr") return operation(node, clause);
  if (kind == "FuncCall") return call(node, clause);
  if (kind == "TypeCast") return conversion(node, clause);
  if (kind == "CaseExpr") return choice(node, clause);
  if (kind == "SubLink") return subquery(node, clause, false);
  if (kind == "A_Indirection") return indirection(node, clause);
  if (kind == "BooleanTest") return truth_test(node, clause);
  if (kind == "NullTest")
    return typing_.is_null(expression(node["arg"], clause), node["nulltesttype"].text == "IS_NULL");
  if (kind == "MinMaxExpr")
    return typing_.extreme(expressions(node["args"], clause), node["op"].text == "IS_GREATEST");
  if (kind == "A_ArrayExpr" && node["elements"])
    return typing_.array(expressions(node["elements"], clause));
  if (kind == "A_ArrayExpr") node.fail("an empty array needs its type, as in ARRAY[]::text[]");
  if (kind == "CollateClause") {
    if (node["collname"].last_word() != "C") node.fail("the only collation is \"C\"");
    return expression(node["arg"], clause);
  }
  if (kind == "SQLValueFunction") {
    const std::string& which = node["op"].text;
    if (which == "SVFOP_CURRENT_TIMESTAMP") return clock(node, Kind::timestamptz);
    if (which == "SVFOP_CURRENT_DATE" || which == "SVFOP_LOCALTIMESTAMP")
      return clock(node, which.ends_with("DATE") ? Kind::date : Kind::timestamp);
    node.fail("this word is reserved; to name a column with it, put it in double quotes");
  }
  if (kind != "BoolExpr" && kind != "CoalesceExpr" && kind != "RowExpr")
    node.fail("this kind of expression is not supported");
  std::vector<Expr> args = expressions(node["args"], clause);
  if (kind == "CoalesceExpr") {
    typing_.unify(args, "coalesce");
    return first_present(std::move(args));
  }
  const std::string word = node["boolop"].text.substr(0, node["boolop"].text.find('_'));
  for (Expr& arg : args)
    arg = placed(arg.place, [&] {
      return word.empty() ? typing_.settled(arg) : typing_.condition(arg, word);
    });
  if (word == "NOT") return negated(std::move(args.front()));
  return (word == "AND" ? all_of : word == "OR" ? any_of : record_of)(std::move(args));
}

std::vector<Expr> Binder::expressions(const Node& list, const Clause& clause) {
  std::vector<Expr> all;
  for (const Node& node : list) {
    if (node.kind == "NamedArgExpr") node.fail("named arguments are not supported");
    all.push_back(expression(node, clause));
  }
  return all;
}

Expr Binder::filter(const Node& node, const Clause& clause) {
  return placed(node.place, [&] {
    if (node.kind != "BoolExpr" || node["boolop"].text == "NOT_EXPR")
      return typing_.condition(
          node.kind == "SubLink" ? subquery(node, clause, true) : expression(node, clause),
          clause.name);
    std::vector<Expr> parts;
    for (const Node& part : node["args"]) parts.push_back(filter(part, clause));
    Expr whole = (node["boolop"].text == "AND_EXPR" ? all_of : any_of)(std::move(parts));
    whole.place = node.place;
    return whole;
  });
}

Expr Binder::constant_of(const Node& node, const Type& type, std::string_view clause) {
  const Scope nothing;
  Expr value = placed(node.place, [&] {
    return typing_.promoted(expression(node, {nothing, clause}), type);
  });
  value.place = node.place;
  return value;
}

Expr Binder::column(const Node& reference, const Scope& scope) {
  const Node& words = reference["fields"];
  if (words.children.back().kind == "A_Star")
    reference.fail("* is allowed only by itself in the select list");
  const std::string& first = words.at(0).text;
  const std::vector<std::string> tables = names_in(scope, &ScopeColumn::table);
  const bool has_table = words.size() > 1 && std::ranges::count(tables, first) > 0;
  const std::string table = has_table ? first : "";
  const std::string& name = words.at(has_table ? 1 : 0).text;
  const ScopeColumn* const found = find_column(scope, table, name);
  if (found == nullptr && words.size() > 1 && !has_table)
    throw Error(fmt::format("FROM has no table \"{}\"{}", first, suggestion(first, tables)));
  if (found == nullptr) {
    const std::vector<std::string> known = names_in(scope, &ScopeColumn::name, table);
    const bool is_bound = name == "window_start" || name == "window_end";
    throw Error(
        fmt::format("there is no column \"{}\"{}{}", name, has_table ? " in " + table : "",
                    is_bound ? "; TUMBLE, HOP and SESSION give it" : suggestion(name, known)));
  }
  Expr value = found->value;
  value.place = reference.place;
  for (std::size_t at = has_table ? 2 : 1; at < words.size(); ++at)
    value = field_named(std::move(value), words.at(at).text);
  return value;
}

Expr Binder::indirection(const Node& node, const Clause& clause) {
  Expr value = expression(node["arg"], clause);
  for (const Node& step : node["indirection"]) {
    const auto index = [&](const char* field, std::int64_t otherwise) {
      return step[field] ? expression(step[field], clause) : whole_constant(otherwise);
    };
    if (step.kind == "String") {
      value = field_named(std::move(value), step.text);
    } else if (step.kind != "A_Indices") {
      node.fail(".* is allowed only by itself in the select list");
    } else if (value.type.kind == Kind::jsonb && !step["is_slice"]) {
      value = typing_.call("jsonb_extract_path",
                           {std::move(value), typing_.cast(index("uidx", 0), {Kind::text})});
    } else if (value.type.kind != Kind::array) {
      node.fail("only an array or a jsonb has subscripts, not " + name_of(value.type));
    } else if (step["is_slice"] && node["indirection"].size() > 1) {
      node.fail("put a slice in parentheses before you take a part of it");
    } else {
      std::vector<Expr> args{value};
      if (step["is_slice"]) args.push_back(typing_.promoted(index("lidx", 1), {Kind::bigint}));
      args.push_back(typing_.promoted(index("uidx", std::numeric_limits<std::int32_t>::max()),
                                      {Kind::bigint}));
      value = typing_.call(step["is_slice"] ? "tine.slice" : "tine.element", std::move(args));
    }
  }
  return value;
}

Expr Binder::conversion(const Node& node, const Clause& clause) {
  const Node& arg = node["arg"];
  if (const std::string_view unit = unit_of_field(node); !unit.empty())
    return typing_.cast(text_constant(fmt::format("{} {}", arg["sval"].text, unit)),
                        {Kind::interval});
  const Type type = declared_.type_of(node["typeName"]);
  // The parts of a constructor take their types from the cast.
  const bool is_array = arg.kind == "A_ArrayExpr" && type.kind == Kind::array;
  if (!is_array && (arg.kind != "RowExpr" || arg["args"].size() != type.parts.size() ||
                    type.kind != Kind::record))
    return placed(arg.place, [&] { return typing_.cast(expression(arg, clause), type); });
  std::vector<Expr> parts = expressions(arg[is_array ? "elements" : "args"], clause);
  if (parts.empty()) return constant(type, items_value(nullptr, 0));
  for (std::size_t at = 0; at < parts.size(); ++at)
    parts[at] = typing_.cast(parts[at], part_of(type, at));
  return typing_.cast(is_array ? typing_.array(std::move(parts)) : record_of(std::move(parts)),
                      type);
}

Expr Binder::comparison(std::string_view sign, const Node& left, const Node& right,
                        const Clause& clause) {
  if (left.kind != "RowExpr" || right.kind != "RowExpr" || !is_comparison(sign))
    return typing_.call(sign, {expression(left, clause), expression(right, clause)});
  const std::vector<Expr> lefts = expressions(left["args"], clause);
  const std::vector<Expr> rights = expressions(right["args"], clause);
  if (lefts.size() != rights.size() || lefts.empty())
    right.fail("rows that are compared must be as long");
  Expr whole = typing_.call(sign, {lefts.back(), rights.back()});
  for (std::size_t at = lefts.size() - 1; at-- > 0;) {
    const auto by = [&](std::string_view own) {
      return typing_.call(own, {lefts[at], rights[at]});
    };
    whole = sign == "="    ? all_of({by("="), whole})
            : sign == "<>" ? any_of({by("<>"), whole})
                           : first_case({by("="), whole, by(sign)});
  }
  return whole;
}

Expr Binder::operation(const Node& node, const Clause& clause) {
  const std::string kind = node["kind"].text.substr(std::string_view("AEXPR_").size());
  const std::string& sign = node["name"].last_word();
  const Node& right = node["rexpr"];
  if (!node["lexpr"]) return typing_.call(sign, {expression(right, clause)});
  if (kind == "OP" || kind == "LIKE" || kind == "ILIKE")
    return comparison(sign, node["lexpr"], right, clause);
  if (kind == "SIMILAR")
    node.fail("SIMILAR TO is not supported; write LIKE, or ~ and a regular expression");
  if (kind == "IN" && node["lexpr"].kind == "RowExpr") {
    std::vector<Expr> matches;
    for (const Node& item : right) matches.push_back(comparison("=", node["lexpr"], item, clause));
    return sign == "=" ? any_of(std::move(matches)) : negated(any_of(std::move(matches)));
  }
  const Expr left = expression(node["lexpr"], clause);
  if (kind == "IN") {
    const Expr is_in = typing_.is_among(left, expressions(right, clause));
    return sign == "=" ? is_in : negated(is_in);
  }
  if (kind.find("BETWEEN") != std::string::npos) {
    const std::vector<Expr> bounds = expressions(right, clause);
    const auto between = [&](std::size_t low) {
      return all_of(
          {typing_.call(">=", {left, bounds[low]}), typing_.call("<=", {left, bounds[1 - low]})});
    };
    const Expr is_between = kind.ends_with("SYM") ? any_of({between(0), between(1)}) : between(0);
    return kind.starts_with("NOT") ? negated(is_between) : is_between;
  }
  const Expr other = expression(right, clause);
  if (kind == "OP_ANY" || kind == "OP_ALL")
    return typing_.quantified(sign, left, other, kind == "OP_ALL");
  if (kind == "DISTINCT") return typing_.is_distinct(left, other);
  if (kind == "NOT_DISTINCT") return negated(typing_.is_distinct(left, other));
  if (kind != "NULLIF") node.fail("this operator is not supported");
  const Expr is_same = typing_.call("=", {left, other});
  const Expr value = is_same.is_constant() ? typing_.settled(left) : is_same.args.front();
  return first_case({is_same, constant(value.type, {}), value});
}

Expr Binder::choice(const Node& node, const Clause& clause) {
  std::optional<Expr> subject;
  if (node["arg"]) subject = typing_.settled(expression(node["arg"], clause));
  std::vector<Expr> conditions;
  std::vector<Expr> results;
  for (const Node& when : node["args"]) {
    const Node& test = when["expr"];
    conditions.push_back(placed(test.place, [&] {
      // Not `?:`, in which GCC's ASan misjudges a list that an exception leaves half made.
      if (!subject) return typing_.condition(expression(test, clause), "WHEN");
      return typing_.call("=", {counted(*subject, test), expression(test, clause)});
    }));
    results.push_back(expression(when["result"], clause));
  }
  results.push_back(node["defresult"] ? expression(node["defresult"], clause) : constant({}, {}));
  typing_.unify(results, "CASE");
  std::vector<Expr> branches;
  for (std::size_t at = 0; at < results.size(); ++at) {
    if (at < conditions.size()) branches.push_back(std::move(conditions[at]));
    branches.push_back(std::move(results[at]));
  }
  return first_case(std::move(branches));
}

Expr Binder::truth_test(const Node& node, const Clause& clause) {
  const std::string& test = node["booltesttype"].text;
  const Expr value = typing_.condition(expression(node["arg"], clause), "IS");
  const Expr differs =
      typing_.is_distinct(value, test.ends_with("UNKNOWN") ? constant({Kind::boolean}, {})
                                                           : flag_constant(test.ends_with("TRUE")));
  return test.starts_with("IS_NOT") ? differs : negated(differs);
}

Expr Binder::clock(const Node& node, Kind kind) {
  if (!declared_.now) {
    node.fail(
        "a job's results cannot depend on when it runs; use a time of the rows, such as the "
        "timestamp of their METADATA");
  }
  return typing_.cast(
      constant({Kind::timestamptz}, whole_value(declared_.now->time_since_epoch().count())),
      {kind});
}

Expr bind_expression(Declarations& declared, const Node& expression,
                     std::span<const NamedColumn> row, std::string_view clause) {
  Scope scope;
  for (const auto& [name, id] : row) scope.columns.push_back({"", name, declared.columns.ref(id)});
  return Binder(declared).expression(expression, {scope, clause});
}

}  // namespace tine::sql
