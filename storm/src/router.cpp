#include "router.hpp"

#include <fmt/format.h>

#include <numeric>

#include "tine/detail/shard.hpp"

namespace tine::storm {

std::size_t thread_of(const Component& bolt, std::size_t task, const detail::Context& context) {
  if (!bolt.states.empty()) {
    return detail::owner_of(detail::shard_of_task(task, bolt.tasks, context.shards), context.shards,
                            context.threads);
  }
  const std::size_t executors = std::min(bolt.executors.value_or(bolt.tasks), context.threads);
  return task * executors / bolt.tasks * context.threads / executors;
}

Router::Router(const Graph& graph, const Component& sender, std::size_t task,
               const detail::Context& context)
    : graph_(graph), sender_(sender), task_(sender.task_id(task)) {
  for (const auto& [name, stream] : sender.streams) {
    for (const Subscription* reader : graph.streams[stream].readers) {
      const Component& bolt = *reader->bolt;
      Route route{.reader = reader, .turn = context.thread, .choose = reader->choose};
      if (reader->grouping == Grouping::partial_key) route.sent.resize(bolt.tasks);
      for (std::size_t index = 0; index < bolt.tasks; ++index) {
        if (reader->grouping == Grouping::local_or_shuffle &&
            context.is_local(thread_of(bolt, index, context))) {
          route.candidates.push_back(index);
        }
      }
      if (route.candidates.empty()) {
        route.candidates.resize(bolt.tasks);
        std::iota(route.candidates.begin(), route.candidates.end(), 0);
      }
      routes_[stream].push_back(std::move(route));
    }
  }
}

Emission Router::route(Values values, const To& to) {
  const std::size_t stream = sender_.stream(to.stream);
  const auto& shape = graph_.streams[stream].shape;
  if (values.size() != shape->fields.size()) {
    throw Error(fmt::format("{} values were emitted on stream \"{}\", whose fields are: {}",
                            values.size(), to.stream, fmt::join(shape->fields, ", ")));
  }
  Emission emission{detail::StormAccess::tuple(shape, task_, std::move(values)), stream};
  std::vector<Route>& routes = routes_[stream];
  for (Route& route : routes) add_targets(route, to, emission);
  if (to.task && !routes.empty() && emission.targets.empty()) {
    throw Error(fmt::format("task {} does not read stream \"{}\"", *to.task, to.stream));
  }
  return emission;
}

std::uint64_t Router::hash_of(const Route& route, const Tuple& tuple) {
  key_.clear();
  const std::vector<std::size_t>& positions = route.reader->positions;
  for (std::size_t at = 0; at < positions.size(); ++at) {
    put_key(tuple.values()[positions[at]], at + 1 == positions.size(), key_);
  }
  return detail::stable_hash(key_);
}

void Router::add_targets(Route& route, const To& to, Emission& emission) {
  const Component& bolt = *route.reader->bolt;
  const auto tasks = static_cast<std::uint32_t>(bolt.tasks);
  const auto add = [&](std::size_t index) { emission.targets.push_back(bolt.task_id(index)); };
  if (to.task.has_value() != (route.reader->grouping == Grouping::direct)) {
    throw Error(fmt::format("stream \"{}\" has {} direct grouping, so an emit must {}name a task",
                            to.stream, to.task ? "no" : "a", to.task ? "not " : ""));
  }
  switch (route.reader->grouping) {
    case Grouping::shuffle:
    case Grouping::local_or_shuffle:
      return add(route.candidates[route.turn++ % route.candidates.size()]);
    case Grouping::fields:
      return add(detail::shard_of_hash(hash_of(route, emission.tuple), tasks));
    case Grouping::partial_key: {
      const std::uint64_t hash = hash_of(route, emission.tuple);
      const std::size_t first = detail::shard_of_hash(hash, tasks);
      const std::size_t second = (first + 1 + detail::shard_of_hash(hash << 32, tasks - 1)) % tasks;
      const std::size_t chosen = route.sent[second] < route.sent[first] ? second : first;
      ++route.sent[chosen];
      return add(chosen);
    }
    case Grouping::all:
      for (std::size_t index = 0; index < tasks; ++index) add(index);
      return;
    case Grouping::global:
      return add(0);
    case Grouping::direct:
      if (bolt.has_task(*to.task)) emission.targets.push_back(*to.task);
      return;
    case Grouping::custom:
      for (const std::size_t index : route.choose(emission.tuple, tasks)) {
        if (index >= tasks) {
          throw Error(fmt::format("the custom grouping of {} chose the index {}, of {} tasks",
                                  bolt.title(), index, tasks));
        }
        add(index);
      }
      return;
  }
}

}  // namespace tine::storm
