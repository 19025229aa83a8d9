#pragma once

#include <optional>

#include "tine/detail/metric_values.hpp"
#include "tine/detail/progress.hpp"
#include "tine/time.hpp"
#include "tine/txid.hpp"

// The row of QueryService::status, which docs/reference.md lists. Rates and shares of time are
// over the last ten seconds. Totals run from when a worker took its slot. All text is UTF-8.
namespace tine::detail {

struct OperatorLoad {
  std::uint64_t records_in = 0;
  std::uint64_t records_out = 0;
  double busy_seconds = 0;
  double in_per_second = 0;
  /// Its stream of late records counts apart from the rest of its output.
  double out_per_second = 0;
  double late_per_second = 0;
  /// The share of time that its busiest thread spent in it.
  double capacity = 0;
  /// The same, added up over its threads.
  double busy_threads = 0;
  /// The share of time that it was held up by the operators after it, or by a stall.
  double back_pressure = 0;

  BOOST_DESCRIBE_CLASS(OperatorLoad, (),
                       (records_in, records_out, busy_seconds, in_per_second, out_per_second,
                        late_per_second, capacity, busy_threads, back_pressure),
                       (), ())
};

/// How far event time has come at an operator's input.
struct OperatorTime {
  /// Empty until event time has begun.
  std::optional<Time> watermark;
  /// From there to the latest record that the job has read for it.
  std::optional<double> trails_seconds;
  /// In words: the partition that is furthest behind, or an operator that has rows left to fire.
  std::string held_by;

  BOOST_DESCRIBE_CLASS(OperatorTime, (), (watermark, trails_seconds, held_by), (), ())
};

struct OperatorStatus {
  std::string name;
  /// Indexes of earlier operators.
  std::vector<std::size_t> inputs;
  std::size_t stage = 0;
  bool shuffles = false;
  /// The DRPC function that it belongs to. Those are not measured.
  std::optional<std::string> function;
  OperatorLoad load;
  /// The state by which LateDrop names it.
  std::optional<std::string> state;
  /// Empty if its input has no event time.
  std::optional<OperatorTime> time;

  BOOST_DESCRIBE_CLASS(OperatorStatus, (),
                       (name, inputs, stage, shuffles, function, load, state, time), (), ())
};

struct PartitionReport {
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t next_offset = 0;
  std::optional<std::int64_t> lag;
  std::optional<Time> watermark;

  BOOST_DESCRIBE_CLASS(PartitionReport, (), (topic, partition, next_offset, lag, watermark), (), ())
};

struct SourceStatus {
  std::string name;
  std::size_t operator_index = 0;
  /// Empty unless every partition's is known.
  std::optional<std::int64_t> lag;
  std::optional<Time> watermark;
  std::vector<PartitionReport> partitions;

  BOOST_DESCRIBE_CLASS(SourceStatus, (), (name, operator_index, lag, watermark, partitions), (), ())
};

struct SinkStatus {
  std::string name;
  /// The operator that encodes its rows. Empty for the dead letters.
  std::optional<std::size_t> operator_index;
  /// The share of time spent delivering, or trying to.
  double capacity = 0;
  std::uint64_t pending_bytes = 0;
  /// Since the oldest of those bytes committed.
  double waiting_seconds = 0;
  std::uint64_t failures = 0;
  bool failing = false;
  /// The cause of the latest failure.
  std::string cause;

  BOOST_DESCRIBE_CLASS(SinkStatus, (),
                       (name, operator_index, capacity, pending_bytes, waiting_seconds, failures,
                        failing, cause),
                       (), ())
};

/// A state with all its parts.
struct StateStatus {
  std::string name;
  /// About how much disk it takes, as of the last checkpoint.
  std::uint64_t stored_bytes = 0;
  std::uint64_t cached_bytes = 0;
  /// Rows that were found in the row cache, and rows that had to be read.
  std::uint64_t cache_hits = 0;
  std::uint64_t cache_misses = 0;
  /// Those in memory that are due, and wait for a later batch.
  std::uint64_t due_rows = 0;

  BOOST_DESCRIBE_CLASS(StateStatus, (),
                       (name, stored_bytes, cached_bytes, cache_hits, cache_misses, due_rows), (),
                       ())
};

/// The shares of time in which no batch could be cut, by what was behind.
struct Stalls {
  double sinks = 0;
  double checkpoints = 0;
  double commits = 0;

  double all() const { return sinks + checkpoints + commits; }

  BOOST_DESCRIBE_CLASS(Stalls, (), (sinks, checkpoints, commits), (), ())
};

struct Bottleneck {
  /// "operator", "sink", "checkpoints" or "commits".
  std::string kind;
  std::string name;
  std::optional<std::size_t> operator_index;
  /// Of the time.
  double share = 0;

  BOOST_DESCRIBE_CLASS(Bottleneck, (), (kind, name, operator_index, share), (), ())
};

struct SavepointNote {
  Time taken;
  TxId txid = 0;
  std::string place;

