#include <fmt/core.h>

#include <set>

#include "operators.hpp"
#include "tine/topology.hpp"

namespace tine::storm {
namespace {

using detail::Operator;
using detail::OperatorSetup;
using detail::PlanPoint;
using Kind = Component::Kind;
using SharedGraph = std::shared_ptr<const Graph>;

/// Turns a fluent stream of Values into a component's emissions.
class FromStream final : public Operator {
 public:
  FromStream(const OperatorSetup& setup, const Graph& graph, const Component& component)
      : Operator(setup),
        tracks_(graph.options.delivery != Delivery::at_most_once),
        router_(graph, component, 0, setup.context) {}

  void push(std::size_t /*port*/, detail::Chunk chunk) override {
    for (const detail::Item<Values>& item : chunk.items<Values>()) {
      guarded(*item.meta, [&] {
        Emission emission = router_.route(item.value, {});
        if (tracks_) emission.lineage = {{Root{}}, {item.meta->partition, item.meta->offset}};
        out_.add<Emission>(std::move(emission), &detail::kNoOrigin);
      });
    }
    out_.flush();
  }

 private:
  bool tracks_;
  Router router_;
  detail::Output out_{*this, detail::item_type<Emission>()};
};

/// Turns one of a component's streams into a fluent stream of Tuples.
class ToStream final : public Operator {
 public:
  ToStream(const OperatorSetup& setup, std::size_t stream) : Operator(setup), stream_(stream) {}

  void push(std::size_t /*port*/, detail::Chunk chunk) override {
    for (const auto& [meta, emission] : chunk.items<Emission>()) {
      if (emission.stream == stream_)
        out_.add_copying<Tuple>(emission.tuple, emission.lineage.meta());
    }
    out_.flush();
  }

