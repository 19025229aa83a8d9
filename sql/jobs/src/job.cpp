// Goes through a job's statements.
#include "tine/sql/job.hpp"

#include <fmt/format.h>

#include <cstring>
#include <fstream>

#include "job_inputs.hpp"
#include "sinks.hpp"
#include "tine/detail/plan.hpp"
#include "tine/detail/shard.hpp"
#include "tine/sql/conversions.hpp"
#include "tine/topology.hpp"
#include "watcher.hpp"

namespace tine::sql {

struct JobFile::Parsed {
  Parsed(Script text, std::filesystem::path home)
      : script(std::move(text)), folder(std::move(home)), statements(parse_script(script)) {}

  Script script;
  std::filesystem::path folder;
  std::vector<Statement> statements;
};

namespace {

constexpr std::size_t kMaxTypeParts = 2000;
constexpr std::size_t kMaxTypeDepth = 32;

void require_no_order(const Result& result, const Node& query) {
  if (result.is_only_sorted)
    query["sortClause"].fail("a stream's rows come as they come, so ORDER BY needs a LIMIT");
}

class JobBuilder {
 public:
  /// Unless it `is_whole`, sinks are left out, and sources and views wait until they are read.
  JobBuilder(Topology& topology, const std::filesystem::path& folder, bool is_whole)
      : topology_(topology), plan_(Access::plan(topology)), folder_(folder), is_whole_(is_whole) {
    declared.parameter = [this](const std::string& name) {
      const auto known = parameters_.find(name);
      return known != parameters_.end() ? known->second : read_parameter(name, {}, std::nullopt);
    };
  }

  void take(const std::vector<Statement>& statements) {
    for (const Statement& statement : statements) {
      placed(statement.tree.place, [&] { take(statement); });
      plan_.terms = fmt::format("{:x}", stable_hash(plan_.terms + statement.words));
    }
  }

  Declarations declared;

 private:
  void take(const Statement& statement) {
    using Creates = Statement::Creates;
    const Node& tree = statement.tree;
    if (statement.creates == Creates::source && tree.kind == "CreateStmt") return add_source(tree);
    if (statement.creates == Creates::parameter) return add_parameter(tree);
    if (tree.kind == "ViewStmt")
      return statement.creates == Creates::sink ? add_sink(tree) : add_view(tree);
    if (tree.kind == "CreateTableAsStmt" && tree["objtype"].text == "OBJECT_MATVIEW")
      return add_materialized_view(tree);
    if (tree.kind == "CompositeTypeStmt") return add_type(tree);
    if (tree.kind == "VariableSetStmt" && tree["name"].text == "timezone")
      return set_time_zone(tree);
    tree.fail(tree.kind == "SelectStmt" || tree.kind == "InsertStmt"
                  ? "a job's query belongs in CREATE SINK name AS, or CREATE MATERIALIZED VIEW "
                    "name AS; to try one out, run `tine sql`"
                  : "a job has only SET TIME ZONE, and CREATE SOURCE, VIEW, MATERIALIZED VIEW, "
                    "SINK, TYPE and PARAMETER");
  }

  const std::string& new_name(const Node& relation) {
    relation.allow_only({"relname", "inh", "relpersistence"});
    const std::string& name = relation["relname"].text;
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '-' || letter == '.';
    };
    if (!std::ranges::all_of(name, is_plain))
      relation.fail(
          "a name may have only ASCII letters, digits, '_', '-' and '.', since flags use it");
    if (!names_.insert(name).second)
      relation.fail(fmt::format("there is a source, view or sink \"{}\" already", name));
    return name;
  }

  /// Of a query whose columns are stored or written by their names.
  Result named_result(const Node& query, const Node& names) {
    Result result = bind_query(declared, query, names);
    require_no_order(result, query);
    for (std::size_t at = 0; at < result.columns.size(); ++at) {
      const std::string& name = result.columns[at].name;
      const Node& targets = query["targetList"];
      const Node& target = targets.size() == result.columns.size() ? targets.at(at) : query;
      if (name == "?column?")
        target.fail(fmt::format("column {} needs a name; give it one with AS", at + 1));
      if (std::ranges::count(std::span(result.columns).first(at), name, &NamedColumn::name) > 0)
        target.fail(
            fmt::format("there are two columns \"{}\"; give one another name with AS", name));
    }
    if (result.columns.empty()) query.fail("the query has no columns");
    return result;
  }

  void add_input(const std::shared_ptr<JobInput>& input) {
    declared.inputs[input->name] = input;
    if (is_whole_) input->open();
  }

  void add_source(const Node& tree) {
    new_name(tree["relation"]);
    add_input(source_input(plan_, declared.columns, {declared, tree, folder_}));
  }

  void add_view(const Node& tree) {
    tree.allow_only({"view", "aliases", "query", "withCheckOption"});
    const std::string& name = new_name(tree["view"]);
    bind_query(declared, tree["query"], tree["aliases"]);
    declared.views[name] = {&tree["query"], &tree["aliases"]};
  }

