#pragma once

#include <variant>
#include <vector>

#include "tine/detail/ledger.hpp"

// What the coordinator and the workers say to each other.
namespace tine::detail {

/// A worker's slot.
using WorkerId = std::uint32_t;

/// A record that the batch which reads it must reject, unprocessed.
struct Diversion {
  std::uint32_t partition = 0;
  std::int64_t offset = 0;
  /// The operator that threw on it. Empty if a person ordered the skip.
  std::string thrower;
  std::string cause;
  /// As in RecordAddress.
  std::uint32_t check = 0;
  /// If it was late, the state of the operator that found it so.
  std::string late_for;

  static constexpr std::size_t kMembersInFormat1 = 5;
  BOOST_DESCRIBE_CLASS(Diversion, (), (partition, offset, thrower, cause, check, late_for), (), ())
};

/// Drop everything after `decided`, and make it the committed txid.
struct Reset {
  LedgerEntry decided;
};

struct Cut {
  Epoch epoch = 0;
  TxId txid = 0;
  Attempt attempt = 0;
  /// The wall clock.
  Time now;
  /// As of the batch before, decided or not.
  Progress from;
  /// The most that each thread reads.
  std::size_t max_records = 0;
  /// The input has ended: fire whatever waits for event time.
  bool closing = false;
  std::vector<Diversion> diversions;
  /// Aggregate record by record, so that a failure has a record to blame.
  bool singly = false;

  BOOST_DESCRIBE_CLASS(Cut, (),
                       (epoch, txid, attempt, now, from, max_records, closing, diversions, singly),
                       (), ())
};

struct Prepare {
  Epoch epoch = 0;
  Attempt attempt = 0;

  BOOST_DESCRIBE_CLASS(Prepare, (), (epoch, attempt), (), ())
};

struct Decided {
  LedgerEntry entry;
};

using ToWorker = std::variant<Reset, Cut, Prepare, Decided>;

/// The worker has room for the batch after this attempt.
struct Ready {
  Epoch epoch = 0;
  Attempt after = 0;
  /// It may have work for it, too.
  bool work = false;

  BOOST_DESCRIBE_CLASS(Ready, (), (epoch, after, work), (), ())
};

struct BatchReport {
  /// The partitions that moved, by id.
  std::map<std::uint32_t, PartitionProgress> partitions;
  std::map<std::string, Time> watermarks;
  /// Increments.
  std::map<std::string, std::uint64_t> counters;
  std::vector<std::string> interventions;
  std::vector<RowAddress> diverted_rows;
  /// The delta holds something.
  bool wrote = false;
  /// A thread read all the records that it was allowed.
  bool full = false;
  /// The delta is larger than the worker would like.
  bool oversized = false;
  /// Every partition has reached the end that it had at start.
  bool caught_up = false;
  /// For the ledger, if the batch commits.
  std::optional<CatalogMark> catalog;
  /// By stage, how long operators were idle for a reason that a smaller batch would not remove.
  std::map<std::size_t, Duration> waited;
  // What each of these adds to its namesake in Progress.
  LateDrops late_drops;
  std::map<std::string, TimeSpans> closed_ahead;
  std::set<std::pair<std::uint32_t, std::int64_t>> skipped;
  /// As in Progress.
  Unfinished unfinished;
  /// What it adds to Fill::tables.
  std::map<std::string, Fill::Cursors> replayed;
  /// A fill has had all that this worker has to give it.
  bool has_filled = false;
  /// The worker has left input or work for the next batch.
  bool has_more = false;

  /// Any such report makes its batch commit.
  bool has_work() const { return wrote || !partitions.empty(); }

  BOOST_DESCRIBE_CLASS(BatchReport, (),
                       (partitions, watermarks, counters, interventions, diverted_rows, wrote, full,
                        oversized, caught_up, catalog, waited, late_drops, closed_ahead, skipped,
                        unfinished, replayed, has_filled, has_more),
                       (), ())
};

struct Processed {
  Epoch epoch = 0;
  Attempt attempt = 0;
  BatchReport report;

  BOOST_DESCRIBE_CLASS(Processed, (), (epoch, attempt, report), (), ())
};

struct Prepared {
  Epoch epoch = 0;
  TxId txid = 0;

  BOOST_DESCRIBE_CLASS(Prepared, (), (epoch, txid), (), ())
};

struct Failure {
  /// Of several failures of one batch, the highest counts.
  enum class Kind { retry, too_large, divert, fatal };
  Kind kind = Kind::retry;
  std::string cause;
  std::vector<Diversion> diversions;
  /// If one more flag gets past a fatal failure: what it does, and the flag.
  std::string remedy;
  std::string flag;
  /// If each bad record costs a replay of its own, the most records that a thread had read.
  std::size_t records = 0;
  /// For the replay's Cut.
  bool singly = false;

  static constexpr std::size_t kMembersInFormat1 = 6;
  BOOST_DESCRIBE_CLASS(Failure, (), (kind, cause, diversions, remedy, flag, records, singly), (),
                       ())
};

struct Failed {
  Epoch epoch = 0;
  Failure failure;
  /// The first txid that the worker will not prepare.
  TxId txid = ~TxId{0};

  BOOST_DESCRIBE_CLASS(Failed, (), (epoch, failure, txid), (), ())
};

using ToCoordinator = std::variant<Ready, Processed, Prepared, Failed>;

/// Makes one visitor of several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace tine::detail
