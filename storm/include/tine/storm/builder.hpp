#pragma once

#include <filesystem>
#include <functional>

#include "tine/storm/components.hpp"
#include "tine/time.hpp"

namespace tine {
class Topology;
template <class T>
class Stream;
}  // namespace tine

namespace tine::detail {
struct StormComponent;
struct StormGraph;
}  // namespace tine::detail

namespace tine::storm {

enum class Delivery {
  /// Nothing is tracked or replayed, so the input must come from spouts.
  at_most_once,
  /// A tree that fails or times out is emitted again.
  at_least_once,
  /// State and output are those of a run without failures. The input must come from sources, and
  /// bolts are made anew after a failed batch.
  exactly_once,
};

struct Options {
  Delivery delivery = Delivery::at_least_once;
  /// A spout's task is not asked for more while so many of its tuples await their ack or fail.
  std::size_t max_spout_pending = 10'000;
  /// A task's tuples fail once it has had them all, and has acked none for so long.
  Duration message_timeout = std::chrono::seconds(30);
  /// A child process that owes an answer is restarted after so long a silence.
  Duration subprocess_timeout = std::chrono::seconds(30);
  /// For every component. Storm's keys for the three above, and for ticks, take effect here and in
  /// a component's own config.
  Value::Map config;
};

/// A program that speaks Storm's multilang protocol.
struct Shell {
  /// No shell reads it. A name with no '/' is sought on the PATH.
  std::vector<std::string> command;
  /// Where it runs. Empty for the job's working directory.
  std::filesystem::path directory;
  /// It remembers nothing of a tuple once it has acked it. Exactly once needs this.
  bool stateless = false;
};

struct StreamId {
  StreamId(const char* of) : component(of) {}
  StreamId(std::string of, std::string named = std::string(kDefaultStream))
      : component(std::move(of)), stream(std::move(named)) {}

  std::string component;
  std::string stream{kDefaultStream};
};

/// Returns the tasks that get the tuple, each as an index below `tasks`. Each sender has a copy.
using CustomGrouping = std::function<std::vector<std::size_t>(const Tuple&, std::size_t tasks)>;

/// Says more of one component. It is a handle, to be used only before the topology is built.
class Declarer {
 public:
  Declarer& emits(Fields fields);
  Declarer& emits(const std::string& stream, Fields fields);
  /// How many instances there are, which is what groupings choose among. The default is 1.
  Declarer& tasks(std::size_t count);
  /// The most threads that run them. The default is all of the job's.
  Declarer& executors(std::size_t count);
  Declarer& config(const std::string& key, Value value);

  // The rest is for bolts.

  Declarer& tick_every(Duration period);
  /// Gives it a State.
  template <class K, class V>
  Declarer& keeps(const std::string& state) {
    return keeps(state, detail::schema_of<K>(), detail::schema_of<V>());
  }

  /// Each task in turn.
  Declarer& shuffle_grouping(StreamId from);
  /// The same among the tasks in the sender's process, if it has any.
  Declarer& local_or_shuffle_grouping(StreamId from);
  /// Equal values go to the same task, whatever the threads and workers.
  Declarer& fields_grouping(StreamId from, Fields fields);
  /// Of two tasks that the values choose, the one that the sender has used less.
  Declarer& partial_key_grouping(StreamId from, Fields fields);
  Declarer& all_grouping(StreamId from);
  /// The task with the lowest id.
  Declarer& global_grouping(StreamId from);
  /// The task that the sender names.
  Declarer& direct_grouping(StreamId from);
  Declarer& custom_grouping(StreamId from, CustomGrouping choose);

 private:
  friend class TopologyBuilder;
  explicit Declarer(detail::StormComponent& component) : component_(&component) {}
  Declarer& keeps(const std::string& state, detail::Schema key, detail::Schema value);

  detail::StormComponent* component_;
};

/// Describes spouts and bolts, in any order, and then adds them to a job.
class TopologyBuilder {
 public:
  explicit TopologyBuilder(Options options = {});
  TopologyBuilder(const TopologyBuilder&) = delete;
  TopologyBuilder& operator=(const TopologyBuilder&) = delete;

  /// Each task is an S made from copies of `arguments`.
  template <std::derived_from<Spout> S, class... Arguments>
  Declarer set_spout(const std::string& name, Arguments... arguments) {
    return add_spout(name, [=] { return std::make_unique<S>(arguments...); });
  }

  template <std::derived_from<Bolt> B, class... Arguments>
  Declarer set_bolt(const std::string& name, Arguments... arguments) {
    return add_bolt(name, [=] { return std::make_unique<B>(arguments...); });
  }

  Declarer set_shell_spout(const std::string& name, Shell shell);
  Declarer set_shell_bolt(const std::string& name, Shell shell);

  /// Storm's KafkaSpout: a tuple for each record of the source that `--source NAME=ADDRESS` binds.
  /// The fields are any of topic, partition, offset, timestamp, key and value, which is text.
  void set_source(const std::string& name,
                  Fields fields = {"topic", "partition", "offset", "key", "value"});

  /// A fluent stream, as a component that bolts can read.
  void set_stream(const std::string& name, const Stream<Values>& stream, Fields fields);

  /// Throws tine::Error if the topology is malformed, has a cycle, or cannot keep its guarantee.
  void build(Topology& topology);

  /// After `build`: a component's tuples, as a fluent stream.
  Stream<Tuple> stream(const StreamId& from) const;

 private:
  friend detail::StormAccess;

  Declarer add_spout(const std::string& name, std::function<std::unique_ptr<Spout>()> make);
  Declarer add_bolt(const std::string& name, std::function<std::unique_ptr<Bolt>()> make);
  Declarer add(detail::StormComponent component);

  std::shared_ptr<detail::StormGraph> graph_;
};

}  // namespace tine::storm
