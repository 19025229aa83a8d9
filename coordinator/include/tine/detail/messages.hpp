#pragma once

#include <variant>
#include <vector>

#include "tine/detail/ledger.hpp"

// What the coordinator and the workers say to each other.
namespace tine::detail {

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
};

/// Drop everything after `decided`, and make it the committed txid.
struct Reset {
  LedgerEntry decided;
};

struct Cut {
  Epoch epoch = 0;
  TxId txid = 0;
  /// As of the batch before, decided or not.
  Progress from;
  /// The most that each thread reads.
  std::size_t max_records = 0;
  /// The input has ended: fire whatever waits for event time.
  bool closing = false;
  std::vector<Diversion> diversions;
};

struct Prepare {
  Epoch epoch = 0;
  TxId txid = 0;
};

struct Decided {
  LedgerEntry entry;
};

using ToWorker = std::variant<Reset, Cut, Prepare, Decided>;

struct WorkAvailable {
  Epoch epoch = 0;
};

struct BatchReport {
  /// The partitions that moved, by id.
  std::map<std::uint32_t, PartitionProgress> partitions;
  std::map<std::string, Time> watermarks;
  /// Increments.
  std::map<std::string, std::uint64_t> counters;
  std::vector<std::string> interventions;
  /// The delta holds something.
  bool wrote = false;
  /// A thread read all the records that it was allowed.
  bool full = false;
  /// The delta is larger than the worker would like.
  bool oversized = false;
  /// Every partition has reached the end that it had at start.
  bool caught_up = false;
};

struct Processed {
  Epoch epoch = 0;
  TxId txid = 0;
  BatchReport report;
};

struct Prepared {
  Epoch epoch = 0;
  TxId txid = 0;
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
};

struct Failed {
  Epoch epoch = 0;
  Failure failure;
};

using ToCoordinator = std::variant<WorkAvailable, Processed, Prepared, Failed>;

/// Carries messages, in order between any two parties. Calls do not block.
class Transport {
 public:
  virtual ~Transport() = default;
  virtual void send(WorkerId to, ToWorker message) = 0;
  virtual void send(WorkerId from, ToCoordinator message) = 0;
};

/// Makes one visitor of several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace tine::detail
