#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tine/detail/shared_list.hpp"
#include "tine/source.hpp"
#include "tine/txid.hpp"

namespace tine::detail {

/// A record whose time is too far ahead to be believed yet.
struct Jump {
  Time time;
  std::int64_t offset = 0;

  bool operator==(const Jump&) const = default;
  BOOST_DESCRIBE_CLASS(Jump, (), (time, offset), (), ())
};

struct PartitionProgress {
  std::string source;
  Partition partition;
  Position position;
  Time watermark = Time::min();
  /// It is gone, and an operator has accepted that.
  bool retired = false;
  /// The offset of the record that the watermark comes from, or -1 if that is not known.
  std::int64_t moved_by = -1;
  /// Those since the last record that was near the watermark.
  std::vector<Jump> jumps;
  /// By the name of an operator's state, the late records that were dropped or rejected.
  std::map<std::string, std::uint64_t> late_drops;

  static constexpr std::size_t kMembersInFormat1 = 5;
  bool operator==(const PartitionProgress&) const = default;
  BOOST_DESCRIBE_CLASS(PartitionProgress, (),
                       (source, partition, position, watermark, retired, moved_by, jumps,
                        late_drops),
                       (), ())
};

/// By start, the ends of half-open spans of event time that do not touch.
using TimeSpans = std::map<Time, Time>;

/// Past a few dozen spans, it joins the two that are nearest.
void add_span(TimeSpans& spans, Time start, Time end);

/// By partition id and the name of an operator's state. A result of another operator has the id
/// 2^32 - 1.
using LateDrops = std::map<std::pair<std::uint32_t, std::string>, std::uint64_t>;

/// A row of a sink's committed output.
struct RowAddress {
  std::string sink;
  TxId txid = 0;
  std::int64_t row = 0;

  bool operator==(const RowAddress&) const = default;
  BOOST_DESCRIBE_CLASS(RowAddress, (), (sink, txid, row), (), ())
};

/// How far the latest upgrade has come.
struct CatalogMark {
  /// The Catalog::version that the stored state is in.
  std::uint32_t version = 0;
  /// This run has migrated every row for the next version.
  bool migrated = false;

  bool operator==(const CatalogMark&) const = default;
  BOOST_DESCRIBE_CLASS(CatalogMark, (), (version, migrated), (), ())
};

/// What one cut of the input has left for the batches after it. Until there is none, no input is
/// read, time stands still, and queries see the state from before that cut.
struct Unfinished {
  /// By state name, the watermark that each such operator has fired through, which holds back its
  /// output's.
  std::map<std::string, Time> operators;
  /// The backlogs that have messages, each with its PlanState::backlog_types.
  std::map<std::string, std::uint64_t> backlogs;
  /// The wall clock at that cut.
  Time now;

  bool empty() const { return operators.empty(); }
  bool operator==(const Unfinished&) const = default;
  BOOST_DESCRIBE_CLASS(Unfinished, (), (operators, backlogs, now), (), ())
};

/// New states are being given what the job has already read. The rest of the job waits, and its
/// progress is kept here until then.
struct Fill {
  /// By shard, the next key to give, or nothing once all have been given.
  using Cursors = std::map<std::uint16_t, std::optional<std::string>>;

  /// The Catalog::version that adds the states.
  std::uint32_t catalog = 0;
  // These three name owners: all that it adds, and those of them that are filled from each.
  std::set<std::string> added;
  std::set<std::string> from_sources;
  std::set<std::string> from_tables;
  /// By the name of each stored table that gives its rows again.
  std::map<std::string, Cursors> tables;
  /// By id, the partitions that are read again, as they were.
  std::map<std::uint32_t, PartitionProgress> ends;
  // As these were in Progress.
  std::map<std::string, Time> watermarks;
  std::map<std::string, TimeSpans> closed_ahead;
  std::map<std::string, std::uint64_t> counters;

