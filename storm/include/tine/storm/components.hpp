#pragma once

#include <optional>
#include <span>

#include "tine/error.hpp"
#include "tine/storm/state.hpp"
#include "tine/storm/tuple.hpp"

namespace tine::storm {

inline constexpr std::string_view kDefaultStream = "default";

/// One instance of a spout or bolt, as Storm's TopologyContext tells of it.
class Task {
 public:
  virtual ~Task() = default;

  virtual TaskId id() const = 0;
  /// Its place among its component's tasks, from 0.
  virtual std::size_t index() const = 0;
  virtual const std::string& component() const = 0;
  /// The topology's, with the component's own on top.
  virtual const Value::Map& config() const = 0;
  virtual std::vector<TaskId> tasks_of(const std::string& component) const = 0;

  /// One that the bolt was declared to keep, with these types.
  template <class K, class V>
  State<K, V> state(const std::string& name) {
    return State<K, V>(rows(name, detail::schema_of<K>(), detail::schema_of<V>()));
  }

 private:
  virtual detail::TaskRows& rows(const std::string& name, const detail::Schema& key,
                                 const detail::Schema& value) = 0;
};

/// Where an emit goes.
struct To {
  std::string_view stream = kDefaultStream;
  /// Needed by a direct grouping, and refused by any other. Sinks pay it no heed.
  std::optional<TaskId> task;
};

/// Use it only inside the spout's own calls. Each emit returns the tasks that get the tuple, and
/// throws tine::Error if the tuple does not fit its stream.
class SpoutCollector {
 public:
  virtual ~SpoutCollector() = default;

  /// The spout hears of `message_id` once, by `ack` or `fail`. If it is null, nothing is tracked.
  virtual std::vector<TaskId> emit(Values values, Value message_id = {}, To to = {}) = 0;
};

/// No two of its calls overlap. An exception stops the job. The task and the collector last until
/// it is destroyed.
class Spout {
 public:
  virtual ~Spout() = default;

  virtual void open(Task& /*task*/, SpoutCollector& /*out*/) {}
  virtual void activate() {}
  /// Emits what there is, or nothing, without waiting.
  virtual void next_tuple(SpoutCollector& out) = 0;
  /// The whole tree was acked, and its batch has committed.
  virtual void ack(const Value& /*message_id*/) {}
  /// It is for the spout to emit the tuple again.
  virtual void fail(const Value& /*message_id*/) {}
  virtual void deactivate() {}
  virtual void close() {}
};

/// Safe on any thread. Each emit returns the tasks that get the tuple, and throws tine::Error if
/// the tuple does not fit its stream.
class Collector {
 public:
  virtual ~Collector() = default;

  /// The new tuple joins the trees of its anchors. Emit before acking them.
  virtual std::vector<TaskId> emit(std::span<const Tuple> anchors, Values values, To to = {}) = 0;
  std::vector<TaskId> emit(const Tuple& anchor, Values values, To to = {}) {
    return emit(std::span(&anchor, 1), std::move(values), to);
  }
  std::vector<TaskId> emit(Values values, To to = {}) {
    return emit(std::span<const Tuple>(), std::move(values), to);
  }

  /// Every input but a tick needs one of these. Its batch stays open until then.
  virtual void ack(const Tuple& input) = 0;
  virtual void fail(const Tuple& input) = 0;
};

/// No two of its calls overlap. The task and the collector last until it is destroyed.
class Bolt {
 public:
  virtual ~Bolt() = default;

  virtual void prepare(Task& /*task*/, Collector& /*out*/) {}
  /// Throwing tine::Retry fails the tuple. Any other exception is one for `--on-error`.
  virtual void execute(const Tuple& input, Collector& out) = 0;
  /// The place to join its own threads.
  virtual void cleanup() {}
};

}  // namespace tine::storm
