// Calls of functions, aggregates and row_number.
#include <fmt/core.h>

#include "binder.hpp"

namespace tine::sql {
namespace {

using Of = AggregateCall::Function;

/// Makes one written aggregate of the few that there are.
class AggregateMaker {
 public:
  AggregateMaker(const Typing& typing, Columns& columns, Grouping& grouping, std::string name)
      : typing_(typing), columns_(columns), grouping_(grouping), name_(std::move(name)) {}

  Expr make() {
    if (!order.empty() && !name_.ends_with("_agg") && !name_.starts_with("percentile_"))
      throw Error(name_ + " takes no ORDER BY");
    if (name_ == "count" && args.empty())
      return added({}, {Kind::bigint}, filter ? std::optional(flag_constant(true)) : std::nullopt);
    if (name_.starts_with("percentile_")) return percentile();
    const bool takes_two =
        name_ == "string_agg" || name_.ends_with("_by") || name_ == "approx_percentile";
    if (args.size() != (takes_two ? 2 : 1))
      throw Error(fmt::format("{} takes {}", name_, takes_two ? "two arguments" : "one argument"));
    const Expr value = typing_.settled(args.front());
    if (name_ == "count") return added({.is_distinct = is_distinct}, {Kind::bigint}, value);
    if (name_ == "sum" || name_ == "avg") return total(value);
    if (name_ == "min" || name_ == "max") return extreme(value, name_ == "max");
    if (name_.starts_with("bool_") || name_ == "every")
      return extreme(typing_.condition(args.front(), name_), name_ == "bool_or");
    if (name_ == "array_agg") return list(value, std::nullopt);
    if (name_ == "string_agg") return joined_text(value);
    if (name_.ends_with("_agg")) return typing_.call("to_jsonb", {list(value, std::nullopt)});
    if (is_distinct) throw Error(name_ + " takes no DISTINCT");
    if (name_ == "approx_count_distinct")
      return added({Of::approximate_count}, {Kind::bigint}, value);
    if (name_ == "approx_percentile")
      return added({.function = Of::approximate_percentile, .fraction = fraction(args[1])},
                   {Kind::double_precision}, typing_.promoted(value, {Kind::double_precision}));
    if (!name_.ends_with("_by")) return variance(value);
    require_order(args[1].type);
    const Expr scored = only_if(is_there(args[1]), record_of({typing_.settled(args[1]), value}));
    return field_of(added({name_ == "max_by" ? Of::max : Of::min}, scored.type, scored), 1);
  }

  std::vector<Expr> args;
  std::vector<SortTerm> order;
  std::optional<Expr> filter;
  bool is_distinct = false;

 private:
  Expr added(AggregateCall call, const Type& type, std::optional<Expr> argument) {
    if (filter) argument = only_if(*filter, *argument);
    for (const auto& [known, known_argument] : grouping_.calls) {
      call.result = known.result;
      if (known == call && known_argument == argument) return columns_.ref(known.result);
    }
    constexpr std::array kNames{"count",
                                "sum",
                                "avg",
                                "min",
                                "max",
                                "spread",
                                "list",
                                "approx_count_distinct",
                                "approx_percentile"};
    std::string lineage =
        fmt::format("{}({}{}", kNames.at(static_cast<std::size_t>(call.function)),
                    call.is_distinct ? "DISTINCT " : "", argument ? text_of(*argument) : "*");
    for (const auto& [is_descending, has_nulls_first] : call.order)
      lineage += fmt::format(", {} NULLS {}", is_descending ? "DESC" : "ASC",
                             has_nulls_first ? "FIRST" : "LAST");
    if (call.function == Of::approximate_percentile) lineage += fmt::format(", {}", call.fraction);
    call.result = columns_.add(type, lineage + ")");
    grouping_.calls.emplace_back(call, std::move(argument));
    return columns_.ref(call.result);
  }

  Expr total(const Expr& value) {
    const Type& type = value.type;
    if (!type.is_number() && type.kind != Kind::interval)
      throw Error(fmt::format("{} needs numbers or intervals, not {}", name_, name_of(type)));
    Type result{type.kind};
    if (name_ == "avg") {
      if (type.is_number()) result.kind = type.is_float() ? Kind::double_precision : Kind::numeric;
    } else if (type.kind == Kind::bigint || type.kind == Kind::numeric) {
      result = {.kind = Kind::numeric, .scale = type.is_whole() ? 0 : type.scale};
    } else if (type.is_whole()) {
      result.kind = Kind::bigint;
    }
    return added({.function = name_ == "avg" ? Of::mean : Of::sum, .is_distinct = is_distinct},
                 result, value);
  }