  bool operator==(const Fill&) const = default;
  BOOST_DESCRIBE_CLASS(Fill, (),
                       (catalog, added, from_sources, from_tables, tables, ends, watermarks,
                        closed_ahead, counters),
                       (), ())
};

/// How far a job has come. The ledger holds it with each txid. Each batch copies it, so whatever
/// grows with the partitions belongs in a SharedList, and in `abridge`.
struct Progress {
  /// Only ever appended to, so an index is a partition's id for the life of the job.
  SharedList<PartitionProgress> partitions;
  /// Every source that has started, with its watermark.
  std::map<std::string, Time> watermarks;
  /// Totals for the life of the job: "records", "late", "rejected" and "tombstones".
  std::map<std::string, std::uint64_t> counters;
  /// Rows that an operator told the job never to deliver.
  std::vector<RowAddress> diverted_rows;
  /// Each skip, diversion and accepted loss that an operator ordered, in words.
  SharedList<std::string> interventions;
  CatalogMark catalog;
  /// As in PartitionProgress, for the results of other operators.
  std::map<std::string, std::uint64_t> late_drops;
  /// By source, what --close-windows has closed beyond the watermark, for records far ahead.
  std::map<std::string, TimeSpans> closed_ahead;
  /// By state id. Its windows that start earlier may lack records from before an upgrade.
  std::map<std::uint32_t, Time> whole_from;
  /// By source, the --start of its first run.
  std::map<std::string, std::string> starts;
  /// The flags that act once and have had their turn, as in "--accept-loss bids". With each is the
  /// txid that it was given at, or for --drop-state the Catalog::version that it was given for.
  std::map<std::string, std::uint64_t> spent_flags;
  /// The partition id and offset of each record that --skip has left out.
  std::set<std::pair<std::uint32_t, std::int64_t>> skipped;
  Unfinished unfinished;
  std::optional<Fill> fill;

  static constexpr std::size_t kMembersInFormat1 = 6;
  bool operator==(const Progress&) const = default;
  BOOST_DESCRIBE_CLASS(Progress, (),
                       (partitions, watermarks, counters, diverted_rows, interventions, catalog,
                        late_drops, closed_ahead, whole_from, starts, spent_flags, skipped,
                        unfinished, fill),
                       (), ())
};

/// Puts the job back where it was when its fill began.
void end_fill(Progress& progress);

// A flag that acts once takes NAME, or NAME@ANYTHING to be another flag for the same name.
inline const std::string kAcceptLossFlag = "--accept-loss ";
inline const std::string kDropStateFlag = "--drop-state ";

inline std::string name_in(const std::string& value) { return value.substr(0, value.find('@')); }

/// `flag`, or if that has had its turn, one that has not.
std::string unspent(const Progress& progress, const std::string& flag);

/// One entry of any `late_drops`, as queries show it.
struct LateDrop {
  /// The operator's state.
  std::string state;
  // All three are empty for the results of another operator.
  std::optional<std::string> source;
  std::optional<std::string> topic;
  std::optional<std::int32_t> partition;
  std::uint64_t records = 0;

  BOOST_DESCRIBE_CLASS(LateDrop, (), (state, source, topic, partition, records), (), ())
};

void add_late_drops(Progress& progress, const LateDrops& drops);
std::vector<LateDrop> late_drops_of(const Progress& progress);

/// A record as people name it: SOURCE:PARTITION@OFFSET, or SOURCE/TOPIC:PARTITION@OFFSET where
/// the source has several topics.
struct RecordAddress {
  std::string source;
  /// Empty for the source's only topic.
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  /// Written as #CHECK after the offset, or 0. It is a hash of PartitionReader::place, since a
  /// source that names places, as of files, may number its uncommitted records differently next
  /// time.
  std::uint32_t check = 0;
};

RecordAddress parse_record_address(std::string_view text);

/// The address of a record in the partition with that id.
std::string record_address(const Progress& progress, std::size_t partition, std::int64_t offset);

/// The id of the partition that `address` names. Throws if it names none, or several.
std::size_t find_partition(const Progress& progress, const RecordAddress& address);

/// Reads SINK:TXID@ROW.
RowAddress parse_row_address(std::string_view text);

}  // namespace tine::detail
