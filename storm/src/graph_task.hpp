#pragma once

#include "graph.hpp"

namespace tine::storm {

/// What the tasks of spouts and of bolts have in common.
class GraphTask : public Task {
 public:
  GraphTask(const Graph& graph, const Component& declared, std::size_t index)
      : graph_(graph), declared_(declared), index_(index) {}
  GraphTask(const GraphTask&) = delete;
  GraphTask& operator=(const GraphTask&) = delete;

  TaskId id() const final { return declared_.task_id(index_); }
  std::size_t index() const final { return index_; }
  const std::string& component() const final { return declared_.name; }
  const Value::Map& config() const final { return declared_.config; }

  std::vector<TaskId> tasks_of(const std::string& name) const final {
    const Component& other = graph_.component(name);
    std::vector<TaskId> ids(other.tasks);
    for (std::size_t at = 0; at < ids.size(); ++at) ids[at] = other.task_id(at);
    return ids;
  }

  const Graph& graph() const { return graph_; }
  const Component& declared() const { return declared_; }
  /// For messages: `bolt "count", task 3`.
  std::string title() const { return declared_.title() + ", task " + std::to_string(id()); }

 private:
  const Graph& graph_;
  const Component& declared_;
  std::size_t index_;
};

}  // namespace tine::storm
