#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tine/detail/operator.hpp"

namespace tine::detail {

/// One thread's operators, connected: those of the job's streams, or those of one DRPC function.
class Pipeline {
 public:
  Pipeline(const Plan& plan, std::optional<std::size_t> function, Context& context)
      : Pipeline(plan, context,
                 [&](std::size_t id) { return plan.nodes[id].function == function; }) {}

  /// Of the nodes that it `includes`. Each hears those of its inputs that `connects` holds for, or
  /// else all, which must then be included.
  Pipeline(const Plan& plan, Context& context, const std::function<bool(std::size_t)>& includes,
           const std::function<bool(std::size_t from, std::size_t to)>& connects = nullptr)
      : plan_(plan), context_(context), operators_(plan.nodes.size()) {
    for (std::size_t id = 0; id < plan.nodes.size(); ++id) {
      const PlanNode& node = plan.nodes[id];
      if (!includes(id)) continue;
      run(id, [&] { operators_[id] = node.make({context, plan, id}); });
      for (std::size_t port = 0; port < node.inputs.size(); ++port) {
        if (connects && !connects(node.inputs[port].node, id)) continue;
        operators_[node.inputs[port].node]->connect(node.inputs[port].output, *operators_[id],
                                                    port);
      }
    }
  }

  Operator& at(std::size_t node) { return *operators_[node]; }

  /// Gives a node that has no inputs its one value.
  template <class T>
  void push(std::size_t node, T value) {
    Item<T> item{&kNoOrigin, std::move(value)};
    run(node, [&] { operators_[node]->push(0, {&item, 1}); });
  }

  /// Finishes the stage's operators, then has those of the next send what they hold.
  void end_stage(std::size_t stage) {
    for (std::size_t id = 0; id < operators_.size(); ++id) {
      if (!operators_[id] || plan_.nodes[id].stage != stage) continue;
      run(id, [&] { operators_[id]->finish(); });
    }
    for (std::size_t id = 0; id < operators_.size(); ++id) {
      if (!operators_[id] || plan_.nodes[id].stage != stage + 1) continue;
      run(id, [&] { operators_[id]->send(); });
    }
  }

  static std::size_t stages(const Plan& plan, std::optional<std::size_t> function) {
    std::size_t count = 1;
    for (const PlanNode& node : plan.nodes) {
      if (node.function == function) count = std::max(count, node.stage + 1);
    }
    return count;
  }

 private:
  template <class Action>
  void run(std::size_t node, Action action) {
    context_.enter(node);
    try {
      action();
    } catch (...) {
      context_.threw(node, kNoOrigin);
    }
  }

  const Plan& plan_;
  Context& context_;
  std::vector<std::unique_ptr<Operator>> operators_;
};

}  // namespace tine::detail