  BOOST_DESCRIBE_CLASS(SavepointNote, (), (taken, txid, place), (), ())
};

/// One process.
struct WorkerStatus {
  /// Its slot's number, or for a standby its address.
  std::string name;
  /// Empty in an embedded job.
  std::string address;
  std::optional<std::uint32_t> slot;
  bool coordinator = false;
  /// Why it could not be asked. All that follows is then zero.
  std::optional<std::string> problem;

  std::uint32_t threads = 0;
  /// The share of time that its busiest thread spent in any operator.
  double capacity = 0;
  double records_per_second = 0;
  std::uint64_t batches = 0;
  std::uint64_t replays = 0;
  Distribution commit_seconds;
  Stalls stalls;
  /// In the order of Status::operators.
  std::vector<OperatorLoad> operators;
  std::vector<SinkStatus> sinks;
  std::vector<StateStatus> states;

  // A standby has these too.
  std::uint64_t resident_bytes = 0;
  double cpu_seconds = 0;
  UserMetrics metrics;
  /// Of a standby: the batches that have committed since the last that all its copies have.
  std::optional<std::uint64_t> batches_behind;
  // These two are of the process that takes savepoints on a schedule.
  std::optional<double> savepoint_age_seconds;
  /// The newest few, the oldest first.
  std::vector<SavepointNote> savepoints;

  BOOST_DESCRIBE_CLASS(WorkerStatus, (),
                       (name, address, slot, coordinator, problem, threads, capacity,
                        records_per_second, batches, replays, commit_seconds, stalls, operators,
                        sinks, states, resident_bytes, cpu_seconds, metrics, batches_behind,
                        savepoint_age_seconds, savepoints),
                       (), ())
};

/// About one second of the job's life.
struct Moment {
  Time at;
  double records_per_second = 0;
  std::optional<std::int64_t> lag = 0;
  /// The slowest commit's, if there was one.
  std::optional<double> commit_seconds;

  BOOST_DESCRIBE_CLASS(Moment, (), (at, records_per_second, lag, commit_seconds), (), ())
};

struct BatchNote {
  TxId txid = 0;
  Time at;
  std::uint64_t records = 0;
  /// Of its changes and output.
  std::uint64_t bytes = 0;
  // Both run from when it was cut.
  double process_seconds = 0;
  double commit_seconds = 0;

  BOOST_DESCRIBE_CLASS(BatchNote, (), (txid, at, records, bytes, process_seconds, commit_seconds),
                       (), ())
};

struct ReplayNote {
  /// The first that is read again.
  TxId txid = 0;
  /// The one that it is read again in.
  std::uint64_t epoch = 0;
  Time at;
  std::string cause;

  BOOST_DESCRIBE_CLASS(ReplayNote, (), (txid, epoch, at, cause), (), ())
};

struct ErrorNote {
  Time at;
  /// "warning" or "error".
  std::string level;
  std::string worker;
  std::string message;

  BOOST_DESCRIBE_CLASS(ErrorNote, (), (at, level, worker, message), (), ())
};

/// A rejected record whose batch has committed. Long texts are cut short.
struct DeadLetterNote {
  TxId txid = 0;
  Time at;
  /// Where it was found, in words.
  std::string record;
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::string cause;
  /// Empty for a computed row.
  std::string source;

  BOOST_DESCRIBE_CLASS(DeadLetterNote, (), (txid, at, record, key, value, cause, source), (), ())
};

/// Each list is the newest few, the oldest first.
struct Recent {
  std::vector<Moment> history;
  std::vector<BatchNote> batches;
  std::vector<ReplayNote> replays;
  std::vector<ErrorNote> errors;
  std::vector<DeadLetterNote> dead_letters;

  BOOST_DESCRIBE_CLASS(Recent, (), (history, batches, replays, errors, dead_letters), (), ())
};

/// One answer to "is it keeping up, and is the output right?"
struct Finding {
  /// "good", "warn" or "bad".
  std::string tone;
  /// A word for programs, which docs/reference.md lists.
  std::string kind;
  std::string headline;
  std::string detail;
  /// It says nothing of a job that is not meant to be reading.
  bool of_pace = false;

  BOOST_DESCRIBE_CLASS(Finding, (), (tone, kind, headline, detail, of_pace), (), ())
};

struct Status {
  std::string job;
  TxId txid = 0;
  Time at;
  /// Why this may not be the whole job.
  std::optional<std::string> problem;
  /// Empty while the job keeps up with room to spare.
  std::optional<Bottleneck> bottleneck;
  double records_per_second = 0;
  std::optional<std::int64_t> lag;
  /// For the life of the job.
  std::map<std::string, std::uint64_t> counters;
  std::vector<LateDrop> late_drops;
  Stalls stalls;
  std::vector<OperatorStatus> operators;
  std::vector<SourceStatus> sources;
  std::vector<SinkStatus> sinks;
  std::vector<WorkerStatus> workers;
  Recent recent;
  /// The worst comes first.
  std::vector<Finding> findings;

  BOOST_DESCRIBE_CLASS(Status, (),
                       (job, txid, at, problem, bottleneck, records_per_second, lag, counters,
                        late_drops, stalls, operators, sources, sinks, workers, recent, findings),
                       (), ())
};

}  // namespace tine::detail
