#pragma once

#include "tine/detail/bound_job.hpp"
#include "tine/detail/publisher.hpp"
#include "tine/detail/savepoint.hpp"
#include "tine/detail/store.hpp"

namespace tine::detail {

struct DivertedRows {
  std::vector<RowAddress> rows;
  std::vector<std::string> interventions;
  /// Their dead letters.
  std::string outbox;
};

/// All of a worker's publishers. One thread drives it.
class Outputs {
 public:
  /// Makes the sinks, and fills in `job.outboxes`. The callbacks are as in PublisherOptions.
  Outputs(BoundJob& job, Store& store, const std::function<void()>& before_open,
          const std::function<void()>& on_progress, const std::function<void(Failure)>& on_failure);

  /// Takes each decided delta that the log still holds, in order.
  void offer(const Delta& delta);

  /// Before `start`: leaves out the rows that were diverted before, and those of --divert. Returns
  /// the latter, which must commit before `start`.
  DivertedRows divert_rows(const LedgerEntry& entry);

  void start(TxId decided, const Progress& progress);

  bool has_room() const;
  bool drained() const;
  /// The job has sinks of its own, and each is ending a write.
  bool are_ending_writes() const;
  /// Every sink has its output through this txid.
  bool delivered_through(TxId txid) const;
  /// What they still lack of it. Safe on any thread.
  std::vector<SavedOutput> undelivered(TxId txid) const;
  /// It was offered output, already delivered, of a sink that the job no longer has.
  bool met_removed_sink() const { return met_removed_sink_; }

 private:
  Publisher* named(const std::string& sink) const;

  const BoundJob& job_;
  Store& store_;
  /// By index in the catalog. Null for a sink that the job no longer has.
  std::vector<std::unique_ptr<Publisher>> publishers_;
  bool met_removed_sink_ = false;
};

}  // namespace tine::detail
