#include "query_maker.hpp"

#include <fmt/format.h>

namespace tine::test {
namespace {

MadeColumns of_type(MadeColumns columns, Of type) {
  std::erase_if(columns, [&](const MadeColumn& column) { return column.type != type; });
  return columns;
}

MadeColumns together(MadeColumns left, const MadeColumns& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// The names of `values` are expressions.
MadeQuery selecting(const MadeColumns& values, const std::string& rest, bool is_distinct = false) {
  MadeQuery query;
  Lines list;
  for (const auto& [value, type] : values) {
    query.columns.push_back({fmt::format("c{}", list.size() + 1), type});
    list.push_back(value + " AS " + query.columns.back().name);
  }
  query.text = fmt::format("SELECT {}{} FROM {}", is_distinct ? "DISTINCT " : "",
                           fmt::join(list, ", "), rest);
  return query;
}

}  // namespace

MadeQuery QueryMaker::query(int depth) {
  const int form = dice_.below(10);
  if (form < 3) return grouping(depth);
  if (form < 5) return ranking(depth);
  if (form < 6) return set_operation(depth);
  if (form < 9 || depth == 0) return projection(depth, any_types());
  MadeQuery common = query(depth - 1);
  const std::string name = fmt::format("w{}", ++aliases_);
  tables_.push_back({name, common.columns});
  MadeQuery main = grouping(0);
  tables_.pop_back();
  main.text = fmt::format("WITH {} AS ({}) {}", name, common.text, main.text);
  return main;
}

std::vector<Of> QueryMaker::any_types() {
  std::vector<Of> types{Of::whole};
  for (int more = dice_.below(3); more > 0; --more) types.push_back(any_type());
  return types;
}

MadeQuery QueryMaker::source(int depth) {
  MadeQuery made = dice_.one_in(4) ? tables_.back() : dice_.pick(tables_);
  if (depth > 0 && dice_.one_in(2)) {
    made = query(depth - 1);
    made.text = "(" + made.text + ")";
  }
  const std::string alias = fmt::format("t{}", ++aliases_);
  made.text += " AS " + alias;
  for (MadeColumn& column : made.columns) column.name = alias + "." + column.name;
  return made;
}

MadeQuery QueryMaker::joined(int depth) {
  const MadeQuery left = depth > 1 && dice_.one_in(5) ? joined(depth - 1) : source(depth);
  const MadeQuery right = source(depth);
  const MadeColumns both = together(left.columns, right.columns);
  const std::string kind = dice_.word({"", "", "LEFT", "LEFT", "RIGHT", "FULL"});
  std::string on = equality(left.columns, right.columns);
  if (dice_.one_in(5)) on += " AND " + equality(left.columns, right.columns);
  if (dice_.one_in(3)) on += " AND " + condition(both, 1);
  return {fmt::format("{} {} JOIN {} ON {}", left.text, kind, right.text, on), both};
}

MadeQuery QueryMaker::from(int depth) {
  MadeQuery made = dice_.one_in(3) ? joined(depth) : source(depth);
  if (!dice_.one_in(12)) return made;
  const std::string alias = fmt::format("u{}", ++aliases_);
  made.text += fmt::format(", unnest(ARRAY[{}, {}]) AS {}", value(Of::whole, made.columns, 1),
                           value(Of::whole, made.columns, 0), alias);
  made.columns.push_back({alias, Of::whole});
  return made;
}

MadeQuery QueryMaker::projection(int depth, const std::vector<Of>& types) {
  const MadeQuery rows = from(depth);
  MadeColumns values;
  for (const Of type : types) {
    values.push_back({value(type, rows.columns, dice_.below(3)), type});
    if (type == Of::flag && dice_.one_in(3)) values.back().name = subquery_test(rows.columns, 0);
    if (type != Of::whole || !dice_.one_in(12)) continue;
    const MadeQuery inner = source(0);
    const std::string argument = value(Of::whole, inner.columns, 0);
    values.back().name =
        fmt::format("(SELECT {}({} + 0 * {}) FROM {}{})", dice_.word({"count", "min", "max"}),
                    argument, of_type(inner.columns, Of::whole).front().name, inner.text,
                    dice_.one_in(4) ? "" : " WHERE " + equality(inner.columns, rows.columns));
  }
  return selecting(values, rows.text + where(rows.columns, depth), dice_.one_in(5));
}

MadeQuery QueryMaker::grouping(int depth) {
  const MadeQuery rows = from(depth);
  MadeColumns values;
  Lines positions;
  for (int keys = dice_.below(3); keys > 0; --keys) {
    const Of type = any_type();
    values.push_back({value(type, rows.columns, dice_.below(2)), type});
    positions.push_back(std::to_string(values.size()));
  }
  values.push_back(
      {dice_.one_in(2) ? "count(*)" : fmt::format("count({})", dice_.pick(rows.columns).name),
       Of::whole});
  for (int more = dice_.below(4); more > 0; --more) values.push_back(aggregate(rows.columns));
  std::string rest = rows.text + where(rows.columns, depth);
  if (!positions.empty()) rest += fmt::format(" GROUP BY {}", fmt::join(positions, ", "));
  if (dice_.one_in(4))
    rest += " HAVING " + condition({aggregate(rows.columns), {"count(*)", Of::whole}}, 1);
  return selecting(values, rest);
}

MadeColumn QueryMaker::aggregate(const MadeColumns& scope) {
  const MadeColumn column = dice_.pick(scope);
  const std::string& of = column.name;
  const std::string distinct = dice_.one_in(4) ? "DISTINCT " : "";
  const std::string filter =
      dice_.one_in(5) ? fmt::format(" FILTER (WHERE {})", condition(scope, 1)) : "";
  const auto call = [&](const std::string& function) {
    return fmt::format("{}({}{}){}", function, distinct, of, filter);
  };
  const int form = dice_.below(6);
  if (form == 0) return {call("count"), Of::whole};
  if (column.type == Of::flag) return {call(dice_.word({"bool_and", "bool_or"})), Of::flag};
  if (form < 3) return {call(dice_.word({"min", "max"})), column.type};
  if (column.type == Of::text)
    return {
        fmt::format("left(string_agg({}{}, ',' ORDER BY {} DESC){}, 20)", distinct, of, of, filter),
        Of::text};
  if (form == 3) return {fmt::format("round({}, 2)", call("avg")), Of::decimal};
  return {call("sum") + (column.type == Of::whole ? "::bigint" : ""), column.type};
}

std::string QueryMaker::total_order(MadeColumns columns) {
  std::rotate(columns.begin(), columns.begin() + dice_.below(columns.size()), columns.end());
  Lines terms;
  for (const MadeColumn& column : columns)
    terms.push_back(column.name +
                    dice_.word({"", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"}));
  return fmt::to_string(fmt::join(terms, ", "));
}

MadeQuery QueryMaker::ranking(int depth) {
  const MadeQuery rows = source(depth);
  const std::string order = total_order(rows.columns);
  const std::string key = dice_.pick(rows.columns).name;
  const int form = dice_.below(5);
  if (form == 0) {
    return selecting(rows.columns, fmt::format("{} ORDER BY {} LIMIT {} OFFSET {}", rows.text,
                                               order, dice_.below(5), dice_.below(4) / 2));
  }
  MadeColumns values = rows.columns;
  values.push_back({fmt::format("row_number() OVER ({} ORDER BY {})",
                                form == 1 ? "" : "PARTITION BY " + key, order),
                    Of::whole});
  MadeQuery numbered = selecting(values, rows.text + where(rows.columns, 0));
  const std::string number = numbered.columns.back().name;
  if (dice_.one_in(2)) numbered.columns.pop_back();
  // Every relation keeps a whole number to be joined by.
  while (numbered.columns.size() > 4)
    numbered.columns.erase(numbered.columns.begin() +
                           (numbered.columns[0].type == Of::whole ? 1 : 0));
  const std::string sign = dice_.word({"<=", "<=", "=", "<"});
  return selecting(numbered.columns, fmt::format("({}) AS t{} WHERE {} {} {}", numbered.text,
                                                 ++aliases_, number, sign, 1 + dice_.below(3)));
}

MadeQuery QueryMaker::set_operation(int depth) {
  const std::vector<Of> types = any_types();
  const MadeQuery left = projection(std::max(depth - 1, 0), types);
  const MadeQuery right = projection(std::max(depth - 1, 0), types);
  return {fmt::format("{} {} {}", left.text,
                      dice_.word({"UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"}),
                      right.text),
          left.columns};
}

std::string QueryMaker::where(const MadeColumns& scope, int depth) {
  if (dice_.one_in(2)) return "";
  if (!dice_.one_in(3)) return " WHERE " + condition(scope, 2);
  const std::string test = subquery_test(scope, std::max(depth - 1, 0));
  if (!dice_.one_in(3)) return " WHERE " + test;
  const std::string word = dice_.word({"AND", "OR"});
  return fmt::format(" WHERE {} {} {}", test, word, condition(scope, 1));
}

std::string QueryMaker::subquery_test(const MadeColumns& scope, int depth) {
  const MadeQuery inner = source(depth);
  const std::string negation = dice_.word({"", "NOT "});
  const std::string tie = equality(inner.columns, scope);
  const std::string own = value(Of::whole, scope, 0);
  const std::string given = value(Of::whole, inner.columns, 0);
  const int form = dice_.below(6);
  if (form == 0)
    return fmt::format("{}EXISTS (SELECT 1 FROM {} WHERE {})", negation, inner.text, tie);
  if (form == 1) {
    return fmt::format("{}EXISTS (SELECT 1 FROM {} WHERE {} AND {})", negation, inner.text, tie,
                       condition(together(scope, inner.columns), 1));
  }
  const std::string rest = form == 2 ? tie : condition(inner.columns, 1);
  const std::string sign =
      form == 3 ? dice_.word({"< ANY", ">= ALL", "<> ANY", "= ALL"}) : negation + "IN";
  return fmt::format("({} {} (SELECT {} FROM {} WHERE {}))", own, sign, given, inner.text, rest);
}

std::string QueryMaker::equality(const MadeColumns& left, const MadeColumns& right) {
  MadeColumn one = dice_.pick(left);
  if (one.type == Of::flag || of_type(right, one.type).empty())
    one = dice_.pick(of_type(left, Of::whole));
  return one.name + " = " + dice_.pick(of_type(right, one.type)).name;
}

std::string QueryMaker::condition(const MadeColumns& scope, int depth) {
  const int form = dice_.below(depth > 0 ? 10 : 7);
  if (form == 9) return fmt::format("(NOT {})", condition(scope, depth - 1));
  if (form >= 7) {
    const std::string left = condition(scope, depth - 1);
    return fmt::format("({} {} {})", left, form == 7 ? "AND" : "OR", condition(scope, depth - 1));
  }
  const auto [name, type] = dice_.pick(scope);
  const std::string first = value(type, scope, depth / 2);
  const std::string second = value(type, scope, 0);
  if (form == 0) return fmt::format("({} IS {}NULL)", name, dice_.word({"", "NOT ", "NOT "}));
  if (form == 1)
    return fmt::format("({} {}IN ({}, {}))", name, dice_.word({"", "NOT "}), first, second);
  if (form == 2)
    return fmt::format("({} {}BETWEEN {} AND {})", name, dice_.word({"", "NOT "}), first, second);
  if (form == 3 && type == Of::text)
    return fmt::format("({} {})", name,
                       dice_.word({"LIKE 'a%'", "NOT LIKE '_'", "~ '[bé]$'", "ILIKE '%B%'"}));
  return fmt::format(
      "({} {} {})", name,
      dice_.word({"=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"}),
      first);
}

std::string QueryMaker::value(Of type, const MadeColumns& scope, int depth) {
  const MadeColumns fitting = of_type(scope, type);
  if (depth == 0) {
    if (!fitting.empty() && !dice_.one_in(5)) return dice_.pick(fitting).name;
    if (type == Of::whole) return fmt::format("{}::bigint", dice_.below(5));
    if (type == Of::decimal) return dice_.word({"1.50", "0.00", "(-2.25)"}) + "::numeric(20, 2)";
    return type == Of::text ? dice_.word({"'a'", "'b'", "''"}) + "::text"
                            : dice_.word({"(1 = 1)", "(1 = 2)"});
  }
  if (type == Of::flag) return condition(scope, depth - 1);
  const std::string left = value(type, scope, depth - 1);
  const std::string right = value(type, scope, depth - 1);
  const int form = dice_.below(7);
  if (form == 0)
    return fmt::format("CASE WHEN {} THEN {} ELSE {} END", condition(scope, 0), left, right);
  if (form < 3)
    return fmt::format("{}({}, {})", dice_.word({"coalesce", "nullif", "greatest", "least"}), left,
                       right);
  if (type == Of::text) {
    if (form == 3)
      return fmt::format("{}::text", value(dice_.pick<Of>({Of::whole, Of::decimal}), scope, 0));
    return form == 4 ? fmt::format("left({} || {}, 6)", left, right)
                     : fmt::format("substr({}, 2)", left);
  }
  if (form == 3) return fmt::format("({} {} {})", left, dice_.word({"+", "-"}), right);
  if (type == Of::decimal)
    return fmt::format("round({} {} nullif({}, 0), 2)", left, dice_.word({"/", "%"}), right);
  if (form == 4) return fmt::format("length({})::bigint", value(Of::text, scope, 0));
  return fmt::format("({} {} nullif({}, 0))", left, dice_.word({"/", "%"}), right);
}

}  // namespace tine::test