  void add_materialized_view(const Node& tree) {
    tree.allow_only({"query", "into", "objtype"});
    const Node& into = tree["into"];
    into.allow_only({"rel", "colNames", "options", "onCommit"});
    const std::string& name = new_name(into["rel"]);
    const auto ttl = WithOptions(into["options"], into["rel"].place, {"ttl"}).duration("ttl");
    add_input(view_input(plan_, declared, name, named_result(tree["query"], into["colNames"]), ttl,
                         into["rel"].place));
  }

  void add_sink(const Node& tree) {
    tree.allow_only({"view", "aliases", "query", "options", "withCheckOption"});
    new_name(tree["view"]);
    const Result result = named_result(tree["query"], tree["aliases"]);
    if (is_whole_) add_sql_sink(plan_, declared, tree, result);
  }

  void add_type(const Node& tree) {
    const Node& name = tree["typevar"]["relname"];
    if (declared.types.contains(name.text) || kind_named(name.text))
      name.fail(fmt::format("there is a type \"{}\" already", name.text));
    std::vector<NamedColumn> fields;
    Type record{Kind::record};
    for (const Node& field : tree["coldeflist"]) {
      fields.push_back(declare_column(declared, field, fields));
      record.parts.push_back(named(declared.columns.type(fields.back().id), fields.back().name));
    }
    if (const auto [parts, depth] = extent_of(record);
        parts > kMaxTypeParts || depth > kMaxTypeDepth || fields.empty())
      name.fail(fmt::format("a type has from 1 to {} fields in all, at most {} deep", kMaxTypeParts,
                            kMaxTypeDepth));
    declared.types[name.text] = record;
  }

  void add_parameter(const Node& tree) {
    const std::string& name = tree["domainname"].last_word();
    if (parameters_.contains(name))
      tree.fail(fmt::format("there is a parameter \"{}\" already", name));
    const Type type = declared.type_of(tree["typeName"]);
    std::optional<Expr> otherwise;
    for (const Node& constraint : tree["constraints"]) {
      if (constraint["contype"].text != "CONSTR_DEFAULT")
        constraint.fail("write CREATE PARAMETER name type, and then any DEFAULT");
      otherwise = placed(constraint.place, [&] {
        return declared.typing.cast(
            bind_expression(declared, constraint["raw_expr"], {}, "DEFAULT"), type);
      });
    }
    parameters_[name] = read_parameter(name, type, otherwise);
  }

  /// With no type, it is what a quoted literal would be.
  Expr read_parameter(const std::string& name, const Type& type, std::optional<Expr> value) {
    Param param{name, "VALUE"};
    if (value) param.otherwise = value->name;
    Access::read_param(topology_, param, [&](const std::string& text) {
      require_utf8(text);
      Arena arena;
      value = constant(type, from_text(type, text, declared.typing.zone, arena));
    });
    return *value;
  }

  void set_time_zone(const Node& tree) {
    if (!names_.empty() || !parameters_.empty())
      tree.fail("SET TIME ZONE must come before the job's other statements");
    if (tree["args"].size() != 1 || !tree["args"].at(0)["sval"])
      tree.fail("write SET TIME ZONE 'Europe/Berlin'");
    declared.typing.zone =
        placed(tree["args"].place, [&] { return checked_zone(tree["args"].at(0)["sval"].text); });
  }

  Topology& topology_;
  Plan& plan_;
  const std::filesystem::path& folder_;
  bool is_whole_;
  std::set<std::string> names_;
  std::map<std::string, Expr> parameters_;
};

}  // namespace

JobFile::JobFile(Script script, std::filesystem::path folder)
    : parsed_(std::make_shared<const Parsed>(std::move(script), std::move(folder))) {}

JobFile JobFile::read(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxScriptBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    throw Error(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  text.resize(static_cast<std::size_t>(file.gcount()));
  return JobFile({path.filename().string(), text}, std::filesystem::absolute(path).parent_path());
}

void JobFile::build(Topology& topology) const {
  JobBuilder(topology, parsed_->folder, true).take(parsed_->statements);
  if (Access::plan(topology).sources.empty())
    throw Error(parsed_->script.name + " has no CREATE SOURCE, so the job has nothing to read");
}

void JobFile::build_trial(Topology& topology, const Script& query, const Watcher& watcher) const {
  JobBuilder builder(topology, parsed_->folder, false);
  builder.take(parsed_->statements);
  const std::vector<Statement> statements = parse_script(query);
  if (statements.size() != 1) throw Error("a query is one SELECT");
  const Result result = bind_query(builder.declared, statements.front().tree);
  require_no_order(result, statements.front().tree);
  add_watcher(Access::plan(topology), builder.declared, result, watcher);
}

std::vector<std::pair<std::string, std::string>> JobFile::tables(Topology& topology) const {
  JobBuilder builder(topology, parsed_->folder, false);
  builder.take(parsed_->statements);
  Declarations& declared = builder.declared;
  std::vector<std::pair<std::string, std::string>> all;
  for (const std::string& name : declared.names()) {
    const auto view = declared.views.find(name);
    std::vector<std::string> columns;
    for (const auto& [column, id] :
         view == declared.views.end()
             ? declared.inputs.at(name)->columns
             : bind_query(declared, *view->second.first, *view->second.second).columns)
      columns.push_back(column + " " + name_of(declared.columns.type(id)));
    all.emplace_back(name, fmt::to_string(fmt::join(columns, ", ")));
  }
  return all;
}

}  // namespace tine::sql
