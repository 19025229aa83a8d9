#include "tine/detail/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tine/detail/schema_walk.hpp"

namespace tine::detail {
namespace {

constexpr std::size_t kMaxNameLength = 100;

/// Names appear in flags, topics and file names, so they are kept plain.
void check_name(std::string_view what, const std::string& name, bool taken) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (name.empty() || name.size() > kMaxNameLength || !std::ranges::all_of(name, plain)) {
    throw Error(fmt::format("the {} name \"{}\" must be 1 to {} letters, digits, '-', '_' or '.'",
                            what, name, kMaxNameLength));
  }
  if (taken) throw Error(fmt::format("the job has two {}s named \"{}\"; rename one", what, name));
}

template <class Named>
bool has(const std::vector<Named>& all, const std::string& name) {
  return std::ranges::find(all, name, &Named::name) != all.end();
}

void check_storable(const std::string& state, const Schema& schema) {
  if (repeats_nothing(schema)) {
    throw Error(fmt::format("state \"{}\" has a {}, whose elements hold no data; keep a count",
                            state, to_string(schema)));
  }
  for (const Schema& child : schema.children) check_storable(state, child);
}

void clear_defaults(Schema& schema) {
  schema.initial.clear();
  std::ranges::for_each(schema.children, clear_defaults);
}

}  // namespace

std::size_t Plan::add(PlanNode node) {
  node.timed = !node.inputs.empty();
  for (const Outlet& input : node.inputs) {
    const PlanNode& upstream = nodes[input.node];
    if (upstream.function != nodes[node.inputs.front().node].function) {
      throw Error(fmt::format(
          "{} mixes a DRPC request with another stream; keep that stream in a table and read it "
          "with state_query",
          node.name));
    }
    node.function = upstream.function;
    node.stage = std::max(node.stage, upstream.stage + (node.shuffles ? 1 : 0));
    node.summarises |= upstream.summarises;
    if (!node.awaits_versions || &input != &node.inputs.back()) {
      node.timed = node.timed && upstream.timed;
      for (const auto& [source, trails] : upstream.sources) {
        node.sources[source] = std::max(node.sources[source], trails + upstream.holds_back);
      }
    }
    std::map<std::size_t, Duration> holders = upstream.held_by;
    if (upstream.state) holders[input.node] = Duration(0);
    for (const auto& [holder, trails] : holders) {
      node.held_by[holder] = std::max(node.held_by[holder], trails + upstream.holds_back);
    }
  }
  if (node.after && !node.function) node.stage = std::max(node.stage, nodes[*node.after].stage);
  if (!node.function && (node.awaits_table || node.awaits_versions)) {
    const PlanNode& writer = nodes[node.awaits_table ? *node.after : node.inputs.back().node];
    for (const auto& [stream, stream_trails] : node.sources) {
      for (const auto& [table, table_trails] : writer.sources) {
        if (can_await(stream, table)) sources[stream].tables.insert(table);
        sources[table].gives_versions |= node.awaits_versions;
      }
    }
  }
  const std::string id = node.id.empty() ? node.name : node.id;
  node.id = id;
  for (int number = 2; std::ranges::count(nodes, node.id, &PlanNode::id) > 0; ++number) {
    node.id = fmt::format("{} #{}", id, number);
  }
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

std::size_t Plan::add_source(PlanSource source, PlanNode node) {
  check_name("source", source.name, has(sources, source.name));
  node.sources[sources.size()] = Duration(0);
  source.node = add(std::move(node));
  sources.push_back(std::move(source));
  return sources.size() - 1;
}

std::size_t Plan::add_function(const std::string& name, PlanNode node) {
  check_name("DRPC function", name, has(functions, name));
  node.function = functions.size();
  functions.push_back({.name = name, .request = add(std::move(node))});
  return functions.size() - 1;
}

std::size_t Plan::add_sink(PlanSink sink) {
  check_name("sink", sink.name, has(sinks, sink.name));
  sinks.push_back(std::move(sink));
  return sinks.size() - 1;
}

std::size_t Plan::add_state(PlanState state) {
  const std::string& name = state.spec.name;
  const bool taken =
      std::ranges::any_of(states, [&](const PlanState& other) { return other.spec.name == name; });
  state.spec.internal |= names_parts && name != state.spec.owner();
  // An operator names its further states NAME/PART, which no user's name can clash with.
  check_name("state", state.spec.internal ? name.substr(0, name.find('/')) : name, taken);
  StateSpec& spec = state.spec;
  check_storable(name, spec.value);
  state.layout = {.kind = Schema::Kind::tuple, .children = {spec.value, spec.hidden}};
  for (Schema* schema : {&spec.key, &spec.value, &spec.hidden}) clear_defaults(*schema);
  if (spec.kind != kQueryKind) state.node = nodes.size();
  states.push_back(std::move(state));
  return states.size() - 1;
}

std::size_t Plan::add_migration(PlanMigration migration) {
  check_name("migration", migration.label, false);
  if (std::ranges::count(migrations, migration.state, &PlanMigration::state) > 0) {
    throw Error(fmt::format("the job has two migrations of state \"{}\"; keep only the latest",
                            migration.state));
  }
  migrations.push_back(std::move(migration));
  return migrations.size() - 1;
}

bool Plan::can_await(std::size_t stream, std::size_t table) const {
  return !sources[stream].open && !sources[table].open && stream != table &&
         std::ranges::all_of(sources[table].tables,
                             [&](std::size_t own) { return can_await(stream, own); });
}

void Plan::refuse_in_function(Outlet input, std::string_view what) const {
  if (const auto function = nodes[input.node].function) {
    throw Error(fmt::format("the DRPC function \"{}\" only reads state, so it cannot use {}",
                            functions[*function].name, what));
  }
}

}  // namespace tine::detail
