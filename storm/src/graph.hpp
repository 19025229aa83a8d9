#pragma once

#include <chrono>
#include <deque>

#include "tine/detail/plan.hpp"
#include "tine/storm/builder.hpp"

// A topology as it was declared. Once it is resolved it never changes, and the plan keeps it alive.
namespace tine::storm {

using Clock = std::chrono::steady_clock;
using Component = detail::StormComponent;
using Graph = detail::StormGraph;

enum class Grouping { shuffle, local_or_shuffle, fields, partial_key, all, global, direct, custom };
/// As Storm spells them, in that order.
inline constexpr std::string_view kGroupingNames[] = {
    "SHUFFLE", "LOCAL_OR_SHUFFLE", "FIELDS", "PARTIAL_KEY", "ALL", "GLOBAL", "DIRECT", "CUSTOM"};

struct Subscription {
  StreamId from;
  Grouping grouping = Grouping::shuffle;
  Fields fields;
  CustomGrouping choose;

  // `resolve` works out the rest.
  const Component* bolt = nullptr;
  /// Of `fields`, in the stream's tuples.
  std::vector<std::size_t> positions;
};

struct DeclaredStream {
  std::shared_ptr<const detail::StreamShape> shape;
  std::vector<const Subscription*> readers;
};

/// Checks the graph, numbers its tasks and streams, and returns the components with each after
/// those that it reads.
std::vector<Component*> resolve(Graph& graph);

bool is_plain(const std::string& name);
/// Storm keeps the names that start with two underscores for itself.
inline const std::string kNamingRule =
    "must be 1 to 100 letters, digits, '-', '_' or '.', and not start with \"__\"";

// The keys of a config that Tine acts on.
inline const std::string kMaxPendingKey = "topology.max.spout.pending";
inline const std::string kMessageTimeoutKey = "topology.message.timeout.secs";
inline const std::string kSubprocessTimeoutKey = "topology.subprocess.timeout.secs";
inline const std::string kTickKey = "topology.tick.tuple.freq.secs";

/// What a source can emit.
inline const Fields kRecordFields{"topic", "partition", "offset", "timestamp", "key", "value"};

}  // namespace tine::storm

namespace tine::detail {

struct StormComponent {
  enum class Kind { spout, bolt, source, stream };

  std::string name;
  Kind kind = Kind::bolt;
  std::function<std::unique_ptr<storm::Spout>()> make_spout;
  std::function<std::unique_ptr<storm::Bolt>()> make_bolt;
  /// In place of either.
  std::optional<storm::Shell> shell;
  /// Of a fluent stream.
  Outlet feed;

  std::map<std::string, storm::Fields> emits;
  std::size_t tasks = 1;
  std::optional<std::size_t> executors;
  std::optional<Duration> tick;
  storm::Value::Map config;
  std::vector<StateSpec> states;
  std::vector<storm::Subscription> inputs;

  // Worked out as it is built.
  std::size_t max_pending = 0;
  Duration message_timeout{0};
  Duration subprocess_timeout{0};
  storm::TaskId first_task = 0;
  /// By name, the index of each of its streams in the graph.
  std::map<std::string, std::size_t, std::less<>> streams;
  std::size_t node = 0;
  /// The index in the plan of the first of its states.
  std::size_t first_state = 0;

  /// For messages: `bolt "count"`.
  std::string title() const;
  storm::TaskId task_id(std::size_t index) const {
    return first_task + static_cast<storm::TaskId>(index);
  }
  bool has_task(storm::TaskId id) const { return id >= first_task && id < task_id(tasks); }
  /// Throws, naming those that it has, if it has no such stream.
  std::size_t stream(std::string_view named) const;
};

struct StormGraph {
  storm::Options options;
  std::deque<StormComponent> components;
  std::vector<storm::DeclaredStream> streams;
  /// Null until it is built.
  Plan* plan = nullptr;

  /// Throws, naming those that there are, if there is none of that name.
  const StormComponent& component(const std::string& name) const;
  const storm::Fields& fields(const storm::StreamId& id) const {
    return streams[component(id.component).stream(id.stream)].shape->fields;
  }
};

}  // namespace tine::detail
