// What a FROM clause reads, and how its parts are joined.
#include <fmt/format.h>

#include "binder.hpp"
#include "calendar.hpp"
#include "tine/sql/input.hpp"

namespace tine::sql {
namespace {

constexpr std::int64_t kMaxWindowsOfRow = 10'000;

/// Absent unless the item calls a function.
const Node& call_in(const Node& item) {
  if (item.kind != "RangeFunction") return item["functions"];
  item.allow_only({"lateral", "ordinality", "functions", "alias"});
  const Node& call = item["functions"].at(0).at(0);
  if (call.kind != "FuncCall") item.fail("expected a function that gives rows, such as unnest");
  call.allow_only({"funcname", "args", "funcformat"});
  return call;
}

/// Whether its first argument is a table.
bool reads_table(const Node& call) {
  const std::string& name = call["funcname"].last_word();
  return name == "tumble" || name == "hop" || name == "session" || name == "inserts";
}

Source aliased(Source source, const Node& alias) {
  const Node& names = alias["colnames"];
  if (names.size() > source.columns.size())
    alias.fail(
        fmt::format("there are {} names for {} columns", names.size(), source.columns.size()));
  if (alias)
    std::erase_if(source.columns, [](const ScopeColumn& column) { return column.is_merged; });
  for (std::size_t at = 0; alias && at < source.columns.size(); ++at) {
    source.columns[at].table = alias["aliasname"].text;
    if (at < names.size()) source.columns[at].name = names.at(at).text;
  }
  return source;
}

Source single_row(const Place& place) { return {relation(Constants{{}, {{}}}, {}, place)}; }

void add_columns_of(Source& left, const std::vector<ScopeColumn>& right, const Node& at) {
  for (const ScopeColumn& column : right) {
    if (!column.table.empty() &&
        std::ranges::count(left.columns, column.table, &ScopeColumn::table) > 0)
      at.fail(fmt::format("FROM has \"{}\" twice; give one an alias", column.table));
  }
  left.columns.insert(left.columns.end(), right.begin(), right.end());
}

Duration duration_of(const Expr& written) {
  const Interval& span = *written.value.interval;
  constexpr Int128 kLongest = Int128{kMicrosInDay} * 365'000;
  if (span.months != 0 || span.micros % 1000 != 0 || span.length() > kLongest ||
      span.length() < -kLongest)
    fail_at(written.place,
            "this must be whole milliseconds, with no months, and under 1,000 years");
  return Duration(static_cast<std::int64_t>(span.length() / 1000));
}

/// The arguments of TUMBLE, HOP or SESSION after the time.
struct WindowArguments {
  Duration length(std::size_t at) const {
    const Duration span = duration_of(spans[at]);
    if (span <= Duration(0)) fail_at(spans[at].place, "this must be above zero");
    return span;
  }

  TimeWindows even(std::size_t size_at) const {
    const Duration slide = length(0);
    const Duration size = length(size_at);
    if (size < slide)
      fail_at(spans[0].place, "HOP takes the slide and then the size, which is at least as long");
    if (size / slide > kMaxWindowsOfRow)
      fail_at(spans[0].place, fmt::format("a row may be in at most {} windows", kMaxWindowsOfRow));
    const bool has_days =
        spans[0].value.interval->days != 0 || spans[size_at].value.interval->days != 0;
    if (has_days && zone != "UTC") {
      fail_at(spans[0].place,
              "in a time zone, days vary in length, so only TUMBLE can have them: 1 day, 1 week or "
              "1 month. For a fixed length, write hours");
    }
    // Starts are multiples of the slide, and the engine goes by ends.
    const Duration offset = spans.size() > size_at + 1 ? duration_of(spans.back()) : Duration(0);
    return sliding(size, slide, {.offset = (size + offset) % slide});
  }

  decltype(Windows::shape) tumbling() const {
    const auto [months, days, micros] = *spans[0].value.interval;
    const bool is_calendar = micros == 0 && (months == 0 ? days == 7 || (days == 1 && zone != "UTC")
                                                         : months == 1 && days == 0);
    if (!is_calendar) return even(0);
    const WindowOptions options{.offset = spans.size() > 1 ? duration_of(spans[1]) : Duration(0)};
    return (months == 1 ? monthly : days == 7 ? weekly : daily)(zone_named(zone), options);
  }