  Expr extreme(const Expr& value, bool is_max) {
    require_order(value.type);
    return added({is_max ? Of::max : Of::min}, value.type, value);
  }

  Expr list(const Expr& value, const std::optional<Expr>& condition) {
    AggregateCall call{.function = Of::list, .is_distinct = is_distinct};
    std::vector<Expr> fields;
    for (const SortTerm& term : order) {
      if (is_distinct && term.value != value)
        throw Error("with DISTINCT, an aggregate can be ordered only by its argument");
      fields.push_back(term.value);
      call.order.push_back(term.order);
    }
    fields.push_back(value);
    const Expr record = record_of(std::move(fields));
    return added(call, array_of(value.type), condition ? only_if(*condition, record) : record);
  }

  Expr joined_text(const Expr& value) {
    if (value.type.kind != Kind::text)
      throw Error("string_agg needs text, not " + name_of(value.type));
    if (!args[1].is_constant()) throw Error("the separator of string_agg must be a constant");
    const Expr separator =
        first_present({typing_.promoted(args[1], {Kind::text}), text_constant("")});
    return typing_.call("array_to_string", {list(value, is_there(value)), separator});
  }

  double fraction(const Expr& written) const {
    const Expr number = typing_.promoted(written, {Kind::double_precision});
    if (!number.is_constant() || number.value.is_null ||
        !(number.value.real >= 0 && number.value.real <= 1))
      throw Error("a percentile is a constant from 0 to 1, such as 0.95");
    return number.value.real;
  }

  Expr percentile() {
    if (args.size() != 1 || order.size() != 1)
      throw Error(fmt::format("write {}(0.5) WITHIN GROUP (ORDER BY value)", name_));
    Expr& value = order.front().value;
    if (name_ == "percentile_cont") value = typing_.promoted(value, {Kind::double_precision});
    return typing_.call("tine." + name_,
                        {list(value, is_there(value)),
                         constant({Kind::double_precision}, real_value(fraction(args.front())))});
  }

  Expr variance(const Expr& value) {
    if (!value.type.is_number())
      throw Error(fmt::format("{} needs numbers, not {}", name_, name_of(value.type)));
    std::vector<Expr> parts{added({}, {Kind::bigint}, value)};
    if (value.type.is_float()) {
      parts.push_back(added({Of::spread}, {Kind::double_precision}, value));
    } else {
      const Expr exact = typing_.cast(value, {Kind::numeric});
      for (const Expr& summed : {exact, typing_.call("*", {exact, exact})})
        parts.push_back(
            added({Of::sum}, {.kind = Kind::numeric, .scale = summed.type.scale}, summed));
    }
    parts.push_back(flag_constant(!name_.ends_with("_pop")));
    parts.push_back(flag_constant(name_.starts_with("stddev")));
    return typing_.call("tine.variance", std::move(parts));
  }

