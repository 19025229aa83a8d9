#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tine/detail/outlet.hpp"
#include "tine/detail/state_spec.hpp"
#include "tine/sink.hpp"
#include "tine/source.hpp"

// A job with its types erased: what the fluent API builds and the engine runs.
namespace tine::detail {

class Context;
class MigrationRules;
class Operator;
struct OperatorSetup;
struct SinkBinding;
struct QueryReply;
struct StateReader;

struct PlanNode {
  /// For messages: "map (job.cpp:12)".
  std::string name;
  /// The same in every build of the job: "map", "map #2". Plan::add adds the number.
  std::string id;
  /// By port. Inputs are always earlier nodes.
  std::vector<Outlet> inputs;
  std::function<std::unique_ptr<Operator>(const OperatorSetup&)> make;
  /// It takes input on the upstream thread, and emits on other threads in the next stage.
  bool shuffles = false;
  /// If it shuffles: what the order of a partition's records means to it.
  enum class Order { matters, passes_on, is_ignored } order = Order::matters;
  /// It chooses those threads itself, not by shard.
  bool routes = false;
  /// It finishes each batch after this node: the writer of a state that it reads.
  std::optional<std::size_t> after;
  /// Its input is not read before the sources of `after` have been.
  bool awaits_table = false;
  /// Its last input has the versions of a table, every one of which its state must have seen.
  bool keeps_versions = false;
  /// That input has no say in its watermark, since those sources are read before the others.
  bool awaits_versions = false;
  /// Though it has a `state`, it holds no value back for the watermark.
  bool gives_at_once = false;
  /// It is a mirror, whose versions have times even if it has no event time.
  bool gives_versions = false;
  /// If it can find a record late or leave work unfinished, the index of the state that names it.
  std::optional<std::size_t> state;
  bool drops_late = false;
  /// How far its output's watermark trails its input's.
  Duration holds_back{0};
  /// The most threads that it spreads records over; 0 for all.
  std::size_t parallelism = 0;

  // Plan::add works out the rest.
  std::size_t stage = 0;
  /// The sources upstream, each with how far this node's input watermark trails that source's.
  std::map<std::size_t, Duration> sources;
  /// The nodes upstream that have a `state`, each with how far this node's input watermark trails
  /// the one that it has fired through.
  std::map<std::size_t, Duration> held_by;
  /// Whether its output has event times.
  bool timed = false;
  /// Whether it, or a node upstream, gives results that no single record caused.
  bool summarises = false;
  /// The query function that it belongs to, if any.
  std::optional<std::size_t> function;

  std::size_t threads_of(std::size_t all) const {
    return parallelism == 0 || parallelism > all ? all : parallelism;
  }
};

struct EventTimeSpec {
  Duration lag{0};
  std::optional<Duration> idle;
  Duration max_drift{0};
  Duration max_jump{0};
  std::optional<Duration> max_ahead;
  /// The node that gives the times.
  std::size_t node = 0;
};

struct PlanSource {
  std::string name;
  std::size_t node = 0;
  std::function<void(SourceOptions&)> configure;
  std::optional<EventTimeSpec> event_time;
  /// Read to its end before any other source begins.
  bool preload = false;
  /// The sources of the tables that its records wait for.
  std::set<std::size_t> tables;
  /// An as-of join takes it without waiting for its watermark.
  bool gives_versions = false;
  /// Used if no flag gives one.
  std::string address;
  /// Both are set for a spout, which needs no address. `open` takes the place of Source::open.
  SourceFactory factory;
  std::function<std::unique_ptr<PartitionReader>(Context&, std::uint32_t partition)> open;
};

struct PlanSink {
  std::string name;
  /// Set if the job's code, not an address, says where the output goes.
  SinkFactory factory;
  /// Used if no flag gives one.
  std::string address;
  /// The one that encodes its records, if the job's `sink` call made it.
  std::optional<std::size_t> node;
  /// Tells its format where the output goes. Throws Error if that cannot have it.
  std::function<void(const SinkBinding&)> connect = [](const SinkBinding& /*binding*/) {};
  std::vector<SinkField> fields;
};

struct PlanState {
  StateSpec spec;
  /// Its operator scans it by key prefix.
  bool ordered = false;
  /// If set, it gives the value that a live query shows in place of the stored one.
  std::function<std::string(std::string_view value)> present;
  std::optional<Duration> ttl;
  /// For an interval join, how long each side's records are kept after their own time.
  std::vector<Duration> kept_for;
  /// For a processor.
  bool expires = false;
  /// For an aggregate: merges `other`, if given, into `state`, and appends the two parts of its
  /// row. Each is encoded as `hidden`, or as `value` if nothing is hidden. False if it is empty.
  std::function<bool(std::string_view state, std::optional<std::string_view> other,
                     std::string& value, std::string& hidden)>
      fold;
  bool merges = false;
  /// For the left table of a join_on: the name of an index, and a row's key in it.
  std::map<std::string, std::function<std::string(std::string_view key, std::string_view value)>>
      links;
  /// For a backlog: a hash of the types of its messages.
  std::uint64_t backlog_types = 0;
  /// If it grows without bound, what it keeps.
  std::string growth;
  /// Plan::add_state moves the defaults here, to the pair of `value` and `hidden`. They may differ
  /// from run to run, as the spec may not.
  Schema layout;
  /// The one that writes it, which is the next to be added, if any does.
  std::optional<std::size_t> node;
};

struct PlanMigration {
  std::string state;
  std::string label;
  std::shared_ptr<const MigrationRules> rules;
};

struct PlanFunction {
  std::string name;
  std::size_t request = 0;
  /// The last node added. Its output is the reply.
  Outlet result;
  /// Appends an Item of that output. Null if its type has no JSON form.
  void (*write_json)(const void* item, std::string& out) = nullptr;
};

struct Plan {
  std::string job;
  std::vector<PlanNode> nodes;
  std::vector<PlanSource> sources;
  std::vector<PlanSink> sinks;
  std::vector<PlanState> states;
  std::vector<PlanFunction> functions;
  std::vector<PlanMigration> migrations;
  /// How long an operator may wait for acks or a child process. It is added to the batch timeout.
  Duration holds_batches{0};
  /// Whatever else the processes of a cluster must agree on.
  std::string terms;
  /// Its front end gives operators names of the form OWNER/PART, whose states are then internal.
  bool names_parts = false;
  /// Answers a one-off SELECT over the job's states.
  std::function<QueryReply(const std::string& text, const StateReader& states)> answer_sql;

  // Each returns the index of what it adds, and throws tine::Error if the job may not have it.
  std::size_t add(PlanNode node);
  std::size_t add_source(PlanSource source, PlanNode node);
  std::size_t add_function(const std::string& name, PlanNode node);
  std::size_t add_sink(PlanSink sink);
  std::size_t add_state(PlanState state);
  std::size_t add_migration(PlanMigration migration);

  /// Whether the records of one source can wait for those of another. A spout cannot tell where it
  /// ends, and no source can come before itself.
  bool can_await(std::size_t stream, std::size_t table) const;

  /// Throws if `input` is part of a query function, which may not do `what`.
  void refuse_in_function(Outlet input, std::string_view what) const;
};

/// The names of a list of sources, sinks or functions, for a message: "a, b", or "none".
template <class Named>
std::string names_of(const std::vector<Named>& all) {
  std::string names;
  for (const Named& one : all) names += (names.empty() ? "" : ", ") + one.name;
  return names.empty() ? "none" : names;
}

}  // namespace tine::detail
