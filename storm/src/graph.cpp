#include "graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace tine::storm {
namespace {

using Kind = Component::Kind;

constexpr std::size_t kMaxTasks = 1024;
constexpr std::size_t kMaxNameLength = 100;
constexpr int kMaxSetting = std::numeric_limits<int>::max();

void require(bool holds, const Component& component, std::string_view rule) {
  if (!holds) throw Error(fmt::format("{}: {}", component.title(), rule));
}

void check_declarations(const Component& component) {
  require(is_plain(component.name), component, "its name " + kNamingRule);
  require(component.tasks >= 1 && component.tasks <= kMaxTasks, component,
          fmt::format("it must have from 1 to {} tasks", kMaxTasks));
  require(component.executors != 0 && component.executors <= component.tasks, component,
          fmt::format("its executors must be from 1 to its tasks, which are {}", component.tasks));
  require(!component.shell || !component.shell->command.empty(), component, "its command is empty");
  for (const auto& [stream, fields] : component.emits) {
    require(is_plain(stream), component,
            fmt::format("the stream name \"{}\" {}", stream, kNamingRule));
    for (const std::string& field : fields) {
      require(std::ranges::count(fields, field) == 1, component,
              fmt::format("it declares the field \"{}\" twice", field));
      require(component.kind != Kind::source || std::ranges::count(kRecordFields, field) > 0,
              component,
              fmt::format("a record has no field \"{}\"; choose among: {}", field,
                          fmt::join(kRecordFields, ", ")));
    }
  }
  if (component.kind != Kind::bolt) {
    require(component.inputs.empty() && !component.tick && component.states.empty(), component,
            "only a bolt can have inputs, ticks or state");
    return;
  }
  require(!component.inputs.empty(), component, "it reads no stream; give it a grouping");
  require(!component.tick || *component.tick > Duration(0), component,
          "the time between its ticks must be above zero");
}

/// Its own config comes first, then the topology's, and then the options.
void configure(Component& component, const Options& options) {
  component.config.insert(options.config.begin(), options.config.end());
  const auto number = [&](const std::string& key, double least) -> std::optional<double> {
    const auto found = component.config.find(key);
    if (found == component.config.end() || found->second.is_null()) return std::nullopt;
    const Value::Variant& held = found->second.variant();
    require((std::holds_alternative<std::int64_t>(held) || std::holds_alternative<double>(held)) &&
                found->second.as_double() >= least && found->second.as_double() <= kMaxSetting,
            component,
            fmt::format("its {} must be a number from {} to {}", key, least, kMaxSetting));
    return found->second.as_double();
  };
  const auto time = [&](const std::string& key) -> std::optional<Duration> {
    const std::optional<double> seconds = number(key, 0.001);
    return seconds ? std::optional(Duration(std::llround(*seconds * 1000))) : std::nullopt;
  };
  const std::optional<double> pending = number(kMaxPendingKey, 1);
  component.max_pending = pending ? static_cast<std::size_t>(*pending) : options.max_spout_pending;
  component.message_timeout = time(kMessageTimeoutKey).value_or(options.message_timeout);
  component.subprocess_timeout = time(kSubprocessTimeoutKey).value_or(options.subprocess_timeout);
  if (component.kind == Kind::bolt && !component.tick) component.tick = time(kTickKey);
}

void check_state(const Component& bolt) {
  if (bolt.states.empty()) return;
  require(!bolt.shell, bolt, "the multilang protocol has no way to keep state in Tine");
  require(!bolt.executors, bolt,
          "its tasks run on the threads that hold their state, so leave out its executors");
  const auto reads_by = [&](Grouping grouping) {
    return std::ranges::count(bolt.inputs, grouping, &Subscription::grouping) > 0;
  };
  require(bolt.tasks == 1 ||
              (reads_by(Grouping::fields) && !reads_by(Grouping::shuffle) &&
               !reads_by(Grouping::local_or_shuffle) && !reads_by(Grouping::partial_key)),
          bolt,
          "it keeps state, so each key must always reach the same task; give it a fields "
          "grouping, or one task");
}

void check_delivery(const Component& component, Delivery delivery) {
  if (delivery != Delivery::exactly_once || !component.shell || component.kind != Kind::bolt)
    return;
  require(component.shell->stateless, component,
          "what a child process remembers is lost in a failure, so it cannot be exactly once. If "
          "it remembers nothing, declare it stateless; otherwise choose at least once");
}

void subscribe(Graph& graph, const Component& bolt, Subscription& input) {
  const Component& sender = graph.component(input.from.component);
  DeclaredStream& stream = graph.streams[sender.stream(input.from.stream)];
  const std::string named = fmt::format("stream \"{}\" of {}", input.from.stream, sender.title());
  const bool direct = input.grouping == Grouping::direct;
  for (const Subscription* other : stream.readers) {
    if (other->bolt == &bolt) throw Error(fmt::format("it reads {} twice", named));
    if (direct == (other->grouping == Grouping::direct)) continue;
    throw Error(fmt::format("it and {} read {}, so both or neither must use a direct grouping",
                            other->bolt->title(), named));
  }
  if (direct && sender.kind != Kind::spout && sender.kind != Kind::bolt) {
    throw Error(fmt::format("{} cannot name tasks for a direct grouping", sender.title()));
  }
  const bool by_key = input.grouping == Grouping::fields || input.grouping == Grouping::partial_key;
  if (by_key && input.fields.empty()) throw Error("its grouping names no fields");
  if (input.grouping == Grouping::custom && !input.choose) throw Error("its grouping is empty");

  const Fields& fields = stream.shape->fields;
  for (const std::string& field : input.fields) {
    const auto found = std::ranges::find(fields, field);
    if (found == fields.end()) {
      throw Error(fmt::format("{} has no field \"{}\"; its fields are: {}", named, field,
                              fmt::join(fields, ", ")));
    }
    input.positions.push_back(static_cast<std::size_t>(found - fields.begin()));
  }
  input.bolt = &bolt;
  stream.readers.push_back(&input);
}

/// `path` has the components that wait for this one, the nearest last.
void place(Component& component, const std::map<std::string, Component*>& by_name,
           std::vector<std::string>& path, std::vector<Component*>& order) {
  if (std::ranges::count(order, &component) > 0) return;
  if (const auto start = std::ranges::find(path, component.name); start != path.end()) {
    throw Error(fmt::format(
        "the topology has a cycle: {} -> {}. A batch passes through each bolt once; to feed tuples "
        "back, write them to a Kafka topic that a source reads",
        component.name, fmt::join(path.rbegin(), std::reverse_iterator(start), " -> ")));
  }
  path.push_back(component.name);
  for (const Subscription& input : component.inputs) {
    place(*by_name.at(input.from.component), by_name, path, order);
  }
  path.pop_back();
  order.push_back(&component);
}

}  // namespace

