#include "source_definition.hpp"

#include <fmt/core.h>

#include "tine/detail/change_decoder.hpp"
#include "tine/sql/flow.hpp"

namespace tine::sql {
namespace {

/// In the order of the names that WITH gives them.
enum class SourceFormatKind { json, csv, avro, protobuf, debezium, text, bytes };

/// The expression of a column's constraint of that type. It is absent if there is none.
const Node& expression_in(const Node& column, std::string_view type) {
  for (const Node& constraint : column["constraints"]) {
    if (constraint["contype"].text == type) return constraint["raw_expr"];
  }
  return column["raw_expr"];
}

bool is_call_of(const Node& node, std::string_view function) {
  return node.kind == "FuncCall" && node["funcname"].last_word() == function;
}

}  // namespace

NamedColumn declare_column(Declarations& declared, const Node& definition,
                           std::span<const NamedColumn> before) {
  definition.allow_only({"colname", "typeName", "is_local", "constraints"});
  const std::string& name = definition["colname"].text;
  if (std::ranges::count(before, name, &NamedColumn::name) > 0)
    definition.fail(fmt::format("there are two columns \"{}\"", name));
  if (before.size() == kMaxJsonFields)
    definition.fail(fmt::format("there may be at most {} columns", kMaxJsonFields));
  return {name, declared.columns.add(declared.type_of(definition["typeName"]), name)};
}

SourceDefinition::SourceDefinition(Declarations& declared, const Node& statement,
                                   const std::filesystem::path& folder)
    : name(statement["relation"]["relname"].text), place(statement["relation"].place) {
  statement.allow_only({"relation", "tableElts", "options", "oncommit"});
  read_columns(declared, statement["tableElts"]);
  read_constraints(declared, statement["tableElts"]);
  used->assign(row.size(), !layout.key.empty());
  for (const std::size_t at : layout.required) used->at(at) = true;
  ColumnSet operands;
  for (const Expr& value : layout.generated) add_columns(value, operands);
  for (const std::size_t at : operands) used->at(at) = true;
  read_options({statement["options"],
                place,
                {"format", "address", "late", "idle", "max_drift", "max_jump", "max_ahead", "ttl",
                 "time_unit", "time_zone", "decimal_mark", "decimals", "proto", "message"}},
               folder);
}

void SourceDefinition::read_columns(Declarations& declared, const Node& elements) {
  // Those of the value, of the metadata, and that are generated.
  std::array<std::vector<std::pair<NamedColumn, const Node*>>, 3> groups;
  for (const Node& element : elements) {
    if (element.kind != "ColumnDef") continue;
    columns.push_back(declare_column(declared, element, columns));
    const Node& metadata = expression_in(element, "CONSTR_DEFAULT");
    const Node& generated = expression_in(element, "CONSTR_GENERATED");
    if (metadata && (generated || !is_call_of(metadata, kMetadataCall)))
      metadata.fail("DEFAULT is not supported; write coalesce in a view");
    groups[generated  ? 2
           : metadata ? 1
                      : 0]
        .emplace_back(columns.back(), generated ? &generated : &metadata);
  }
  layout.from_value = groups[0].size();
  if (layout.from_value == 0)
    fail_at(place, "a source needs a column that its records' values have");
  for (const auto& group : groups) {
    for (const auto& [column, node] : group) {
      const Type type = named(declared.columns.type(column.id), column.name);
      placed(node->place, [&, &own = column, &clause = *node] {
        if (&group == &groups[1])
          layout.metadata.emplace_back(
              clause["args"] ? clause["args"].at(0)["sval"].text : own.name, type);
        if (&group != &groups[2]) return;
        const Expr value = declared.typing.cast(
            bind_expression(declared, clause, row, "a generated column"), type);
        layout.generated.push_back(for_layout(value, ids_of(row)));
      });
      row.push_back(column);
      layout.types.push_back(type);
    }
  }
}

std::size_t SourceDefinition::index_of(const std::string& column, const Node& at) const {
  std::vector<std::string> names;
  for (const NamedColumn& one : row) names.push_back(one.name);
  const auto found = std::ranges::find(names, column);
  if (found == names.end())
    at.fail(fmt::format("there is no column \"{}\"{}", column, suggestion(column, names)));
  return static_cast<std::size_t>(found - names.begin());
}

void SourceDefinition::read_constraints(Declarations& declared, const Node& elements) {
  const auto read = [&](const Node& constraint, const Node& column) {
    const std::string& type = constraint["contype"].text;
    if (type == "CONSTR_PRIMARY") {
      if (!layout.key.empty())
        constraint.fail(
            "there is a PRIMARY KEY already; write one of several columns as PRIMARY KEY (a, b)");
      if (column) layout.key.push_back(index_of(column.text, column));
      for (const Node& key : constraint["keys"])
        layout.key.push_back(index_of(key.text, constraint));
      if (set_of(layout.key).size() < layout.key.size())
        constraint.fail("the key has a column twice");
      layout.required = layout.required + layout.key;
    } else if (type == "CONSTR_NOTNULL") {
      layout.required.push_back(index_of(column.text, column));
    } else if (is_call_of(constraint["raw_expr"], kWatermarkCall)) {
      read_watermark(declared, constraint["raw_expr"]);
    } else if (type != "CONSTR_NULL" && type != "CONSTR_DEFAULT" && type != "CONSTR_GENERATED") {
      constraint.fail("the only constraints are PRIMARY KEY and NOT NULL");
    }
  };
  for (const Node& element : elements) {
    if (element.kind != "ColumnDef") read(element, {});
    for (const Node& constraint : element["constraints"]) read(constraint, element["colname"]);
  }
}

void SourceDefinition::read_watermark(Declarations& declared, const Node& call) {
  if (event_time) call.fail("a source has one WATERMARK");
  const Node& args = call["args"];
  const Expr time = bind_expression(declared, args.at(0), row, "WATERMARK");
  if (!time.is_column() ||
      (time.type.kind != Kind::timestamptz && time.type.kind != Kind::timestamp))
    args.at(0).fail("a WATERMARK is for a column of type timestamptz or timestamp");
  const Expr mark = bind_expression(declared, args.at(1), row, "WATERMARK");
  const bool trails = mark.calls("-") && mark.args[0] == time && mark.args[1].is_constant() &&
                      mark.args[1].type.kind == Kind::interval && !mark.args[1].value.is_null;
  const Interval lag = trails ? *mark.args[1].value.interval : Interval();
  if ((!trails && mark != time) || lag.months != 0 || lag.length() < 0 ||
      lag.length() > std::chrono::microseconds(std::chrono::years(100)).count())
    args.at(1).fail(
        fmt::format("write {0}, or {0} - INTERVAL '1 second' with the longest that a record comes "
                    "behind a later one",
                    time.name));
  event_time = {
      .lag = ceil<Duration>(std::chrono::microseconds(static_cast<std::int64_t>(lag.length())))};
  layout.time = index_of(args.at(0)["fields"].last_word(), call);
  layout.required.push_back(*layout.time);
}

void SourceDefinition::read_options(const WithOptions& options,
                                    const std::filesystem::path& folder) {
  using enum SourceFormatKind;
  const auto kind = static_cast<SourceFormatKind>(
      options.choice("format", {"json", "csv", "avro", "protobuf", "debezium", "text", "bytes"}));
  address = options.text("address").value_or("");
  drops_late = options.choice("late", {"stop", "drop"}) == 1;
  ttl = options.duration("ttl");
  if (layout.key.empty() || kind == debezium)
    options.refuse({"ttl"}, "is for a source with a PRIMARY KEY that is not Debezium's");
  if (kind != csv) options.refuse({"decimal_mark"}, "is for the format 'csv'");
  if (kind != protobuf) options.refuse({"proto", "message"}, "is for the format 'protobuf'");
  if (kind != debezium) options.refuse({"decimals"}, "is for the format 'debezium'");
  if (kind == avro || kind >= debezium)
    options.refuse({"time_zone"}, "is for the formats 'json', 'csv' and 'protobuf'");
  if (event_time) {
    event_time->idle = options.duration("idle");
    event_time->max_ahead = options.duration("max_ahead");
    event_time->max_drift = options.duration("max_drift").value_or(event_time->max_drift);
    event_time->max_jump = options.text("max_jump") == "infinity"
                               ? Duration::max()
                               : options.duration("max_jump").value_or(event_time->max_jump);
  } else {
    options.refuse({"idle", "max_drift", "max_jump", "max_ahead"}, "needs a WATERMARK");
  }
  constexpr std::array kUnits{TimeUnit::milliseconds, TimeUnit::seconds, TimeUnit::microseconds,
                              TimeUnit::nanoseconds};
  layout.times.unit = kUnits.at(
      options.choice("time_unit", {"milliseconds", "seconds", "microseconds", "nanoseconds"}));
  if (const auto zone = options.text("time_zone"))
    layout.times.zone = placed(options.place_of("time_zone"), [&] { return checked_zone(*zone); });
  const std::vector<Type> types(
      layout.types.begin(), layout.types.begin() + static_cast<std::ptrdiff_t>(layout.from_value));
  placed(options.place_of(kind == protobuf ? "proto" : "format"), [&] {
    if (kind == json) format.emplace(json_format(name, types, layout.times, used));
    if (kind == avro) format.emplace(avro_format(types, layout.times));
    if (kind >= text) format.emplace(plain_format(types, kind == text ? Kind::text : Kind::bytea));
    if (kind == csv) {
      CsvOptions how;
      if (options.text("decimal_mark"))
        how.decimal_mark = options.choice("decimal_mark", {".", ","}) == 0 ? '.' : ',';
      format.emplace(csv_format(types, layout.times, how));
    }
    if (kind == protobuf) {
      if (!options.text("proto")) throw Error("the format 'protobuf' needs proto = 'FILE.proto'");
      format.emplace(protobuf_format(types, layout.times, folder, *options.text("proto"),
                                     options.text("message").value_or("")));
    }
    if (kind != debezium) return;
    if (layout.key.empty()) throw Error("the format 'debezium' needs the table's PRIMARY KEY");
    if (types.size() < row.size())
      throw Error(
          "the format 'debezium' has no METADATA or generated columns; compute them in a view");
    auto decoder = std::make_shared<ChangeDecoder>(
        shape_for(types, "Row",
                  options.text("time_unit") ? std::optional(layout.times.unit) : std::nullopt),
        layout.key);
    if (options.choice("decimals", {"base64", "text"}) == 1)
      decoder->decimal_strings = DecimalStrings::text;
    changes = decoder;
  });
}

}  // namespace tine::sql
