#pragma once

#include "router.hpp"

// A component is one node of the plan. Its first output carries Emissions, from which each bolt's
// node picks those for its own tasks. A bolt's second output carries the Roots that have failed.
namespace tine::storm {

using MadeOperator = std::unique_ptr<detail::Operator>;

inline constexpr std::size_t kFailedRoots = 1;

MadeOperator bolt_operator(const detail::OperatorSetup& setup, const Graph& graph,
                           const Component& bolt);

/// A spout is a source with a partition for each task. Its readers drive the tasks, and its
/// operator passes on what they emitted.
struct SpoutPartitions {
  std::size_t tasks;
  Delivery delivery;

  std::unique_ptr<Source> operator()(const SourceOptions& options) const;
};
std::unique_ptr<PartitionReader> spout_reader(detail::Context& context, std::uint32_t partition,
                                              const Graph& graph, const Component& spout);
MadeOperator spout_operator(const detail::OperatorSetup& setup);

/// Takes failed Roots back to their spouts' threads, in the batch's last stage.
MadeOperator failure_operator(const detail::OperatorSetup& setup, const Graph& graph);

/// What the thread keeps for `node` although batches fail, made by `make` the first time.
template <class T, class Make>
std::shared_ptr<T> kept(detail::Context& context, std::size_t node, Make make) {
  std::shared_ptr<detail::LastingTasks>& tasks = context.lasting_tasks[node];
  if (!tasks) tasks = make();
  return std::static_pointer_cast<T>(tasks);
}

}  // namespace tine::storm
