#pragma once

#include "graph.hpp"
#include "tine/detail/operator.hpp"
#include "tuple_bytes.hpp"

namespace tine::storm {

/// The spout's tuple at the top of a tree, by the partition of its task. With no partition, the
/// tree came from a source, and only a replay of the whole batch can emit it again.
struct Root {
  std::uint32_t partition = detail::kNoPartition;
  std::int64_t offset = 0;

  auto operator<=>(const Root&) const = default;
  BOOST_DESCRIBE_CLASS(Root, (), (partition, offset), (), ())
};

struct Lineage {
  /// The trees that fail if this tuple does. With none, it is not tracked.
  std::vector<Root> roots;
  /// The one record of a source that caused it, if there is such a one.
  Root origin;

  detail::Meta meta() const {
    return {.offset = origin.offset, .partition = origin.partition, .recalled = true};
  }
  BOOST_DESCRIBE_CLASS(Lineage, (), (roots, origin), (), ())
};

/// What every component's operator gives on its first output.
struct Emission {
  Tuple tuple;
  /// Its index in the graph.
  std::size_t stream = 0;
  std::vector<TaskId> targets;
  Lineage lineage;
};

/// The thread that runs a bolt's task.
std::size_t thread_of(const Component& bolt, std::size_t task, const detail::Context& context);

/// Applies the groupings for one sender.
class Router {
 public:
  Router(const Graph& graph, const Component& sender, std::size_t task,
         const detail::Context& context);

  /// Throws if the values or the task do not fit the stream.
  Emission route(Values values, const To& to);

 private:
  /// Tasks are indexes here.
  struct Route {
    const Subscription* reader;
    /// For a shuffle.
    std::vector<std::size_t> candidates;
    std::size_t turn = 0;
    /// For a partial key, by task.
    std::vector<std::uint64_t> sent;
    CustomGrouping choose;
  };

  void add_targets(Route& route, const To& to, Emission& emission);
  std::uint64_t hash_of(const Route& route, const Tuple& tuple);

  const Graph& graph_;
  const Component& sender_;
  TaskId task_;
  /// By stream.
  std::map<std::size_t, std::vector<Route>> routes_;
  std::string key_;
};

}  // namespace tine::storm