 private:
  std::size_t stream_;
  detail::Output out_{*this, detail::item_type<Tuple>()};
};

Value field_of(const Record<std::string>& record, const std::string& field) {
  const auto text = [](const std::optional<std::string>& bytes) {
    return bytes ? Value(*bytes) : Value();
  };
  if (field == "value") return text(record.value);
  if (field == "key") return text(record.key);
  if (field == "topic") return record.topic;
  if (field == "partition") return record.partition;
  if (field == "offset") return record.offset;
  return record.timestamp ? Value(record.timestamp->time_since_epoch().count()) : Value();
}

/// The last node of the source's stream of Values.
PlanPoint add_source(Topology& topology, const Component& source) {
  const auto whole = topology.source(source.name, records(tine::text()));
  detail::Access::point(whole).node().name = source.title();
  const Fields& fields = source.emits.begin()->second;
  const PlanPoint point =
      detail::Access::point(whole.map([fields](const Record<std::string>& record) {
        Values values;
        for (const std::string& field : fields) values.push_back(field_of(record, field));
        return values;
      }));
  point.node().name = "fields of " + source.title();
  return point;
}

/// With its tasks, so that the processes of a cluster must agree on them.
std::string node_name(const Component& component) {
  if (component.tasks == 1) return component.title();
  return fmt::format("{} ({} tasks{})", component.title(), component.tasks,
                     component.executors ? fmt::format(" on {}", *component.executors) : "");
}

PlanPoint add_spout(Topology& topology, const SharedGraph& graph, const Component& spout) {
  const PlanPoint point = detail::Access::point(topology.source(spout.name, tine::bytes()));
  detail::PlanSource& source = point.plan->sources.back();
  source.factory = SpoutPartitions{spout.tasks, graph->options.delivery};
  source.open = [graph, &spout](detail::Context& context, std::uint32_t partition) {
    return spout_reader(context, partition, *graph, spout);
  };
  detail::PlanNode& node = point.node();
  node.id = node.name = node_name(spout);
  node.make = spout_operator;
  if (spout.executors < spout.tasks) node.parallelism = spout.executors.value_or(0);
  // A replay gives other tuples the same offsets, so none can be blamed as a record.
  node.summarises = true;
  return point;
}

PlanPoint add_stream(const PlanPoint& feed, const SharedGraph& graph, const Component& component) {
  feed.plan->refuse_in_function(feed.outlet, "a bolt");
  return feed.then({.what = "tuples of", .name = component.name},
                   {.make = [graph, &component](const OperatorSetup& setup) -> MadeOperator {
                     return std::make_unique<FromStream>(setup, *graph, component);
                   }});
}

PlanPoint add_bolt(detail::Plan& plan, const SharedGraph& graph, Component& bolt) {
  bolt.first_state = plan.states.size();
  for (detail::StateSpec& state : bolt.states) {
    state.tasks = static_cast<std::uint32_t>(bolt.tasks);
    state.definition = fmt::format("tasks({})", bolt.tasks);
    plan.add_state({state});
  }
  std::set<std::size_t> senders;
  for (const Subscription& input : bolt.inputs) {
    senders.insert(graph->component(input.from.component).node);
  }
  detail::PlanNode node{
      .name = node_name(bolt),
      .make = [graph,
               &bolt](const OperatorSetup& setup) { return bolt_operator(setup, *graph, bolt); },
      .shuffles = true};
  for (const std::size_t sender : senders) node.inputs.push_back({sender});
  return {&plan, {plan.add(std::move(node))}};
}

/// Throws unless the sources upstream of `input` suit the guarantee.
void check_sources(const PlanPoint& input, Delivery delivery) {
  for (const auto& [index, trails] : input.node().sources) {
    const detail::PlanSource& source = input.plan->sources[index];
    const auto* const spout = source.factory.target<SpoutPartitions>();
    if (spout == nullptr && delivery == Delivery::at_most_once) {
      throw Error(fmt::format(
          "source \"{}\" is read again after a failure, so its bolts cannot be at most once; "
          "choose at least once or exactly once",
          source.name));
    }
    if (spout != nullptr && delivery == Delivery::exactly_once) {
      throw Error(fmt::format(
          "spout \"{}\" cannot go back to the last commit, so it cannot be exactly once; read a "
          "source such as a Kafka topic, or choose at least once",
          source.name));
    }
    if (spout != nullptr && spout->delivery != delivery) {
      throw Error(fmt::format("spout \"{}\" has another delivery than the bolts that it feeds",
                              source.name));
    }
  }
}

/// Components take turns, so each may add this to a batch before a timeout of its own ends the
/// wait.
Duration longest_hold(const Component& component) {
  return std::max(component.kind == Kind::bolt ? component.message_timeout : Duration(0),
                  component.shell ? component.subprocess_timeout : Duration(0));
}

void add_terms(const Component& component, Delivery delivery, std::string& terms) {
  detail::encode_value(std::tuple(component.name, static_cast<int>(delivery), component.emits),
                       terms);
  for (const Subscription& input : component.inputs) {
    detail::encode_value(std::tuple(input.from.component, input.from.stream,
                                    static_cast<int>(input.grouping), input.fields),
                         terms);
  }
}

Declarer& read(Declarer& declarer, Component& bolt, Subscription input) {
  bolt.inputs.push_back(std::move(input));
  return declarer;
}

}  // namespace

Declarer& Declarer::emits(Fields fields) {
  return emits(std::string(kDefaultStream), std::move(fields));
}

Declarer& Declarer::emits(const std::string& stream, Fields fields) {
  if (!component_->emits.emplace(stream, std::move(fields)).second) {
    throw Error(fmt::format("{} declares stream \"{}\" twice", component_->title(), stream));
  }
  return *this;
}

Declarer& Declarer::tasks(std::size_t count) {
  component_->tasks = count;
  return *this;
}

Declarer& Declarer::executors(std::size_t count) {
  component_->executors = count;
  return *this;
}

Declarer& Declarer::config(const std::string& key, Value value) {
  component_->config[key] = std::move(value);
  return *this;
}

Declarer& Declarer::tick_every(Duration period) {
  component_->tick = period;
  return *this;
}

Declarer& Declarer::keeps(const std::string& state, detail::Schema key, detail::Schema value) {
  component_->states.push_back(
      {.name = state, .kind = "bolt", .key = std::move(key), .value = std::move(value)});
  return *this;
}

Declarer& Declarer::shuffle_grouping(StreamId from) {
  return read(*this, *component_, {std::move(from), Grouping::shuffle});
}

Declarer& Declarer::local_or_shuffle_grouping(StreamId from) {
  return read(*this, *component_, {std::move(from), Grouping::local_or_shuffle});
}

Declarer& Declarer::fields_grouping(StreamId from, Fields fields) {
  return read(*this, *component_, {std::move(from), Grouping::fields, std::move(fields)});
}

Declarer& Declarer::partial_key_grouping(StreamId from, Fields fields) {
  return read(*this, *component_, {std::move(from), Grouping::partial_key, std::move(fields)});
}

Declarer& Declarer::all_grouping(StreamId from) {
  return read(*this, *component_, {std::move(from), Grouping::all});
}

Declarer& Declarer::global_grouping(StreamId from) {
  return read(*this, *component_, {std::move(from), Grouping::global});
}

Declarer& Declarer::direct_grouping(StreamId from) {
  return read(*this, *component_, {std::move(from), Grouping::direct});
}

Declarer& Declarer::custom_grouping(StreamId from, CustomGrouping choose) {
  return read(*this, *component_, {std::move(from), Grouping::custom, {}, std::move(choose)});
}

TopologyBuilder::TopologyBuilder(Options options)
    : graph_(std::make_shared<Graph>(Graph{std::move(options)})) {}

Declarer TopologyBuilder::add(Component component) {
  if (graph_->plan != nullptr) throw Error(component.title() + " comes after its builder's build");
  return Declarer(graph_->components.emplace_back(std::move(component)));
}

Declarer TopologyBuilder::add_spout(const std::string& name,
                                    std::function<std::unique_ptr<Spout>()> make) {
  return add({.name = name, .kind = Kind::spout, .make_spout = std::move(make)});
}

Declarer TopologyBuilder::add_bolt(const std::string& name,
                                   std::function<std::unique_ptr<Bolt>()> make) {
  return add({.name = name, .kind = Kind::bolt, .make_bolt = std::move(make)});
}

Declarer TopologyBuilder::set_shell_spout(const std::string& name, Shell shell) {
  return add({.name = name, .kind = Kind::spout, .shell = std::move(shell)});
}

Declarer TopologyBuilder::set_shell_bolt(const std::string& name, Shell shell) {
  return add({.name = name, .kind = Kind::bolt, .shell = std::move(shell)});
}

void TopologyBuilder::set_source(const std::string& name, Fields fields) {
  add({.name = name, .kind = Kind::source}).emits(std::move(fields));
}

void TopologyBuilder::set_stream(const std::string& name, const Stream<Values>& stream,
                                 Fields fields) {
  add({.name = name, .kind = Kind::stream, .feed = detail::Access::point(stream).outlet})
      .emits(std::move(fields));
}

void TopologyBuilder::build(Topology& topology) {
  if (graph_->plan != nullptr) throw Error("a TopologyBuilder can be built only once");
  const std::vector<Component*> order = resolve(*graph_);
  detail::Plan& plan = detail::Access::plan(topology);
  graph_->plan = &plan;
  const Options& options = graph_->options;

  detail::PlanNode failures{.name = "failed tuples", .shuffles = true};
  bool has_spouts = false;
  for (Component* const component : order) {
    PlanPoint point;
    if (component->kind == Kind::bolt) {
      point = storm::add_bolt(plan, graph_, *component);
      failures.inputs.push_back({point.outlet.node, kFailedRoots});
    } else if (component->kind == Kind::spout) {
      point = storm::add_spout(topology, graph_, *component);
      has_spouts = true;
    } else if (component->kind == Kind::source) {
      point = add_stream(add_source(topology, *component), graph_, *component);
    } else {
      point = add_stream({&plan, component->feed}, graph_, *component);
    }
    check_sources(point, options.delivery);
    plan.holds_batches += longest_hold(*component);
    storm::add_terms(*component, options.delivery, plan.terms);
    point.node().timed = false;
    component->node = point.outlet.node;
  }
  if (has_spouts && !failures.inputs.empty() && options.delivery == Delivery::at_least_once) {
    failures.make = [graph = graph_](const OperatorSetup& setup) {
      return failure_operator(setup, *graph);
    };
    plan.add(std::move(failures));
  }
}

Stream<Tuple> TopologyBuilder::stream(const StreamId& from) const {
  if (graph_->plan == nullptr) throw Error("a TopologyBuilder has no streams before its build");
  const Component& component = graph_->component(from.component);
  return detail::stream_at<Tuple>(PlanPoint{graph_->plan, {component.node}}.then(
      {.what = fmt::format("stream \"{}\" of", from.stream), .name = from.component},
      {.make = detail::maker<ToStream>(component.stream(from.stream))}));
}

}  // namespace tine::storm
