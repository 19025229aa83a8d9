#pragma once

#include <initializer_list>
#include <source_location>

#include "tine/detail/functions.hpp"
#include "tine/detail/outlet.hpp"
#include "tine/options.hpp"
#include "tine/sink.hpp"

// How a front end builds a plan of kernels. Each function checks its options, declares its states,
// adds its nodes, and returns the last one. Each throws tine::Error if the job may not have them.
//
// Kernels give EncodedRows. A Transforming called `decode` makes the stream's values of those, and
// without one the stream is of the rows themselves.
namespace tine {
struct SourceOptions;
}

namespace tine::detail {

class ChangeDecoder;
struct Plan;
struct PlanNode;
struct PlanState;

/// As a default argument, the line of the job that calls an operator.
struct Here {
  Here(std::source_location location = std::source_location::current()) : where(location) {}

  std::source_location where;
};

/// What messages call an operator: `map (job.cpp:12)`, or `window "busy" (job.cpp:12)`.
struct Label {
  std::string_view what;
  Here here = std::source_location();
  /// The name of its state, source or sink.
  std::string_view name;

  /// Without the line, which a new comment changes.
  std::string id() const;
  std::string text() const;
};

/// A point of the plan being built. Every stream, group and table is a typed handle on one.
struct PlanPoint {
  Plan* plan = nullptr;
  Outlet outlet;

  PlanNode& node() const;
  PlanPoint output(std::size_t index) const { return {plan, {outlet.node, index}}; }

  /// Adds a node that reads this point on port 0, and its own `inputs` on the next ports.
  PlanPoint then(const Label& label, PlanNode next) const;
  /// Declares a state of the operator that will read this point.
  std::size_t add_state(PlanState state) const;
  void require_event_time(const Label& reader) const;
  void limit_parallelism(std::size_t threads) const;
};

/// Throws, naming the operator, unless `holds`.
void require(bool holds, const Label& label, std::string_view rule);

void refuse_in_function(const PlanPoint& point, std::string_view what);

/// A stream, with a key and an encoding for each of its values. Each is null where it is not
/// needed.
struct KeyedInput {
  PlanPoint point;
  Own<Picking> key;
  Own<Picking> value;
};

/// The stream at `changes` has a row for each key that a batch changes, with two optionals: its
/// value before, and after.
struct TablePoint {
  PlanPoint changes;
  std::size_t state = 0;
};

// The edges.

class SourceFormatting : public Decoding {
 public:
  virtual void configure(SourceOptions& options) const = 0;
};

/// Unless it gives `whole_records`, it skips and counts tombstones.
PlanPoint add_source(Plan& plan, const Label& label, const Own<SourceFormatting>& format,
                     bool whole_records);
/// Has the source that was added last read to its end before any other.
void preload_last_source(Plan& plan);
void add_sink(const PlanPoint& input, const Label& label, const Own<Encoding>& format);
/// Has the sink that was added last need no address.
void bind_last_sink(Plan& plan, SinkFactory factory);
PlanPoint add_function(Plan& plan, const Label& label);
/// In a DRPC function, the stream that was made last is the reply. `write_json` takes an Item, and
/// is null if the values have no JSON form.
void note_as_reply(const PlanPoint& point, void (*write_json)(const void* item, std::string& out));

// One value at a time.

PlanPoint add_transform(const PlanPoint& input, const Label& label,
                        const Own<Transforming>& function);
/// Values that are `is_flat` may be copied as bytes, to keep chunks large.
PlanPoint add_filter(const PlanPoint& input, const Label& label, const Own<Judging<bool>>& keeps,
                     bool is_flat);
/// As a filter, but it is left out where records are only looked at for their times.
PlanPoint add_peek(const PlanPoint& input, const Label& label, const Own<Judging<bool>>& observe);
PlanPoint add_event_time(const PlanPoint& input, const Label& label,
                         const Own<Judging<Time>>& time_of, const EventTimeOptions& options);
PlanPoint add_merge(std::initializer_list<PlanPoint> inputs, const Label& label = {"merge"});
void check_async(const Label& label, const AsyncOptions& options);
PlanPoint add_async(const PlanPoint& input, const Label& label, const Own<Calling>& function,
                    const AsyncOptions& options);

// Within one batch.

PlanPoint add_repartition(const KeyedInput& input, const Label& label, const Own<Choosing>& choose,
                          const Own<Transforming>& decode);
/// Unless it `shuffles`, each thread aggregates its own share. An input that is not `grouped` gives
/// a result even for an empty batch.
PlanPoint add_batch_aggregate(const KeyedInput& input, const Label& label,
                              const Own<Accumulators>& aggregator, bool shuffles, bool grouped);
/// A row has a key, and a list of its values from each input. Unless they are `grouped`, values
/// stay on their thread.
PlanPoint add_cogroup(std::initializer_list<KeyedInput> inputs, const Label& label, bool grouped,
                      const Own<Transforming>& decode);

// Tables.

TablePoint add_table(const KeyedInput& input, const Label& label,
                     const Own<Accumulators>& aggregator, const TableOptions& options);
/// The input's value is an optional, which replaces the row or deletes it.
TablePoint add_latest_table(const KeyedInput& input, const Label& label,
                            const TableOptions& options);
/// Notes in the catalog that `table` cannot be added to a job that already has `input`.
void note_derived(const TablePoint& table, std::size_t input);
/// A row has the key, the input's value, and an optional: the table's.
PlanPoint add_lookup(const KeyedInput& input, const Label& label, const TablePoint& table,
                     const Own<Transforming>& decode);
/// A row has a key of the table, the input's value, and the table's. The input's key is a prefix of
/// the table's, encoded so that more may follow. With none, it is paired with every row.
PlanPoint add_scan(const KeyedInput& input, const Label& label, const TablePoint& table,
                   const Own<Transforming>& decode);

/// `foreign_key` takes a row with a left key and an optional left value. It gives the right key as
/// a prefix, and is null for a join by the tables' own keys. `combine` takes a row whose value is
/// any text and an optional of each side, and gives an optional.
TablePoint add_table_join(const TablePoint& left, const TablePoint& right, const Label& label,
                          const Own<Picking>& foreign_key, const Own<Picking>& combine);

/// A table that follows a database's. A row of `inserts` has a new row of it. One of `versions` has
/// a key and an optional, and the time from which that holds.
struct MirrorPoint {
  TablePoint table;
  PlanPoint inserts;
  KeyedInput versions;
};

/// Adds a source and a table of one name. With no `time` it has no event time. `row_time` is given
/// EncodedRows, and if it is null the time is that of the commit.
MirrorPoint add_mirror(Plan& plan, const Label& label, const ChangeDecoder& decoder,
                       const Schema& key, const Schema& row,
                       const std::optional<EventTimeOptions>& time,
                       const Own<Judging<Time>>& row_time);

// Windows, joins and processors. Output 1 has the late values, and output 2 those of a right side.

/// A row has a key, WindowFacts and a result.
PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const TimeWindows& windows,
                      const Own<Transforming>& decode);
PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const CalendarWindows& windows,
                      const Own<Transforming>& decode);
/// `decode_late` takes a row whose value is the input's.
PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const SessionWindows& windows,
                      const Own<Transforming>& decode, const Own<Transforming>& decode_late);
/// A row has a key and a result.
PlanPoint add_windows(const KeyedInput& input, const Label& label,
                      const Own<Accumulators>& aggregator, const CountWindows& windows,
                      const Own<Transforming>& decode);

/// A row has a key and both sides, as optionals where the kind of join lets them be missing.
PlanPoint add_interval_join(const KeyedInput& left, const KeyedInput& right, const Label& label,
                            Join join, const IntervalOptions& options,
                            const Own<Transforming>& decode, const Own<Matching>& matching = {});

/// The value of `versions` is an optional, which its key has from its time on. A row has a key, the
/// left value and that version, which only a left join leaves as an optional.
PlanPoint add_as_of_join(const KeyedInput& left, const KeyedInput& versions, const Label& label,
                         Join join, const WaitOptions& options, const Own<Transforming>& decode,
                         const Own<Transforming>& decode_late);

/// A row has the input's value, and so has a late one.
PlanPoint add_deduplication(const KeyedInput& input, const Label& label, Duration within,
                            const WaitOptions& options, const Own<Transforming>& decode);

inline constexpr std::size_t kFirstSideOutput = 2;

PlanPoint add_processor(const KeyedInput& input, const Label& label,
                        const Own<Processing>& processor, const ProcessOptions& options);

}  // namespace tine::detail