bool is_plain(const std::string& name) {
  return !name.empty() && name.size() <= kMaxNameLength && !name.starts_with("__") &&
         std::ranges::all_of(name, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
         });
}

std::vector<Component*> resolve(Graph& graph) {
  const Options& options = graph.options;
  if (options.max_spout_pending == 0 || options.message_timeout <= Duration(0) ||
      options.subprocess_timeout <= Duration(0)) {
    throw Error("a topology's pending limit and timeouts must be above zero");
  }
  if (graph.components.empty()) throw Error("the topology has no spout");

  std::map<std::string, Component*> by_name;
  for (Component& component : graph.components) {
    check_declarations(component);
    check_state(component);
    check_delivery(component, options.delivery);
    if (!by_name.emplace(component.name, &component).second) {
      throw Error(fmt::format("two components are named \"{}\"; rename one", component.name));
    }
    configure(component, options);
    for (const auto& [stream, fields] : component.emits) {
      component.streams[stream] = graph.streams.size();
      graph.streams.push_back({std::make_shared<const detail::StreamShape>(
          detail::StreamShape{component.name, stream, fields})});
    }
  }

  TaskId next_task = 1;
  for (const auto& [name, component] : by_name) {
    component->first_task = next_task;
    next_task = component->task_id(component->tasks);
    try {
      for (Subscription& input : component->inputs) subscribe(graph, *component, input);
    } catch (const Error& error) {
      require(false, *component, error.what());
    }
  }

  std::vector<Component*> order;
  std::vector<std::string> path;
  for (Component& component : graph.components) place(component, by_name, path, order);
  return order;
}

}  // namespace tine::storm

namespace tine::detail {

std::string StormComponent::title() const {
  constexpr std::string_view kKinds[] = {"spout", "bolt", "source", "stream"};
  return fmt::format("{} \"{}\"", kKinds[static_cast<std::size_t>(kind)], name);
}

std::size_t StormComponent::stream(std::string_view named) const {
  if (const auto found = streams.find(named); found != streams.end()) return found->second;
  std::string names;
  for (const auto& [other, index] : streams) names += (names.empty() ? "" : ", ") + other;
  throw Error(fmt::format("{} declares no fields for a stream \"{}\"; its streams are: {}", title(),
                          named, names.empty() ? "none" : names));
}

const StormComponent& StormGraph::component(const std::string& name) const {
  const auto found = std::ranges::find(components, name, &StormComponent::name);
  if (found != components.end()) return *found;
  std::string names;
  for (const StormComponent& other : components) names += (names.empty() ? "" : ", ") + other.name;
  throw Error(fmt::format("there is no component \"{}\"; there are: {}", name, names));
}

}  // namespace tine::detail