  std::vector<Expr> spans;
  std::string zone;
};

}  // namespace

bool is_wall_clock(const Node& expression) {
  if (expression.kind == "SQLValueFunction")
    return expression["op"].text == "SVFOP_CURRENT_TIMESTAMP";
  return expression.kind == "FuncCall" && expression["funcname"].last_word() == "now" &&
         !expression["args"];
}

Source Binder::from_clause(const Node& select, const Scope* outer) {
  const Node& items = select["fromClause"];
  if (!items) return single_row(select.place);
  Source all = from_item(items.at(0), outer);
  for (std::size_t at = 1; at < items.size(); ++at)
    all = joined(std::move(all), items.at(at), {}, outer);
  return all;
}

Source Binder::from_item(const Node& item, const Scope* outer) {
  if (item.kind == "RangeVar") {
    item.allow_only({"relname", "inh", "relpersistence", "alias"});
    return aliased(named_source(item["relname"].text, item), item["alias"]);
  }
  if (item.kind == "RangeSubselect") {
    Query inner = query(item["subquery"], nullptr);
    return aliased(query_source(inner, {}), item["alias"]);
  }
  if (item.kind == "JoinExpr")
    return aliased(joined(from_item(item["larg"], outer), item["rarg"], item, outer),
                   item["alias"]);
  if (const Node& call = call_in(item)) {
    if (!reads_table(call)) return function_source(single_row(item.place), item, outer, false);
    item.allow_only({"functions", "alias"});
    return aliased(window_source(call), item["alias"]);
  }
  item.fail(item.kind == "RangeTableSample" && item["method"].last_word() == kAsOfCall
                ? "FOR SYSTEM_TIME AS OF belongs on the right side of a JOIN"
                : "this kind of table is not supported");
}

Source Binder::named_source(const std::string& name, const Node& at, bool is_of_inserts) {
  const auto view_source = [&](const Node& select, const Node& names,
                               std::shared_ptr<const CommonTable> visible) {
    if (is_of_inserts) at.fail("INSERTS needs a source in the format 'debezium'");
    std::swap(common_tables_, visible);
    Query inner = query(select, nullptr);
    std::swap(common_tables_, visible);
    Source source = query_source(inner, names);
    for (ScopeColumn& column : source.columns) column.table = name;
    return source;
  };
  std::vector<std::string> known = declared_.names();
  for (auto table = common_tables_; table; table = table->before) {
    known.push_back(table->node["ctename"].text);
    if (known.back() == name)
      return view_source(table->node["ctequery"], table->node["aliascolnames"], table->before);
  }
  if (const auto view = declared_.views.find(name); view != declared_.views.end())
    return view_source(*view->second.first, *view->second.second, nullptr);
  const auto input = declared_.inputs.find(name);
  if (input == declared_.inputs.end()) {
    const std::string near = suggestion(name, known);
    at.fail(fmt::format(
        "there is no {} \"{}\"{}", declared_.now ? "state" : "source or view", name,
        !near.empty() || known.empty()
            ? near
            : fmt::format("; there are: {:.300}", fmt::to_string(fmt::join(known, ", ")))));
  }
  const int count = ++scans_[name];
  Scan scan{input->second, {}, is_of_inserts};
  Source source;
  for (const auto& [column, id] : input->second->columns) {
    const Type type = columns_.type(id);
    std::string lineage =
        fmt::format("{}{}.{}", name, count > 1 ? fmt::format("#{}", count) : "", column);
    if (input->second->formulas.contains(id)) lineage += " = " + input->second->formulas.at(id);
    scan.columns.push_back(columns_.add(type, lineage));
    source.columns.push_back({name, column, columns_.ref(scan.columns.back())});
  }
  source.rows = relation(std::move(scan), {}, at.place);
  return source;
}

Source Binder::query_source(Query& query, const Node& names) {
  const Result result = finished(query, names);
  Source source{result.rows};
  for (const auto& [name, id] : result.columns)
    source.columns.push_back({"", name, columns_.ref(id)});
  return source;
}

Source Binder::window_source(const Node& call) {
  const std::string& function = call["funcname"].last_word();
  const Node& args = call["args"];
  const auto require = [&](bool holds) {
    if (holds) return;
    call.fail(function == "tumble"
                  ? "write TUMBLE(table, time, size), and then any offset and time zone"
              : function == "hop"     ? "write HOP(table, time, slide, size), and then any offset"
              : function == "session" ? "write SESSION(table, time, gap)"
                                      : "write INSERTS(source)");
  };
  require(args.size() > 0);
  const Node& table = args.at(0);
  Source source;
  if (table.kind == "SubLink" && table["subLinkType"].text == "EXPR_SUBLINK" &&
      function != "inserts") {
    Query inner = query(table["subselect"], nullptr);
    source = query_source(inner, {});
  } else if (table.kind == "FuncCall" && table["funcname"].last_word() == "inserts" &&
             function != "inserts") {
    source = window_source(table);
  } else {
    require(table.kind == "ColumnRef" && table["fields"].size() == 1);
    source = named_source(table["fields"].last_word(), table, function == "inserts");
  }
  if (function == "inserts") {
    require(args.size() == 1);
    return source;
  }

  require(args.size() > 2);
  Windows windows;
  Type bound{Kind::timestamptz};
  if (!is_wall_clock(args.at(1))) {
    const Scope scope{source.columns};
    const Expr time = expression(args.at(1), {scope, "a window's time"});
    if (!time.is_column() ||
        (time.type.kind != Kind::timestamptz && time.type.kind != Kind::timestamp))
      args.at(1).fail("a window goes by a column of type timestamptz or timestamp, or by now()");
    windows.time = time.column;
    bound = time.type;
  }
  WindowArguments given{{}, bound.kind == Kind::timestamp ? "UTC" : typing_.zone};
  for (std::size_t at = 2; at < args.size(); ++at) {
    const Scope nothing;
    const Expr value = expression(args.at(at), {nothing, "a window's size"});
    const bool is_zone = at > 2 && at + 1 == args.size() && function == "tumble" &&
                         (value.type.kind == Kind::unknown || value.type.kind == Kind::text);
    require(!value.value.is_null);
    if (!is_zone) {
      given.spans.push_back(constant_of(args.at(at), {Kind::interval}, "a window's size"));
      continue;
    }
    if (bound.kind == Kind::timestamp)
      args.at(at).fail("a timestamp is local already; only a timestamptz has days in a zone");
    given.zone = placed(args.at(at).place, [&] { return checked_zone(value.value.text()); });
  }
  const std::size_t spans = given.spans.size();
  require(function == "session" ? spans == 1
          : function == "hop"   ? spans == 2 || spans == 3
                                : spans <= 2);
  if (function == "session") {
    windows.shape = session(given.length(0));
  } else if (function == "hop") {
    windows.shape = given.even(1);
  } else {
    windows.shape = given.tumbling();
  }
  std::string lineage =
      fmt::format("{}({}", function, windows.time ? columns_.lineage(*windows.time) : "now()");
  for (const Expr& span : given.spans) lineage += ", " + text_of(span);
  if (std::holds_alternative<CalendarWindows>(windows.shape)) lineage += ", " + given.zone;
  const std::string table_name = source.columns.empty() ? "" : source.columns.front().table;
  for (const auto& [name, id] :
       {std::pair("window_start", &windows.start), std::pair("window_end", &windows.end)}) {
    // Windows of windows have only their own bounds.
    std::erase_if(source.columns,
                  [name = name](const ScopeColumn& column) { return column.name == name; });
    *id = columns_.add(bound, fmt::format("{}).{}", lineage, name));
    source.columns.push_back({table_name, name, columns_.ref(*id)});
  }
  source.rows = relation(std::move(windows), {source.rows}, call.place);
  return source;
}

Source Binder::function_source(Source left, const Node& item, const Scope* outer,
                               bool keeps_empty) {
  const Node& node = call_in(item);
  const std::string& function = node["funcname"].last_word();
  if (!gives_rows(function)) {
    node.fail(fmt::format("{} is no function that gives rows{}", function,
                          suggestion(function, {"tumble", "hop", "session", "inserts", "unnest",
                                                "generate_series", "string_to_table"})));
  }
  const Scope scope{left.columns, outer};
  const std::vector<Expr> args = expressions(node["args"], {scope, "a function in FROM"});
  Expand expand{
      placed(node.place, [&] { return typing_.call(function, args); }), 0, {}, keeps_empty};
  expand.array.place = node.place;
  const Type element = expand.array.type.element();
  expand.element = columns_.add(element, fmt::format("each({})", text_of(expand.array)));
  const std::string table = item["alias"] ? item["alias"]["aliasname"].text : function;
  Source own;
  std::vector<Expr> values{columns_.ref(expand.element)};
  own.columns.push_back(
      {table, function.find("array_elements") != std::string::npos ? "value" : table});
  if (element.kind == Kind::record) {
    values.clear();
    own.columns.clear();
    for (const Type& field : element.parts) {
      values.push_back(field_of(columns_.ref(expand.element), values.size()));
      own.columns.push_back({table, field.field});
    }
  }
  if (item["ordinality"]) {
    expand.ordinal =
        columns_.add({Kind::bigint}, fmt::format("ordinality({})", text_of(expand.array)));
    values.push_back(columns_.ref(*expand.ordinal));
    own.columns.push_back({table, "ordinality"});
  }
  left.rows = relation(std::move(expand), {left.rows}, node.place);
  const ColumnList ids = computed(left.rows, values, node.place);
  for (std::size_t at = 0; at < ids.size(); ++at) own.columns[at].value = columns_.ref(ids[at]);
  add_columns_of(left, aliased(std::move(own), item["alias"]).columns, item);
  return left;
}

std::vector<Expr> Binder::merge_shared_columns(Source& left, Source& right, const Node& join,
                                               Join kind, std::vector<ScopeColumn>& merged) {
  const auto is_called = [](const std::string& name) {
    return [&name](const ScopeColumn& column) { return !column.is_merged && column.name == name; };
  };
  std::vector<std::string> names;
  for (const Node& name : join["usingClause"]) names.push_back(name.text);
  for (const ScopeColumn& column : left.columns) {
    if (join["isNatural"] && !column.is_merged &&
        std::ranges::any_of(right.columns, is_called(column.name)))
      names.push_back(column.name);
  }
  std::vector<Expr> conditions;
  for (const std::string& name : names) {
    std::vector<Expr> pair;
    for (Source* const side : {&left, &right}) {
      if (std::ranges::count_if(side->columns, is_called(name)) != 1)
        join["rarg"].fail(fmt::format("each side of the join must have one column \"{}\"", name));
      ScopeColumn& column = *std::ranges::find_if(side->columns, is_called(name));
      column.is_merged = true;
      pair.push_back(column.value);
    }
    placed(join["rarg"].place, [&] {
      conditions.push_back(typing_.call("=", pair));
      typing_.unify(pair, "USING");
    });
    merged.push_back(
        {"", name, kind == Join::full ? first_present(pair) : pair[kind == Join::right ? 1 : 0]});
  }
  return conditions;
}

Source Binder::joined(Source left, const Node& item, const Node& join, const Scope* outer) {
  join.allow_only({"jointype", "isNatural", "larg", "rarg", "usingClause", "quals", "alias"});
  const std::string& written = join["jointype"].text;
  JoinOn on{written == "JOIN_LEFT"    ? Join::left
            : written == "JOIN_RIGHT" ? Join::right
            : written == "JOIN_FULL"  ? Join::full
                                      : Join::inner};
  const Node& quals = join["quals"];
  const auto filtered = [&](Source source) {
    if (!quals) return source;
    const Scope scope{source.columns, outer};
    Additions subqueries;
    const Expr condition = filter(quals, {scope, "ON", &subqueries});
    source.rows = relation(Filter{condition}, {subqueries.applied_to(source.rows)}, quals.place);
    return source;
  };
  if (call_in(item) && !reads_table(call_in(item))) {
    if (keeps_right(on.kind) || join["usingClause"] || join["isNatural"] ||
        (on.kind == Join::left && quals["boolval"].text != "true")) {
      item.fail("a function takes a comma, an inner JOIN with ON, or LEFT JOIN ... ON true");
    }
    return filtered(function_source(std::move(left), item, outer, on.kind == Join::left));
  }

  const Scope before{left.columns, outer};
  Source right;
  if (item.kind == "RangeTableSample" && item["method"].last_word() == kAsOfCall) {
    right = from_item(item["relation"], outer);
    on.is_temporal = true;
    if (const Node& time = item["args"].at(0); !is_wall_clock(time))
      on.as_of = computed(left.rows, {expression(time, {before, "AS OF"})}, time.place).front();
    if (keeps_right(on.kind)) item.fail("a join with FOR SYSTEM_TIME AS OF is inner or left");
  } else if (item.kind == "RangeSubselect" && item["lateral"]) {
    Query inner = query(item["subquery"], &before);
    if (inner.has_default_row)
      item.fail(
          "a LATERAL aggregate needs a GROUP BY; or write it as a subquery in the select list");
    if (keeps_right(on.kind) && !inner.correlation.empty())
      item.fail("a LATERAL join is inner or left");
    right = aliased(query_source(inner, {}), item["alias"]);
    on.conditions = inner.correlation;
  } else {
    right = from_item(item, outer);
  }
  std::vector<ScopeColumn> merged;
  std::ranges::move(merge_shared_columns(left, right, join, on.kind, merged),
                    std::back_inserter(on.conditions));
  add_columns_of(left, right.columns, item);
  const bool filters_after = on.kind == Join::inner && !on.is_temporal;
  if (quals && !filters_after) {
    const Scope both{left.columns, outer};
    on.conditions.push_back(filter(quals, {both, "the ON of this kind of join"}));
  }
  left.rows = relation(std::move(on), {left.rows, right.rows}, item.place);
  for (ScopeColumn& column : merged)
    column.value = columns_.ref(computed(left.rows, {column.value}, item.place).front());
  left.columns.insert(left.columns.begin(), merged.begin(), merged.end());
  return filters_after ? filtered(std::move(left)) : left;
}

}  // namespace tine::sql