  const Typing& typing_;
  Columns& columns_;
  Grouping& grouping_;
  std::string name_;
};

/// For a function that Tine lacks, and that other dialects may have.
std::string advice_on(const std::string& name, const std::vector<std::string>& known) {
  static const std::map<std::string_view, std::string_view> kOwnWays{
      {"date_format", "to_char"},
      {"json_value", "->>"},
      {"ifnull", "coalesce"},
      {"nvl", "coalesce"},
      {"if", "CASE"},
      {"first_value", "min_by(value, time)"},
      {"last_value", "max_by(value, time)"},
      {"listagg", "string_agg"},
      {"proctime", "now(), as a window's time or after AS OF"},
      {"regexp_extract", "regexp_match"}};
  const auto found = kOwnWays.find(name);
  return found == kOwnWays.end() ? suggestion(name, known)
                                 : fmt::format("; write {}", found->second);
}

/// Those that a call may name, besides the functions of Typing.
std::vector<std::string> aggregate_names() {
  return {"count",
          "sum",
          "avg",
          "min",
          "max",
          "min_by",
          "max_by",
          "bool_and",
          "bool_or",
          "every",
          "stddev",
          "stddev_pop",
          "stddev_samp",
          "variance",
          "var_pop",
          "var_samp",
          "array_agg",
          "string_agg",
          "json_agg",
          "jsonb_agg",
          "percentile_cont",
          "percentile_disc",
          "approx_percentile",
          "approx_count_distinct"};
}

}  // namespace

Expr Binder::call(const Node& node, const Clause& clause) {
  const Node& words = node["funcname"];
  const std::string& name = words.last_word();
  if (words.size() > 1 && words.at(0).text != "pg_catalog")
    node.fail("a name with a schema is not supported");
  if (node["over"] || name == "row_number") return row_number(node, clause);
  std::vector<std::string> known = aggregate_names();
  if (std::ranges::count(known, name) > 0) return aggregate(node, clause);
  if (name == kParameterCall) return declared_.parameter(node["args"].at(0)["sval"].text);
  if (is_wall_clock(node)) return clock(node, Kind::timestamptz);
  std::ranges::move(function_names(), std::back_inserter(known));
  if (std::ranges::count(known, name) == 0) {
    const bool is_window = name == "tumble" || name == "hop" || name == "session";
    node.fail(is_window
                  ? "a window belongs in FROM, as in: FROM TUMBLE(bids, at, INTERVAL '1 minute') "
                    "GROUP BY window_end"
                  : fmt::format("there is no function \"{}\"{}", name, advice_on(name, known)));
  }
  node.allow_only({"funcname", "args", "funcformat"});
  Clause inside = clause;
  inside.is_select_list &= !gives_rows(name);
  Expr result = typing_.call(name, expressions(node["args"], inside));
  return gives_rows(name) ? expansion(std::move(result), node, clause) : result;
}

Expr Binder::expansion(Expr array, const Node& node, const Clause& clause) {
  if (!clause.is_select_list || clause.additions->has_ranks ||
      std::exchange(clause.additions->has_expansion, true))
    node.fail("a function that gives rows is not allowed here; put it in FROM, after a comma");
  array.place = node.place;
  const ColumnId element =
      columns_.add(array.type.element(), fmt::format("each({})", text_of(array)));
  clause.additions->steps.emplace_back([=](const RelationPtr& rows, const Regroup& regroup) {
    return relation(Expand{regroup(array), element}, {rows}, array.place);
  });
  return columns_.ref(element);
}

Expr Binder::row_number(const Node& node, const Clause& clause) {
  const Node& over = node["over"];
  if (node["funcname"].last_word() != "row_number")
    node.fail("the only function that takes OVER is row_number()");
  if (!over || node["args"]) node.fail("write row_number() OVER (PARTITION BY ... ORDER BY ...)");
  if (!clause.is_select_list || clause.additions->has_expansion)
    node.fail(
        "row_number() belongs in the select list of a subquery, whose column you can then compare");
  node.allow_only({"funcname", "over", "funcformat"});
  over.allow_only({"partitionClause", "orderClause", "frameOptions"});
  Clause inside = clause;
  inside.is_select_list = false;
  inside.name = "OVER";
  const std::vector<Expr> partition = expressions(over["partitionClause"], inside);
  const std::vector<SortTerm> order = sort_terms(over["orderClause"], inside);
  const ColumnId number = columns_.add({Kind::bigint}, "row_number()");
  clause.additions->has_ranks = true;
  clause.additions->steps.emplace_back(
      [=, this, place = node.place](const RelationPtr& rows, const Regroup& regroup) {
        std::vector<Expr> keys = partition;
        std::vector<SortTerm> terms = order;
        for (Expr& key : keys) key = regroup(key);
        for (SortTerm& term : terms) term.value = regroup(term.value);
        return ranked(rows, keys, terms, number, place);
      });
  return columns_.ref(number);
}

Expr Binder::aggregate(const Node& node, const Clause& clause) {
  if (clause.grouping == nullptr)
    node.fail(fmt::format("an aggregate is not allowed in {}", clause.name));
  node.allow_only({"funcname", "args", "funcformat", "agg_order", "agg_filter", "agg_within_group",
                   "agg_star", "agg_distinct"});
  const std::string& name = node["funcname"].last_word();
  if (name == "count" && !node["args"] && !node["agg_star"]) node.fail("write count(*)");
  if (node["agg_within_group"].is_present != name.starts_with("percentile_"))
    node.fail(
        "percentile_cont and percentile_disc need WITHIN GROUP (ORDER BY value), and no others "
        "take it");
  const Clause inside{clause.scope, "an aggregate", &clause.grouping->before};
  AggregateMaker maker(typing_, columns_, *clause.grouping, name);
  maker.args = expressions(node["args"], inside);
  maker.order = sort_terms(node["agg_order"], inside);
  maker.is_distinct = node["agg_distinct"].is_present;
  if (node["agg_filter"]) maker.filter = filter(node["agg_filter"], inside);
  return maker.make();
}

}  // namespace tine::sql
